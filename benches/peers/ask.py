"""Answers one path query with a cob model's weights: known answers and top ten predictions."""

import argparse
import json
import pickle
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from clauses import parse_query
from graphs import Query
from prepare import stack_queries
from query2box import Query2Box, tiled_distances


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", type=Path)
    parser.add_argument("index", type=Path, help="from `prepare.py index`")
    parser.add_argument("query")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    args = parser.parse_args()

    model = Query2Box.load(args.weights, args.device)
    entities, relations, keys, targets = pickle.loads(args.index.read_bytes())
    query = parse_query(args.query, entities, relations)

    def follow_path(path: Query) -> NDArray[Any]:
        if path.kind == "entity":
            return np.array([path.id])
        (source,) = path.parts
        search_keys = follow_path(source) * 2 * len(relations) + path.id
        spans = zip(
            keys.searchsorted(search_keys), keys.searchsorted(search_keys, "right"), strict=True
        )
        return np.unique(np.concatenate([targets[:0], *(targets[a:b] for a, b in spans)]))

    known = follow_path(query)
    box = model.embed(stack_queries((query,)), slice(None))
    distances = tiled_distances(*box, model.tensors["points"], model.settings["alpha"])[0]
    distances[known] = torch.inf
    scores, top_entities = model.compute_logits(distances).topk(10)

    names = list(entities)
    predicted = zip(top_entities.tolist(), scores.sigmoid().tolist(), strict=True)
    reply = {
        "known": [{"entity": names[entity], "score": 1.0} for entity in known],
        "predicted": [{"entity": names[entity], "score": score} for entity, score in predicted],
    }
    print(json.dumps(reply))


if __name__ == "__main__":
    with torch.inference_mode():
        main()
