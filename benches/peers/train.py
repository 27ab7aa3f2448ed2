"""Times Query2Box updates on prepared batches, with the settings that cob reported."""

import argparse
import itertools
import json
import pickle
import time
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import softplus

from query2box import Boxes, Query2Box, box_distances, tiled_distances

BETA2 = 0.999
EPSILON = 1e-8
WARM_UP_UPDATES = 3
# The fastest round is reported, because other load slows PyTorch's threads considerably.
ROUND_COUNT = 3
# On a CPU the loss is computed in chunks, so that its tensors of shape (queries, negatives, dim)
# stay in the cache. This is their size for each thread. Compiled code is fastest with twice that.
TILE_SIZE = 2**20
# The typical total gradient magnitude of one query's negatives.
TYPICAL_NEGATIVE_GRADIENT = 0.2

Batch = dict[str, Tensor]


def apply_rmsprop(
    table: Tensor, squares: Tensor, last: Tensor, rows: Tensor, gradient: Tensor, clock: Tensor
) -> None:
    """Updates `rows`, with one moment for each vector. `clock` holds the step and the rate."""
    step = clock[0]
    rate = clock[1]
    vectors = gradient.view(len(rows), squares.shape[1], -1)
    decays = BETA2 ** (step - last[rows])
    moments = decays[:, None] * squares[rows] + (1 - BETA2) * vectors.square().mean(2)
    squares[rows] = moments
    last[rows] = step
    rates = -rate / ((moments / (1 - BETA2**step)).sqrt() + EPSILON)
    table.index_add_(0, rows, (vectors * rates[:, :, None]).flatten(1))


