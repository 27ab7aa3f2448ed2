"""Ranks every entity for prepared queries with a cob model's weights, and prints the metrics."""

import argparse
import json
import pickle
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from query2box import Query2Box, box_distances, tiled_distances

# The number of queries that are scored and ranked together.
CHUNK_SIZES = {"cpu": 32, "cuda": 1024}

DistanceFunction = Callable[[Tensor, Tensor, Tensor, float], Tensor]
CsrRows = tuple[NDArray[Any], NDArray[Any]]


def distances_by_point(centres: Tensor, offsets: Tensor, points: Tensor, alpha: float) -> Tensor:
    """Returns one row for each point. With points as the outer loop, the boxes stay cached."""
    return box_distances(points[:, None] - centres, offsets, alpha)


def compile_distance_function(chunk_size: int) -> DistanceFunction:
    """Returns a fused distance kernel. Short chunks are padded, so it is compiled once."""
    kernel = torch.compile(distances_by_point, dynamic=False)

    def compute_distances(centres: Tensor, offsets: Tensor, points: Tensor, alpha: float) -> Tensor:
        padding = (0, 0, 0, chunk_size - len(centres))
        padded = [torch.nn.functional.pad(part, padding) for part in (centres, offsets)]
        return kernel(padded[0], padded[1], points, alpha).T[: len(centres)].contiguous()

    return compute_distances


def answer_indices(answers: CsrRows, rows: slice, device: torch.device) -> tuple[Tensor, Tensor]:
    """Returns the row within the chunk and the entity id of each answer."""
    starts = answers[0][rows.start : rows.stop + 1]
    row_indices = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    entities = answers[1][starts[0] : starts[-1]]
    return torch.as_tensor(row_indices, device=device), torch.as_tensor(entities, device=device)


def sum_metrics(distances: Tensor, easy: CsrRows, hard: CsrRows, rows: slice) -> Tensor:
    """Sums filtered MRR and Hits@1, 3 and 10 over the chunk. Ties take the mean rank."""
    row_indices, entities = answer_indices(hard, rows, distances.device)
    targets = distances[row_indices, entities][:, None]
    distances[row_indices, entities] = distances[answer_indices(easy, rows, distances.device)] = (
        torch.inf
    )
    # Counting the nearer entities costs less than sorting a row.
    step = max(1, (2**27 if distances.is_cuda else 2**19) // distances.shape[1])
    sign_sums = torch.cat(
        [
            distances.index_select(0, row_indices[start : start + step])
            .sub_(targets[start : start + step])
            .sign_()
            .sum(1)
            for start in range(0, len(row_indices), step)
        ]
    )
    ranks = 1 + (distances.shape[1] - sign_sums) / 2
    scores = torch.stack([1 / ranks, ranks <= 1, ranks <= 3, ranks <= 10])
    return (scores / torch.bincount(row_indices)[row_indices]).sum(1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", type=Path)
    parser.add_argument("cases", type=Path, help="from `prepare.py cases`")
    parser.add_argument("--device", choices=CHUNK_SIZES, default="cpu")
    parser.add_argument("--compile", action="store_true")
    parser.add_argument("--per-shape", type=int, default=2**62)
    args = parser.parse_args()

    model = Query2Box.load(args.weights, args.device)
    chunk_size = CHUNK_SIZES[args.device]
    points = model.tensors["points"]
    alpha = model.settings["alpha"]
    shapes = pickle.loads(args.cases.read_bytes())
    compute_distances = compile_distance_function(chunk_size) if args.compile else tiled_distances
    compute_distances(points[:1], points[:1], points, alpha)

    start = time.perf_counter()
    means = []
    for trees, easy, hard in shapes:
        count = min(len(hard[0]) - 1, args.per_shape)
        total = points.new_zeros(4)
        for first in range(0, count, chunk_size):
            rows = slice(first, min(first + chunk_size, count))
            distances, *others = (
                compute_distances(*model.embed(tree, rows), points, alpha) for tree in trees
            )
            for other in others:
                torch.minimum(distances, other, out=distances)
            total += sum_metrics(distances, easy, hard, rows)
        means.append(total / count)
    metrics = torch.stack(means).mean(0).tolist()  # This synchronizes with the GPU.
    report = dict(zip(("mrr", "hits1", "hits3", "hits10"), metrics, strict=True))
    print(json.dumps(report | {"seconds": time.perf_counter() - start}))


if __name__ == "__main__":
    with torch.inference_mode():
        main()
