"""Reads a file of triples with pandas, and assigns integer ids to entities and relations."""

import argparse
import json
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd

COLUMNS = ["head", "relation", "tail"]


def load_by_factorize(path: Path) -> tuple[int, int, int]:
    """Factorizes heads and tails together, and the relations on a second thread."""
    table = read_table(path)
    endpoints = pd.concat([table["head"], table["tail"]], ignore_index=True)
    with ThreadPoolExecutor() as pool:
        (_, entities), (_, relations) = pool.map(pd.factorize, [endpoints, table["relation"]])
    return len(entities), len(relations), len(table)


def load_by_columns(path: Path) -> tuple[int, int, int]:
    """Factorizes each column on its own thread, then merges the tail ids with the head ids."""
    table = read_table(path)
    with ThreadPoolExecutor() as pool:
        heads, relations, tails = pool.map(pd.factorize, [table[name] for name in COLUMNS])
    merged, entities = pd.factorize(heads[1].append(tails[1]))
    tail_ids = merged[len(heads[1]) :][tails[0]]
    return len(entities), len(relations[1]), len(tail_ids)


def read_table(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, sep="\t", names=COLUMNS, engine="pyarrow", dtype_backend="pyarrow")


METHODS: dict[str, Callable[[Path], tuple[int, int, int]]] = {
    "factorize": load_by_factorize,
    "columns": load_by_columns,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graph", type=Path)
    parser.add_argument("method", choices=METHODS)
    args = parser.parse_args()

    start = time.perf_counter()
    entities, relations, triples = METHODS[args.method](args.graph)
    seconds = time.perf_counter() - start
    counts = {"entities": entities, "relations": relations, "triples": triples}
    print(json.dumps({"counts": counts, "seconds": seconds}))


if __name__ == "__main__":
    main()