class Trainer:
    def __init__(self, model: Query2Box, counts: list[int], compiled: bool) -> None:
        self.model = model
        self.counts = counts
        settings = model.settings
        points = model.tensors["points"]
        self.sparse = {}
        if settings["optimiser"] == "rmsprop":
            for name in ("points", "moves"):
                rows, width = model.tensors[name].shape
                moments = points.new_zeros(rows, width // settings["dim"])
                self.sparse[name] = (model.tensors[name], moments, points.new_zeros(rows))
        dense = [t.requires_grad_() for name, t in model.tensors.items() if name not in self.sparse]
        rate = settings["network_rate"]
        self.adam = torch.optim.Adam(dense, rate, (0.9, BETA2), EPSILON, fused=True)
        self.clock = points.new_tensor([0, settings["rate"]])
        tile = TILE_SIZE * torch.get_num_threads() * (2 if compiled else 1)
        # A power of two divides the batch, so a single chunk size is compiled.
        self.chunk_size = 2 ** (tile // (2 * settings["negatives"] * settings["dim"])).bit_length()

        # Compiled code is fastest on a whole batch when it can fuse the gather of negatives.
        self.use_whole_batch = points.is_cuda or (compiled and settings["negatives_from"] == "own")
        self.embed = self.embed_batch
        self.loss = self.chunk_loss
        self.apply_rmsprop = apply_rmsprop
        self.objective = self.batch_loss
        if settings["thinning"]:
            self.use_whole_batch = True
            self.objective = self.thinned_loss
        self.compute_distances = all_distances if compiled else tiled_distances
        if compiled:
            self.apply_rmsprop = torch.compile(apply_rmsprop, dynamic=False)
        if compiled and self.use_whole_batch:
            mode = "reduce-overhead" if points.is_cuda else None
            self.objective = torch.compile(self.objective, dynamic=False, mode=mode)
        elif compiled:
            self.embed = torch.compile(self.embed, dynamic=False)
            self.loss = torch.compile(self.loss, dynamic=False)

    def embed_batch(self, anchors: Tensor, relations: Tensor) -> Boxes:
        """Embeds the batch in the order 1p, 2p, 3p, 2i, 3i, with one projection for each depth."""
        model = self.model
        p1, p2, p3, i2, i3 = self.counts
        first, second, third = relations.split_with_sizes([len(anchors), p2 + p3, p3])
        one, paths, pairs, triples = split_boxes(
            model.project(anchors, None, first), [p1, p2 + p3, 2 * i2, 3 * i3]
        )
        two, longer = split_boxes(model.project(*paths, second), [p2, p3])
        centres, offsets = zip(
            one,
            two,
            model.project(*longer, third),
            model.intersect(pairs[0].view(i2, 2, -1), pairs[1].view(i2, 2, -1)),
            model.intersect(triples[0].view(i3, 3, -1), triples[1].view(i3, 3, -1)),
            strict=True,
        )
        return torch.cat(centres), torch.cat(offsets)

    def chunk_loss(
        self, boxes: Boxes, own: Tensor, shared: Tensor, masked: Tensor, weights: Tensor
    ) -> Tensor:
        """Computes equation 13 with self-adversarial weights. `own[:, 0]` is the positive."""
        settings = self.model.settings
        centres = boxes[0][:, None]
        offsets = boxes[1][:, None]
        alpha = settings["alpha"]
        distances = box_distances(own - centres, offsets, alpha)
        if len(shared):
            distances = torch.cat([distances, box_distances(shared - centres, offsets, alpha)], 1)
        logits = self.model.compute_logits(distances)
        positive = logits[:, 0]
        negatives = logits[:, 1:]
        negative_weights = self.weight_negatives(negatives.detach(), masked)
        return torch.dot(
            weights, softplus(-positive) + (negative_weights * softplus(negatives)).sum(1)
        )

    def weight_negatives(self, negatives: Tensor, masked: Tensor) -> Tensor:
        temperature: float = self.model.settings["temperature"]
        hardness = (temperature * negatives).masked_fill(masked, -1e30)
        return hardness.softmax(1).masked_fill(masked, 0)

    def thinned_loss(self, points: Tensor, relations: Tensor, batch: Batch) -> Tensor:
        """Computes a surrogate loss with the expected gradient of `batch_loss`, like `thinning`.

        All negatives are scored without a gradient. A few are then sampled in proportion to
        their gradient magnitude, about as many as cob keeps late in training, and only those
        are differentiated.
        """
        settings = self.model.settings
        own = batch["own"]
        shared = batch["shared"]
        centres, offsets = self.embed_batch(
            gather_rows(points, batch["anchors"]), gather_rows(relations, batch["hops"])
        )
        alpha = settings["alpha"]
        sample_count = max(1, round(TYPICAL_NEGATIVE_GRADIENT / settings["thinning"]))
        with torch.no_grad():
            distances = box_distances(
                gather_rows(points, own[:, 1:]) - centres[:, None], offsets[:, None], alpha
            )
            if len(shared):
                others = self.compute_distances(
                    centres, offsets, gather_rows(points, shared), alpha
                )
                distances = torch.cat([distances, others], 1)
            negatives = self.model.compute_logits(distances)
            cumulative_gradients = (
                self.weight_negatives(negatives, batch["masked"]) * negatives.sigmoid()
            ).cumsum(1)
            total = cumulative_gradients[:, -1:]
            columns = torch.searchsorted(
                cumulative_gradients,
                total * torch.rand_like(cumulative_gradients[:, :sample_count]),
            )
            sampled = torch.cat([own[:, 1:], shared.expand(len(own), -1)], 1).gather(1, columns)
        chosen = gather_rows(points, torch.cat([own[:, :1], sampled], 1))
        logits = self.model.compute_logits(
            box_distances(chosen - centres[:, None], offsets[:, None], alpha)
        )
        losses = softplus(-logits[:, 0]) + total[:, 0] * logits[:, 1:].mean(1)
        return torch.dot(batch["weights"], losses)

    def batch_loss(self, points: Tensor, relations: Tensor, batch: Batch) -> Tensor:
        anchors, own, shared = (
            gather_rows(points, batch[key]) for key in ("anchors", "own", "shared")
        )
        boxes = self.embed_batch(anchors, gather_rows(relations, batch["hops"]))
        return self.chunk_loss(boxes, own, shared, batch["masked"], batch["weights"])

    def backward_by_chunks(self, points: Tensor, relations: Tensor, batch: Batch) -> Tensor:
        """Backpropagates `batch_loss` in chunks, so only one chunk's tensors are allocated."""
        table = points.detach()
        gradient = torch.zeros_like(points)
        anchors, shared = (to_leaf(gather_rows(table, batch[key])) for key in ("anchors", "shared"))
        boxes = self.embed(anchors, gather_rows(relations, batch["hops"]))
        total = table.new_zeros(())
        chunks = []
        for start in range(0, len(batch["own"]), self.chunk_size):
            rows = slice(start, start + self.chunk_size)
            chunk = (to_leaf(boxes[0][rows]), to_leaf(boxes[1][rows]))
            ids = batch["own"][rows]
            own = to_leaf(gather_rows(table, ids))
            loss = self.loss(chunk, own, shared, batch["masked"][rows], batch["weights"][rows])
            torch.autograd.backward(loss)
            gradient.index_add_(0, ids.flatten(), get_gradient(own).flatten(0, 1))
            total += loss.detach()
            chunks.append(chunk)
        components = zip(*chunks, strict=True)
        torch.autograd.backward(
            boxes,
            [torch.cat([get_gradient(part) for part in component]) for component in components],
        )
        if len(shared):
            gradient.index_add_(0, batch["shared"], get_gradient(shared))
        points.grad = gradient.index_add_(0, batch["anchors"], get_gradient(anchors))
        return total

    def run_update(self, batch: Batch) -> Tensor:
        tables = {
            name: to_leaf(gather_rows(table, batch[name])) if name in self.sparse else table
            for name, table in self.model.tensors.items()
        }
        if self.use_whole_batch:
            loss = self.objective(tables["points"], tables["moves"], batch)
            torch.autograd.backward(loss)
        else:
            loss = self.backward_by_chunks(tables["points"], tables["moves"], batch)
        self.clock[0] += 1
        for name, state in self.sparse.items():
            self.apply_rmsprop(*state, batch[name], get_gradient(tables[name]), self.clock)
        self.adam.step()
        self.adam.zero_grad()
        return loss.detach()


def all_distances(centres: Tensor, offsets: Tensor, points: Tensor, alpha: float) -> Tensor:
    return box_distances(points - centres[:, None], offsets[:, None], alpha)


def split_boxes(boxes: Boxes, sizes: list[int]) -> list[Boxes]:
    return list(zip(*(part.split_with_sizes(sizes) for part in boxes), strict=True))


def gather_rows(table: Tensor, ids: Tensor) -> Tensor:
    return table.index_select(0, ids.flatten()).view(*ids.shape, table.shape[1])


def to_leaf(tensor: Tensor) -> Tensor:
    return tensor.detach().requires_grad_()


def get_gradient(tensor: Tensor) -> Tensor:
    assert tensor.grad is not None
    return tensor.grad


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("batches", type=Path, help="from `prepare.py batches`")
    parser.add_argument("settings", type=json.loads, help="cob's settings as JSON")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--compile", action="store_true")
    parser.add_argument("--seconds", type=float, default=3, help="how long to time updates")
    args = parser.parse_args()

    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    prepared = pickle.loads(args.batches.read_bytes())
    batches = itertools.cycle(
        [
            {key: torch.as_tensor(array, device=args.device) for key, array in batch.items()}
            for batch in prepared["batches"]
        ]
    )
    model = Query2Box.from_random(prepared["sizes"], args.settings, args.device)
    trainer = Trainer(model, prepared["counts"], args.compile)
    for _ in range(WARM_UP_UPDATES):
        trainer.run_update(next(batches)).item()

    def time_round() -> tuple[int, float]:
        updates = 0
        start = time.perf_counter()
        while True:
            loss = trainer.run_update(next(batches))
            updates += 1
            if time.perf_counter() - start >= args.seconds / ROUND_COUNT:
                break
        assert loss.isfinite().item()  # This synchronizes with the GPU.
        return updates, time.perf_counter() - start

    updates, seconds = max((time_round() for _ in range(ROUND_COUNT)), key=lambda r: r[0] / r[1])
    print(json.dumps({"updates": updates, "seconds": seconds}))


if __name__ == "__main__":
    main()
