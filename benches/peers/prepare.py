"""Prepares the inputs of the PyTorch peers. This work is excluded from their timings."""

import argparse
import gc
import itertools
import json
import pickle
import random
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clauses import parse_query
from edges import prepare_edge_batches
from graphs import Dataset, Graph, Query, join_queries, project_query

# The peer cycles through this many batches.
BATCH_COUNT = 16

Arrays = dict[str, NDArray[Any]]


def prepare_batches(dataset: Dataset, settings_json: str) -> object:
    """Samples training batches with the same sizes and query shapes as cob's."""
    settings = json.loads(settings_json)
    graph = Graph(dataset, "train")
    rng = random.Random(0)
    one_hop = round(settings["one_hop"] * settings["batch"])
    counts = [one_hop] + [len(range(index, settings["batch"] - one_hop, 4)) for index in range(4)]
    sampled = [sample_batch(graph, settings, counts, rng) for _ in range(BATCH_COUNT)]
    sizes = {"points": len(dataset.entities), "moves": 2 * len(dataset.relations)}
    if settings["optimiser"] != "adam":
        compact_ids(sampled, "points", ["anchors", "own", "shared"], sizes["points"])
        compact_ids(sampled, "moves", ["hops"], sizes["moves"])
    return {"batches": sampled, "counts": counts, "sizes": sizes}


