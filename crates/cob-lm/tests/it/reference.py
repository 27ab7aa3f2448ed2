"""Writes the reference data for the tests of cob-lm, using Hugging Face transformers.

    pip install torch transformers
    python crates/cob-lm/tests/it/reference.py

It creates fixtures/tiny-t5, a T5 with random weights and a tokenizer of a few words,
and reference.json, which holds transformers' tokens and a sample of its logits.
"""

import json
import string
from pathlib import Path

import torch
from safetensors.torch import save_file
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoTokenizer, T5Config, T5ForConditionalGeneration

TEST_DIRECTORY = Path(__file__).resolve().parent
ROOT = TEST_DIRECTORY.parents[3]
TINY_MODEL = "fixtures/tiny-t5"
MODELS = ["google/flan-t5-small", "google/flan-t5-base", "google-t5/t5-small", TINY_MODEL]
COLUMN_COUNT = 16

TEXTS = [
    "",
    " ",
    "Which rivers cross both Hungary and Serbia?",
    "  two  spaces,\ta tab,\r\na new line and a trailing space ",
    "no\u00a0break, thin\u2009space, zero\u200bwidth, wide\u3000space",
    "Z\u00fcrich, Zu\u0308rich, S\u00e3o Tom\u00e9, \u0141\u00f3d\u017a, \u00bd",
    "\ufb01ne \uff21\uff22\uff23 \u6771\u4eac \u041c\u0438\u0440 \U0001f30d",
    "0 7 42 14505 3.14159 -1e-3 1,000,000 2024-02-29",
    '/m/06rf7 /film/film/genre {"a": [1, 2]} a_b',
    "before <extra_id_0> between</s>after <pad>",
]

# Inputs and outputs of different lengths. The long ones use every relative position bucket.
PAIRS = [
    ("Translate to German: The bridge is closed.", "Die Br\u00fccke ist gesperrt."),
    ("Yes?", "no"),
    (
        "Continue: " + ", ".join(f"item {n} of {n * n}" for n in range(30)),
        " ".join(f"item {n} of {n * n}" for n in range(30, 36)),
    ),
]


def write_tiny_model(directory: Path) -> None:
    """Writes a checkpoint with FLAN-T5's architecture at a tiny size."""
    words = ["facts", "is", "of", "and", "or", "not", "anything", "find"]
    pieces = ["<pad>", "</s>", "<unk>", "\u2581"]
    pieces += [f"\u2581{word}" for word in [*words, *string.ascii_uppercase]]
    pieces += [*string.ascii_letters, *string.digits]
    tokenizer = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], 2, False))
    tokenizer.add_special_tokens(pieces[:3])
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.post_processor = processors.TemplateProcessing(
        single="$A </s>", special_tokens=[("</s>", 1)]
    )
    config = {
        "model_type": "t5",
        "vocab_size": len(pieces),
        "d_model": 32,
        "d_kv": 8,
        "d_ff": 48,
        "num_heads": 3,
        "num_layers": 2,
        "num_decoder_layers": 1,
        "feed_forward_proj": "gated-gelu",
        "tie_word_embeddings": False,
        "decoder_start_token_id": 0,
    }
    torch.manual_seed(0)
    weights = T5ForConditionalGeneration(T5Config.from_dict(dict(config))).state_dict()
    weights = {name: w for name, w in weights.items() if "embed_tokens" not in name}
    weights["lm_head.weight"] = torch.randn_like(weights["shared.weight"])

    directory.mkdir(exist_ok=True)
    (directory / "config.json").write_text(json.dumps(config, indent=2) + "\n")
    tokenizer.save(str(directory / "tokenizer.json"), pretty=False)
    save_file(weights, directory / "model.safetensors")


def compute_logits(source: str, inputs: list[list[int]], outputs: list[list[int]]) -> torch.Tensor:
    """Runs one padded batch, and returns a row for each real token of the outputs."""
    model = T5ForConditionalGeneration.from_pretrained(source, dtype=torch.float32)
    ids = pad_sequence([torch.tensor(row) for row in inputs], True, -100)
    labels = pad_sequence([torch.tensor(row) for row in outputs], True, -100)
    with torch.no_grad():
        result = model(ids.clamp(min=0), attention_mask=ids >= 0, labels=labels)
    logits: torch.Tensor = result.logits[labels >= 0]
    return logits


def build_reference(name: str) -> dict[str, object]:
    """Returns the tokens and sampled logits of the model `name`."""
    source = str(ROOT / name) if name == TINY_MODEL else name
    tokenizer = AutoTokenizer.from_pretrained(source)
    inputs = [tokenizer.encode(text) for text, _ in PAIRS]
    outputs = [tokenizer.encode(text) for _, text in PAIRS]
    logits = compute_logits(source, inputs, outputs)
    columns = torch.linspace(0, logits.shape[1] - 1, COLUMN_COUNT).long()
    # The maximum and the mean depend on every column, including those that are not sampled.
    rows = torch.column_stack([logits[:, columns], logits.amax(1), logits.mean(1)])
    texts = [] if name == TINY_MODEL else TEXTS
    return {
        "tokens": [(text, tokenizer.encode(text)) for text in texts],
        "inputs": inputs,
        "outputs": outputs,
        "columns": columns.tolist(),
        "rows": [[round(value, 5) for value in row] for row in rows.tolist()],
    }


if __name__ == "__main__":
    write_tiny_model(ROOT / TINY_MODEL)
    reference = {name: build_reference(name) for name in MODELS}
    text = json.dumps(reference, separators=(",", ":"))
    (TEST_DIRECTORY / "reference.json").write_text(text + "\n")
