"""Writes the pickles in this directory, for the graph in ../it/betae.rs. Needs NumPy."""

import pickle
from collections import defaultdict
from pathlib import Path

import numpy as np

HOP = ("e", ("r",))
NOT = ("e", ("r", "n"))
P1 = (0, (0,))
QUERIES = {
    HOP: P1,
    ("e", ("r", "r")): (0, (0, 3)),
    (HOP, HOP): (P1, (3, (2,))),
    (("e", ("r", "r", "n")), HOP): ((1, (1, 0, -2)), (3, (2,))),
    ((HOP, HOP, ("u",)), ("r",)): ((P1, (3, (2,)), (-1,)), (1,)),
    ((NOT, NOT), ("n",)): (((0, (0, -2)), (3, (2, -2))), (-2,)),
}


def save(name: str, value: object, protocol: int = 4) -> None:
    (Path(__file__).parent / f"{name}.pkl").write_bytes(pickle.dumps(value, protocol))


def through_numpy(query: object) -> object:
    if isinstance(query, tuple):
        return tuple(map(through_numpy, query))
    assert isinstance(query, int)
    return np.int64(query)


for protocol in range(2, 6):
    plain = {structure: {query} for structure, query in QUERIES.items()}
    save(f"queries-{protocol}", defaultdict(set, plain), protocol)
for protocol in (2, 4):
    drawn = {structure: [through_numpy(query)] for structure, query in QUERIES.items()}
    save(f"queries-numpy-{protocol}", drawn, protocol)

# These differ from the graph's own answers, so that a test can tell which were used.
save("test-easy-answers", defaultdict(set, {P1: {70000, 300}}), 3)
save("test-hard-answers", {P1: frozenset({5})})
save("id2ent", {0: "/m/ada", 1: "/m/bö", 2: "/m/cy", 3: "/m/di"})
save("rel2id", {"+knows": 0, "-knows": 1, "+likes": 2, "-likes": 3})
