"""Query2Box's operators in PyTorch, on the tensors and settings of a cob model."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from torch import Tensor

# A centre and an offset, with a box in each row.
Boxes = tuple[Tensor, Tensor]
# The kind of a node, its ids (one for each query), and its children.
Tree = tuple[str, Any, list["Tree"]]


@dataclass
class Query2Box:
    tensors: dict[str, Tensor]
    settings: dict[str, Any]

    @staticmethod
    def load(path: Path, device: str) -> Query2Box:
        with safe_open(path, "pt", device) as file:
            names = file.keys()
            tensors = {name: file.get_tensor(name) for name in names}
            return Query2Box(tensors, json.loads(file.metadata()["cob-box"]))

    @staticmethod
    def from_random(sizes: dict[str, int], settings: dict[str, Any], device: str) -> Query2Box:
        dim = settings["dim"]
        hidden = settings["hidden"]
        init = settings["init"]
        points = torch.empty(sizes["points"], dim, device=device).uniform_(-init, init)
        # Without stretching, a relation embedding omits its middle third.
        parts = 3 if settings["stretch"] else 2
        relations = torch.empty(sizes["moves"], parts * dim, device=device).uniform_(-init, init)
        relations[:, dim:-dim] = 0
        tensors = {"points": points, "moves": relations}
        for network in ("attention", "deep_sets"):
            for layer, shape in (("hidden", (dim, hidden)), ("output", (hidden, dim))):
                weight = torch.nn.init.xavier_uniform_(torch.empty(shape, device=device))
                tensors[f"{network}.{layer}.weight"] = weight
                tensors[f"{network}.{layer}.bias"] = torch.zeros(1, shape[1], device=device)
        return Query2Box(tensors, settings)

    def project(self, centres: Tensor, offsets: Tensor | None, relations: Tensor) -> Boxes:
        """Applies equation 4. `offsets` is None for anchors."""
        shift, *stretch, growth = relations.chunk(relations.shape[1] // centres.shape[1], dim=1)
        projected = centres + shift
        if self.settings["stretch"]:
            projected = torch.addcmul(
                projected, centres, stretch[0], value=self.settings["stretch"]
            )
        return projected, growth.abs() if offsets is None else offsets + growth.abs()

    def intersect(self, centres: Tensor, offsets: Tensor) -> Boxes:
        """Applies equations 5 to 7 to tensors of shape (queries, branches, dim)."""
        logits = self.apply_layer(
            "attention.output", self.apply_layer("attention.hidden", centres).relu_()
        )
        pooled = self.apply_layer("deep_sets.hidden", offsets).relu_().mean(1)
        gates = self.apply_layer("deep_sets.output", pooled).sigmoid()
        return (logits.softmax(1) * centres).sum(1), offsets.amin(1) * gates

    def apply_layer(self, name: str, inputs: Tensor) -> Tensor:
        weight = self.tensors[f"{name}.weight"]
        bias = self.tensors[f"{name}.bias"]
        return torch.nn.functional.linear(inputs, weight.T, bias.view(-1))

    def embed(self, tree: Tree, rows: slice) -> Boxes:
        """Returns the boxes of the given `rows` of a union-free `tree`."""
        kind, ids, parts = tree
        if kind == "entity":
            points = self.tensors["points"][ids[rows]]
            return points, torch.zeros_like(points)
        boxes = [self.embed(part, rows) for part in parts]
        if kind == "hop":
            return self.project(*boxes[0], self.tensors["moves"][ids[rows]])
        centres, offsets = zip(*boxes, strict=True)
        return self.intersect(torch.stack(centres, 1), torch.stack(offsets, 1))

    def compute_logits(self, distances: Tensor) -> Tensor:
        margin: float = self.settings["margin"]
        scale: float = self.settings["scale"]
        return margin - scale * distances


def box_distances(from_centres: Tensor, offsets: Tensor, alpha: float) -> Tensor:
    """Applies equations 8 to 10. `from_centres` is the points minus the box centres."""
    gaps = from_centres.abs()
    return alpha * gaps.sum(-1) + (1 - alpha) * (gaps - offsets).relu_().sum(-1)


def tiled_distances(centres: Tensor, offsets: Tensor, points: Tensor, alpha: float) -> Tensor:
    """Computes all box-to-point distances in place on cache-sized tiles, for eager mode."""
    tile = 2**27 if points.is_cuda else 2**19 * torch.get_num_threads()
    scratch = centres.new_empty(max(tile, centres.numel()))
    columns = []
    for block in points.split_with_sizes(split_sizes(len(points), len(scratch) // centres.numel())):
        gaps = scratch[: len(centres) * block.numel()].view(len(centres), *block.shape)
        total = torch.sub(block, centres[:, None], out=gaps).abs_().sum(-1)
        columns.append(total.sub_(gaps.clamp_max_(offsets[:, None]).sum(-1), alpha=1 - alpha))
    return torch.cat(columns, 1)


def split_sizes(total: int, max_size: int) -> list[int]:
    return [min(max_size, total - start) for start in range(0, total, max_size)]
