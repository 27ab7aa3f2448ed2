"""Times ComplEx updates with the same algorithm as cob."""

import argparse
import itertools
import json
import pickle
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor

ROUND_COUNT = 3
WARM_UP_CALLS = 5
N3_PENALTY = 0.05
ACCUMULATOR_DECAY = 0.9

Batch = dict[str, Tensor]


def multiply_complex(a: Tensor, b: Tensor, sign: int) -> Tensor:
    """Multiplies rows of real and then imaginary parts. A `sign` of -1 conjugates `b`."""
    p, q = a.chunk(2, 1)
    r, s = b.chunk(2, 1)
    return torch.cat([(p * r).addcmul_(q, s, value=-sign), (q * r).addcmul_(p, s, value=sign)], 1)


def apply_adagrad(
    table: Tensor, squares: Tensor, rows: Tensor, values: Tensor, gradient: Tensor, uses: Tensor
) -> None:
    """Adds the N3 penalty's gradient and applies Adagrad with one accumulator for each row."""
    parts = values.view(len(values), 2, -1)
    x, y = parts.unbind(1)
    slopes = (x * x).addcmul_(y, y).sqrt_().mul_(3 * N3_PENALTY * uses[:, None])
    gradient.view_as(parts).addcmul_(parts, slopes[:, None])
    sums = (
        ACCUMULATOR_DECAY * squares[rows]
        + torch.linalg.vector_norm(gradient, dim=1).square_() / gradient.shape[1]
    )
    squares[rows] = sums
    table.index_copy_(0, rows, values.addcmul_(gradient, (-0.1 / (sums.sqrt() + 1e-6))[:, None]))


def run_update(tables: list[Tensor], squares: list[Tensor], batch: Batch) -> Tensor:
    """Runs one update with a hand-written gradient, which is faster than autograd."""
    entities = tables[0].index_select(0, batch["entities"])
    hops = tables[1].index_select(0, batch["hops"])
    heads = entities.index_select(0, batch["heads"])
    steps = hops.index_select(0, batch["steps"])
    queries = multiply_complex(heads, steps, 1)
    logits = torch.addmm(batch["offsets"], queries, entities.T)
    flat = logits.view(-1)
    targets = batch["targets"]
    flat.index_add_(0, batch["exact"], batch["undo"])
    probabilities = logits.softmax(1)
    loss = -(probabilities.view(-1)[targets].log() * batch["present"]).sum()
    probabilities.mul_(batch["counts"][:, None]).view(-1).index_add_(0, targets, -batch["present"])
    d_queries = probabilities @ entities
    d_entities = probabilities.T @ queries
    d_entities.index_add_(0, batch["heads"], multiply_complex(d_queries, steps, -1))
    d_hops = torch.zeros_like(hops).index_add_(
        0, batch["steps"], multiply_complex(d_queries, heads, -1)
    )
    apply_adagrad(
        tables[0], squares[0], batch["entities"], entities, d_entities, batch["entity_uses"]
    )
    apply_adagrad(tables[1], squares[1], batch["hops"], hops, d_hops, batch["hop_uses"])
    return loss


def time_fastest_round(work: Callable[[], Tensor], seconds: float) -> float:
    """Returns the mean seconds of one call to `work` in the fastest round."""
    for _ in range(WARM_UP_CALLS):
        work().sum().item()

    def time_round() -> float:
        call_count = 0
        start = time.perf_counter()
        while True:
            result = work()
            call_count += 1
            if time.perf_counter() - start >= seconds / ROUND_COUNT:
                break
        assert result.view(-1)[0].isfinite().item()  # This synchronizes with the GPU.
        return (time.perf_counter() - start) / call_count

    return min(time_round() for _ in range(ROUND_COUNT))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("batches", type=Path, help="from `prepare.py edges`")
    parser.add_argument("rank", type=int)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--compile", action="store_true")
    parser.add_argument("--seconds", type=float, default=3, help="how long to time updates")
    args = parser.parse_args()

    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    torch.set_default_device(args.device)
    prepared = pickle.loads(args.batches.read_bytes())
    sampled = [
        {key: torch.as_tensor(a) for key, a in batch.items()} for batch in prepared["batches"]
    ]
    tables = [torch.empty(rows, 2 * args.rank).uniform_(-0.1, 0.1) for rows in prepared["sizes"]]
    squares = [torch.zeros(rows) for rows in prepared["sizes"]]
    run = torch.compile(run_update, dynamic=False) if args.compile else run_update
    batches = itertools.cycle(sampled)
    seconds = time_fastest_round(lambda: run(tables, squares, next(batches)), args.seconds)
    # Each of the three products multiplies and adds once for each example, entity and coordinate.
    work = 3 * 2 * len(sampled[0]["heads"]) * prepared["entities"] * 2 * args.rank
    print(json.dumps({"seconds": seconds, "operations": work}))


if __name__ == "__main__":
    with torch.inference_mode():
        main()
