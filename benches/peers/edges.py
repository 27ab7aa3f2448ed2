"""ComplEx batches like cob's: each example is a head, a hop and up to 16 tails."""

import random
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphs import Dataset, Graph

BATCH_COUNT = 16
MAX_BATCH_SIZE = 256
MAX_TAILS = 16

Example = tuple[int, int, list[int]]


def prepare_edge_batches(dataset: Dataset, _: str) -> object:
    examples = []
    rng = random.Random(0)
    for head, row in enumerate(Graph(dataset, "train").edges):
        for hop, tails in row.items():
            part_count = -(-len(tails) // MAX_TAILS)
            examples += [(head, hop, sorted(tails)[part::part_count]) for part in range(part_count)]
    sizes = [len(dataset.entities), 2 * len(dataset.relations)]
    size = min(MAX_BATCH_SIZE, max(32, len(examples) // 32))
    sampled = [rng.sample(examples, size) for _ in range(BATCH_COUNT)]
    uses = [count_uses(batch, rng.choices(range(sizes[0]), k=size // 4)) for batch in sampled]
    # One compiled graph must fit every batch, so each batch gets the mean number of rows. Extra
    # rows are mapped onto those, which does not change the amount of work.
    mean_row_counts = [
        sum(len(counts[table]) for counts in uses) // BATCH_COUNT for table in (0, 1)
    ]
    edges = max(sum(len(tails) for *_, tails in batch) for batch in sampled)
    batches = [
        to_arrays(batch, counts, mean_row_counts, edges)
        for batch, counts in zip(sampled, uses, strict=True)
    ]
    return {"batches": batches, "sizes": sizes, "entities": mean_row_counts[0]}


def count_uses(batch: list[Example], negatives: list[int]) -> list[Counter[int]]:
    """Counts the edges of `batch` that each entity and each hop occurs in."""
    entities: Counter[int] = Counter(dict.fromkeys(negatives, 0))
    hops: Counter[int] = Counter()
    for head, hop, tails in batch:
        entities.update(tails)
        entities[head] += len(tails)
        hops[hop] += len(tails)
    return [entities, hops]


def to_arrays(
    batch: list[Example], uses: list[Counter[int]], row_counts: list[int], edges: int
) -> dict[str, NDArray[Any]]:
    entities, hops = (
        list(dict.fromkeys([*counts, *range(count)]))[:count]
        for counts, count in zip(uses, row_counts, strict=True)
    )
    entity_slots, hop_slots = (
        {row: index % count for index, row in enumerate(counts)}
        for counts, count in zip(uses, row_counts, strict=True)
    )
    targets = [
        index * row_counts[0] + entity_slots[tail]
        for index, (*_, tails) in enumerate(batch)
        for tail in tails
    ]
    present = [1.0] * len(targets) + [0.0] * (edges - len(targets))
    targets += targets[:1] * (edges - len(targets))
    head_cells = [
        index * row_counts[0] + entity_slots[head] for index, (head, *_) in enumerate(batch)
    ]
    return {
        "entities": np.array(entities),
        "hops": np.array(hops),
        "heads": np.array([entity_slots[head] for head, *_ in batch]),
        "steps": np.array([hop_slots[hop] for _, hop, _ in batch]),
        # The values do not affect the timing.
        "offsets": np.ones(row_counts[0], np.float32),
        "exact": np.array(targets + head_cells),
        "undo": -np.array(present + [1.0] * len(head_cells), np.float32),
        "targets": np.array(targets),
        "present": np.array(present, np.float32),
        "counts": np.array([len(tails) for *_, tails in batch], np.float32),
        "entity_uses": np.array([uses[0][row] for row in entities], np.float32),
        "hop_uses": np.array([uses[1][row] for row in hops], np.float32),
    }