def sample_batch(
    graph: Graph, settings: dict[str, Any], counts: list[int], rng: random.Random
) -> Arrays:
    p1, p2, p3, i2, i3 = (
        [graph.sample_query(shape, rng) for _ in range(count)]
        for shape, count in zip(("1p", "2p", "3p", "2i", "3i"), counts, strict=True)
    )
    # The batch lists all first hops, then all second hops, then all third hops.
    second_hops = p2 + [query.parts[0] for query in p3]
    first_hops = p1 + [query.parts[0] for query in second_hops]
    first_hops += [branch for query in i2 + i3 for branch in query.parts]
    answers = [graph.compute_answers(query) for query in p1 + p2 + p3 + i2 + i3]
    own = [
        [rng.choice(tuple(answer_set))]
        + [
            sample_hard_negative(graph, query, miss == 0, rng)
            for miss in range(settings["near_misses"])
        ]
        for query, answer_set in zip(p1 + p2 + p3 + i2 + i3, answers, strict=True)
    ]

    count = settings["negatives"]
    entities = len(graph.edges)
    shared: list[int] = []
    if settings["negatives_from"] == "shared":
        count = min(count, entities)
        positives = [row[0] for row in rng.sample(own, min(count // 4, len(own)))]
        shared = list(dict.fromkeys(positives + rng.sample(range(entities), count)))[:count]
    else:
        own = [row + rng.choices(range(entities), k=count) for row in own]
    masked = [
        [entity in answer_set for entity in row[1:] + shared]
        for row, answer_set in zip(own, answers, strict=True)
    ]
    weights = np.array([len(answer_set) + 4 for answer_set in answers], np.float32)
    weights **= -settings["weight_power"]
    return {
        "anchors": np.array([query.parts[0].id for query in first_hops]),
        "hops": np.array([query.id for query in first_hops + second_hops + p3]),
        "own": np.array(own),
        "shared": np.array(shared, np.int64),
        "masked": np.array(masked),
        "weights": weights / weights.sum(),
    }


def sample_hard_negative(graph: Graph, query: Query, use_anchor: bool, rng: random.Random) -> int:
    """Samples a hard negative on a random branch: its anchor, or a target of its last hop."""
    if query.kind == "entity":
        return query.id
    if query.kind == "hop" and not use_anchor:
        return rng.choice(graph.sources[query.id ^ 1])
    return sample_hard_negative(graph, rng.choice(query.parts), use_anchor, rng)


def compact_ids(sampled: list[Arrays], table: str, keys: list[str], size: int) -> None:
    """Lists the rows of `table` that each batch uses, and replaces ids by indices in that list.

    Unused rows pad the lists to one length, so that one compiled graph fits every batch.
    """
    touched = [
        np.unique(np.concatenate([arrays[key].ravel() for key in keys])) for arrays in sampled
    ]
    length = max(map(len, touched))
    for arrays, rows in zip(sampled, touched, strict=True):
        arrays.update({key: np.searchsorted(rows, arrays[key]) for key in keys})
        arrays[table] = np.concatenate([rows, np.setdiff1d(np.arange(size), rows)])[:length]


def prepare_cases(dataset: Dataset, queries_file: str) -> object:
    """Returns, for each shape, a tree of id arrays for each DNF branch, and the answers."""
    known_graph = Graph(dataset, "valid")
    full_graph = Graph(dataset, "test")
    shapes = defaultdict(list)
    for line in map(json.loads, Path(queries_file).read_text().splitlines()):
        shapes[line["shape"]].append(
            parse_query(line["query"], dataset.entities, dataset.relations)
        )
    prepared = []
    for queries in shapes.values():
        easy = [known_graph.compute_answers(query) for query in queries]
        hard = [
            full_graph.compute_answers(query) - known
            for query, known in zip(queries, easy, strict=True)
        ]
        trees = [stack_queries(branch) for branch in zip(*map(to_dnf, queries), strict=True)]
        prepared.append((trees, to_csr(easy), to_csr(hard)))
    return prepared


def prepare_trees(dataset: Dataset, queries_file: str) -> object:
    lines = map(json.loads, Path(queries_file).read_text().splitlines())
    return [parse_query(line["query"], dataset.entities, dataset.relations) for line in lines]


def to_dnf(query: Query) -> list[Query]:
    """Returns the disjunctive normal form, with the deepest operand of each `and` first."""
    parts = [to_dnf(part) for part in query.parts]
    if query.kind == "hop":
        return [project_query(source, query.id) for source in parts[0]]
    if query.kind == "or":
        return [branch for part in parts for branch in part]
    if query.kind == "and":
        choices = itertools.product(*parts)
        return [
            join_queries("and", *sorted(choice, key=compute_depth, reverse=True))
            for choice in choices
        ]
    return [query]


def compute_depth(query: Query) -> int:
    return 1 + max(map(compute_depth, query.parts), default=0)


def stack_queries(queries: tuple[Query, ...]) -> tuple[str, NDArray[Any], list[Any]]:
    """Merges `queries` of one shape into a single tree with an array of ids at each node."""
    parts = [stack_queries(part) for part in zip(*[query.parts for query in queries], strict=True)]
    return queries[0].kind, np.array([query.id for query in queries]), parts


def to_csr(rows: list[set[int] | frozenset[int]]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Returns the start offset of each row, and the concatenated entities."""
    starts = np.cumsum([0, *map(len, rows)])
    return starts, np.fromiter(itertools.chain.from_iterable(rows), np.int64, starts[-1])


def prepare_index(dataset: Dataset, _: str) -> object:
    """Returns the names, and the training edges sorted by (entity, hop), for `ask.py`."""
    heads, relations, tails = np.array(dataset.triples["train"]).T
    hops = 2 * len(dataset.relations)
    keys = np.concatenate([heads * hops + 2 * relations, tails * hops + 2 * relations + 1])
    order = keys.argsort()
    return dataset.entities, dataset.relations, keys[order], np.concatenate([tails, heads])[order]


def main() -> None:
    jobs = {
        "batches": prepare_batches,
        "cases": prepare_cases,
        "edges": prepare_edge_batches,
        "index": prepare_index,
        "trees": prepare_trees,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("graph", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("input", nargs="?", help="cob's settings as JSON, or a file of queries")
    args = parser.parse_args()
    gc.disable()
    args.out.write_bytes(pickle.dumps(jobs[args.job](Dataset(args.graph), args.input)))


if __name__ == "__main__":
    main()
