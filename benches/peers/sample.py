"""Samples a fraction of a graph's test queries, with their answers, using Python's sets."""

import argparse
import gc
import json
import random
import time
from pathlib import Path

from graphs import EMPTY, SHAPES, Dataset, Graph, Query, project_query

QUERIES_PER_SHAPE = 5000
MAX_HARD_ANSWERS = 100

Cases = dict[Query, tuple[set[int] | frozenset[int], set[int] | frozenset[int]]]


def list_one_hop_cases(known_graph: Graph, full_graph: Graph, one_in: int) -> Cases:
    cases: Cases = {}
    for entity in range(0, len(full_graph.edges), one_in):
        for index, targets in full_graph.edges[entity].items():
            easy = known_graph.edges[entity].get(index, EMPTY)
            if len(targets) > len(easy):
                cases[project_query(Query("entity", entity), index)] = (easy, targets - easy)
    return cases


def sample_cases(
    known_graph: Graph, full_graph: Graph, shape: str, count: int, rng: random.Random
) -> Cases:
    cases: Cases = {}
    while len(cases) < count:
        query = full_graph.sample_query(shape, rng)
        answers = full_graph.compute_answers(query)
        if not answers:
            continue
        easy = known_graph.compute_answers(query)
        hard = answers - easy
        # With a negation, the held-out edges must also remove an answer.
        if 1 <= len(hard) <= MAX_HARD_ANSWERS and not ("n" in shape and easy <= answers):
            cases[query] = (easy, hard)
    return cases


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graph", type=Path)
    parser.add_argument("--one-in", type=int, default=1, help="take 1/N of each shape's queries")
    args = parser.parse_args()

    gc.disable()  # There are no reference cycles, and the collector would scan every set.
    dataset = Dataset(args.graph)
    known_graph = Graph(dataset, "valid")
    full_graph = Graph(dataset, "test")
    rng = random.Random(0)
    start = time.perf_counter()
    cases = list_one_hop_cases(known_graph, full_graph, args.one_in)
    for shape in list(SHAPES)[1:]:
        cases |= sample_cases(known_graph, full_graph, shape, QUERIES_PER_SHAPE // args.one_in, rng)
    print(json.dumps({"queries": len(cases), "seconds": time.perf_counter() - start}))


if __name__ == "__main__":
    main()
