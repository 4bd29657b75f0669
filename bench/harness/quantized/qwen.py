"""A checkpoint of Qwen3.5-0.8B's language model, with random weights, which take the same time."""

from pathlib import Path
from typing import Any

from ..contest.cache import cached

SETTINGS = {
    "vocab_size": 248320,
    "hidden_size": 1024,
    "intermediate_size": 3584,
    "num_hidden_layers": 24,
    "num_attention_heads": 8,
    "num_key_value_heads": 2,
    "head_dim": 256,
    "linear_num_key_heads": 16,
    "linear_num_value_heads": 16,
    "max_position_embeddings": 262144,
    "rope_theta": 1e7,
    "tie_word_embeddings": True,
}


def write_checkpoint(folder: Path) -> None:
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    torch.manual_seed(0)
    config = AutoConfig.for_model("qwen3_5_text", **SETTINGS)
    make: Any = AutoModelForCausalLM.from_config
    make(config, dtype=torch.bfloat16).save_pretrained(folder)


def checkpoint() -> Path:
    return cached("qwen3.5", write_checkpoint)
