"""Rewriting a Granite model as a Llama, since mistral.rs lacks Granite's architecture.

Granite is Llama with four constant multipliers. Each can be folded into the weights beside it.
"""

import json
import math
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from ml_dtypes import bfloat16
from safetensors import safe_open
from safetensors.numpy import save_file


def write_as_llama(source: Path, target: Path) -> None:
    """Writes to the new folder `target` a Llama that computes what the Granite in `source` does."""
    shutil.copytree(source, target, ignore=shutil.ignore_patterns("model*", "config.json"))
    config = json.loads((source / "config.json").read_text())
    llama = {**config, "architectures": ["LlamaForCausalLM"], "model_type": "llama"}
    (target / "config.json").write_text(json.dumps(llama))

    factors = _factors(config)
    shards = json.loads((source / "model.safetensors.index.json").read_text())["weight_map"]
    # A file for each tensor, so that only one is in memory at a time.
    for number, (name, shard) in enumerate(shards.items(), 1):
        with safe_open(source / shard, "numpy") as tensors:
            tensor = tensors.get_tensor(name)
        if factor := factors.get(name.split(".")[-2]):
            tensor = (tensor.astype(np.float32) * factor).astype(bfloat16)
        save_file({name: tensor}, target / f"model-{number:05}-of-{len(shards):05}.safetensors")


def _factors(config: dict[str, Any]) -> dict[str, float]:
    """By a module's name, what its weights are multiplied by."""
    head_size = config["hidden_size"] / config["num_attention_heads"]
    return {
        "embed_tokens": config["embedding_multiplier"],
        # Llama divides attention scores by this root, where Granite has its multiplier.
        "q_proj": config["attention_multiplier"] * math.sqrt(head_size),
        "o_proj": config["residual_multiplier"],
        "down_proj": config["residual_multiplier"],
        # The output layer shares the embeddings' weights, so the last norm undoes their factor.
        "norm": 1 / (config["logits_scaling"] * config["embedding_multiplier"]),
    }
