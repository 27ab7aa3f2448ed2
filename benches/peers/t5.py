"""Times Hugging Face transformers on the token sequences that `lm-timer` wrote.

It uses cob's optimizations where transformers offers them: fused attention and Adam, no
dropout, a frozen position bias, batches of similar length, and bf16 where cob uses it.
Tokenization is not timed.
"""

import argparse
import json
import time
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import T5ForConditionalGeneration

Pair = list[list[int]]

BASE_MODEL = "google/flan-t5-small"
EOS_TOKEN = 1
IGNORED_LABEL = -100
# Candidate sizes of a micro-batch, in padded input tokens. The fastest one is reported.
MICRO_BATCH_TOKENS = {"cpu": [1024, 2048, 8192], "cuda": [1 << 16]}


def split_micro_batches(batch: list[Pair], max_tokens: int) -> list[list[Pair]]:
    """Splits `batch` into groups of similar length with about `max_tokens` input tokens."""
    remaining = sorted(batch, key=lambda pair: (-len(pair[0]), -len(pair[1])))
    groups = []
    while remaining:
        count = max(1, max_tokens // len(remaining[0][0]))
        groups.append(remaining[:count])
        remaining = remaining[count:]
    return groups


class Peer:
    def __init__(self, device: str, compiled: bool, bf16: bool) -> None:
        self.device = device
        self.bf16 = bf16
        # cuDNN attention builds a new plan for every shape.
        torch.backends.cuda.enable_cudnn_sdp(False)
        self.model = T5ForConditionalGeneration.from_pretrained(
            BASE_MODEL, dropout_rate=0.0, attn_implementation="sdpa", dtype=torch.float32
        ).to(device)
        for name, parameter in self.model.named_parameters():
            parameter.requires_grad_("relative_attention_bias" not in name)
        if compiled:
            for block in [*self.model.encoder.block, *self.model.decoder.block]:
                block.compile(dynamic=True)
        trainable = [p for p in self.model.parameters() if p.requires_grad]
        self.adam = torch.optim.Adam(trainable, 5e-5, fused=True)

    def pad_sequences(self, pairs: list[Pair], side: int) -> Tensor:
        rows = [torch.tensor(pair[side]) for pair in pairs]
        return pad_sequence(rows, True, IGNORED_LABEL).to(self.device)

    def synchronized_time(self) -> float:
        if self.device == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter()

    def run_update(self, batch: list[Pair], max_tokens: int) -> None:
        for group in split_micro_batches(batch, max_tokens):
            ids = self.pad_sequences(group, 0)
            labels = self.pad_sequences(group, 1)
            with torch.autocast(self.device, torch.bfloat16, enabled=self.bf16):
                result = self.model(
                    ids.clamp(min=0), attention_mask=ids >= 0, labels=labels, use_cache=False
                )
            result.loss.backward()
        self.adam.step()
        self.adam.zero_grad()

    def time_training(self, batches: list[list[Pair]], max_tokens: int) -> float:
        """Returns the training seconds for one example."""
        start = self.synchronized_time()
        for batch in batches:
            self.run_update(batch, max_tokens)
        return (self.synchronized_time() - start) / sum(map(len, batches))

    def decode_batch(self, pairs: list[Pair]) -> None:
        """Decodes greedily, forcing each output to the length of its target."""
        ids = self.pad_sequences(pairs, 0)
        lengths = (self.pad_sequences(pairs, 1) >= 0).sum(1)

        def force_length(decoded: Tensor, scores: Tensor) -> Tensor:
            scores[:, EOS_TOKEN] = torch.where(lengths <= decoded.shape[1], 1e9, -1e9)
            return scores

        self.model.generate(
            ids.clamp(min=0),
            attention_mask=ids >= 0,
            max_new_tokens=int(lengths.max()),
            logits_processor=[force_length],
        )

    def time_queries(self, queries: list[Pair], batch_size: int) -> float:
        """Returns the seconds for one query."""
        self.model.eval().to(torch.bfloat16 if self.bf16 else torch.float32)
        queries = sorted(queries, key=lambda pair: len(pair[0]))
        self.decode_batch(queries[:2])
        start = self.synchronized_time()
        for first in range(0, len(queries), batch_size):
            self.decode_batch(queries[first : first + batch_size])
        return (self.synchronized_time() - start) / len(queries)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--compile", action="store_true")
    args = parser.parse_args()

    work = json.loads(args.work.read_text())
    peer = Peer(args.device, args.compile, work["bf16"])
    first, *batches = work["batches"]
    peer.model.train()
    for max_tokens in (
        MICRO_BATCH_TOKENS[args.device] if args.compile else MICRO_BATCH_TOKENS[args.device][:1]
    ):
        peer.run_update(first, max_tokens)
    best = min(
        MICRO_BATCH_TOKENS[args.device],
        key=lambda max_tokens: peer.time_training([first], max_tokens),
    )
    example_seconds = peer.time_training(batches, best)
    with torch.inference_mode():
        query_seconds = peer.time_queries(work["questions"], work["width"])
    print(json.dumps({"example": example_seconds, "question": query_seconds}))


if __name__ == "__main__":
    main()
