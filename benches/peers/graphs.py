"""Graphs as dictionaries of sets, exact answers, and the backward walk of the BetaE protocol."""

from __future__ import annotations

import gzip
import random
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

SPLITS = ("train", "valid", "test")
EMPTY: frozenset[int] = frozenset()


class Query(NamedTuple):
    """A query tree. `kind` is entity, hop, and, or or not; only the first two use `id`."""

    kind: str
    id: int = 0
    parts: tuple[Query, ...] = ()


def project_query(source: Query, index: int = 0) -> Query:
    """Projects `source` along relation r: forward if `index` is 2r, backward if 2r + 1."""
    return Query("hop", index, (source,))


def join_queries(kind: str, *parts: Query) -> Query:
    return Query(kind, parts=parts)


P1 = project_query(Query("entity"))
SHAPES = {
    "1p": P1,
    "2p": project_query(P1),
    "3p": project_query(project_query(P1)),
    "2i": join_queries("and", P1, P1),
    "3i": join_queries("and", P1, P1, P1),
    "pi": join_queries("and", project_query(P1), P1),
    "ip": project_query(join_queries("and", P1, P1)),
    "2u": join_queries("or", P1, P1),
    "up": project_query(join_queries("or", P1, P1)),
    "2in": join_queries("and", P1, join_queries("not", P1)),
    "3in": join_queries("and", P1, P1, join_queries("not", P1)),
    "inp": project_query(join_queries("and", P1, join_queries("not", P1))),
    "pin": join_queries("and", project_query(P1), join_queries("not", P1)),
    "pni": join_queries("and", P1, join_queries("not", project_query(P1))),
}


class Dataset:
    """The three splits, with ids in order of first occurrence in train, as in cob."""

    def __init__(self, directory: Path) -> None:
        self.entities: dict[str, int] = {}
        self.relations: dict[str, int] = {}
        for head, relation, tail in read_triples(directory, "train"):
            self.entities.setdefault(head, len(self.entities))
            self.relations.setdefault(relation, len(self.relations))
            self.entities.setdefault(tail, len(self.entities))
        entities = self.entities
        relations = self.relations
        self.triples = {
            split: [
                (entities[head], relations[relation], entities[tail])
                for head, relation, tail in read_triples(directory, split)
                if head in entities and relation in relations and tail in entities
            ]
            for split in SPLITS
        }


def read_triples(directory: Path, split: str) -> Iterator[list[str]]:
    plain = directory / f"{split}.txt"
    zipped = directory / f"{split}.txt.gz"
    data = plain.read_bytes() if plain.exists() else gzip.decompress(zipped.read_bytes())
    triples = (line.split("\t") for line in data.decode().splitlines())
    if (directory / "stats.txt").exists():
        # The BetaE layout lists each triple again under the inverse relation, whose id is odd.
        return (triple for triple in triples if int(triple[1]) % 2 == 0)
    return triples


class Graph:
    """The adjacency sets of `split` and of the earlier splits."""

    def __init__(self, dataset: Dataset, split: str) -> None:
        self.edges: list[dict[int, set[int]]] = [{} for _ in dataset.entities]
        for name in SPLITS[: SPLITS.index(split) + 1]:
            for head, relation, tail in dataset.triples[name]:
                self.edges[head].setdefault(2 * relation, set()).add(tail)
                self.edges[tail].setdefault(2 * relation + 1, set()).add(head)
        self.adjacency = [
            [(index, tuple(targets)) for index, targets in row.items()] for row in self.edges
        ]
        self.sources: dict[int, list[int]] = {}
        for entity, row in enumerate(self.edges):
            for hop_index in row:
                self.sources.setdefault(hop_index, []).append(entity)

    def compute_answers(self, query: Query) -> set[int] | frozenset[int]:
        """Returns the exact answers, in a set that the caller must not modify.

        A `not` node must be a child of an `and` node.
        """
        kind, index, parts = query
        if kind == "entity":
            return {index}
        if kind == "hop":
            edges = self.edges
            if parts[0].kind == "entity":
                return edges[parts[0].id].get(index, EMPTY)
            return EMPTY.union(
                *[edges[entity].get(index, EMPTY) for entity in self.compute_answers(parts[0])]
            )
        first, *rest = [self.compute_answers(part) for part in parts if part.kind != "not"]
        result = first.union(*rest) if kind == "or" else first.intersection(*rest)
        for part in parts:
            if part.kind == "not":
                result = result - self.compute_answers(part.parts[0])
        return result

    def sample_query(self, shape: str, rng: random.Random) -> Query:
        """Samples a query of `shape` by a backward walk from a uniformly sampled entity."""
        while True:
            query = self.walk_backward(SHAPES[shape], rng.randrange(len(self.edges)), None, rng)
            if query is not None:
                return query

    def walk_backward(
        self, template: Query, entity: int, excluded_hop: int | None, rng: random.Random
    ) -> Query | None:
        if template.kind == "entity":
            return Query("entity", entity)
        if template.kind == "hop":
            adjacency = self.adjacency[entity]
            if len(adjacency) == 1 and adjacency[0][0] == excluded_hop:
                return None
            hop_index, targets = rng.choice(adjacency)
            while hop_index == excluded_hop:
                hop_index, targets = rng.choice(adjacency)
            source = self.walk_backward(template.parts[0], rng.choice(targets), hop_index ^ 1, rng)
            return None if source is None else project_query(source, hop_index ^ 1)
        parts: list[Query] = []
        for branch in template.parts:
            part = self.walk_backward(branch, entity, excluded_hop, rng)
            if part is None or part in parts:
                return None
            parts.append(part)
        return join_queries(template.kind, *parts)
