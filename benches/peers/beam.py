"""Times a beam search over a cob model's ComplEx embedding, one query at a time.

As in CQD and QTO, the probabilities of a row are the softmax of its scores. A projection
expands the top 32 entities, and paths are combined by their maximum. Known edges are not
used.
"""

import argparse
import json
import pickle
import statistics
import time
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor

from embedding import multiply_complex
from graphs import Query

BEAM_WIDTH = 32


class BeamSearch:
    def __init__(self, weights: Path, device: str) -> None:
        tensors = load_file(weights, device=device)
        self.entities = tensors["entities.0"].clone()
        self.hops = tensors["hops.0"].clone()

    def score_tails(self, heads: Tensor, hop: int) -> Tensor:
        queries = multiply_complex(heads, self.hops[hop : hop + 1], 1)
        # For so few queries, the product is faster with the entity table as the left factor.
        return torch.mm(self.entities, queries.T).T.softmax(1)

    def score_query(self, query: Query) -> Tensor:
        kind, index, parts = query
        if kind == "hop" and parts[0].kind == "entity":
            return self.score_tails(self.entities[parts[0].id][None], index)[0]
        first, *rest = map(self.score_query, parts)
        if kind == "hop":
            scores, beam = first.topk(BEAM_WIDTH, sorted=False)
            return self.score_tails(self.entities[beam], index).mul_(scores[:, None]).amax(0)
        for other in rest:
            first = first.mul_(other) if kind == "and" else first + other - first * other
        return first


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", type=Path)
    parser.add_argument("trees", type=Path, help="from `prepare.py trees`")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    args = parser.parse_args()

    torch.set_flush_denormal(True)
    search = BeamSearch(args.weights, args.device)
    queries = pickle.loads(args.trees.read_bytes())

    def time_query(query: Query) -> float:
        start = time.perf_counter()
        search.score_query(query).topk(10).indices.tolist()
        return time.perf_counter() - start

    for query in queries[:20]:
        time_query(query)
    seconds = [time_query(query) for query in queries]
    print(json.dumps({"median": statistics.median(seconds), "mean": statistics.mean(seconds)}))


if __name__ == "__main__":
    with torch.inference_mode():
        main()
