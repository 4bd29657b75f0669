"""Tiny models from the `transformers` library."""

from typing import Any

import pytest
import torch
from agreement import assert_agrees, assert_close

import sluice

transformers = pytest.importorskip("transformers")

SIZES = {"vocab_size": 50, "hidden_size": 32, "num_hidden_layers": 1}
HEADS = {"num_attention_heads": 4, "intermediate_size": 32}
MODELS: dict[str, dict[str, Any]] = {
    "bert": HEADS,
    "qwen3": {**HEADS, "num_key_value_heads": 2, "head_dim": 8},
    "mamba2": {"num_heads": 4, "head_dim": 16, "n_groups": 1, "state_size": 8, "chunk_size": 8},
}


def batch(count: int, length: int) -> dict[str, torch.Tensor]:
    mask = torch.ones(count, length, dtype=torch.int64)
    mask[0, -2:] = 0
    return {"input_ids": torch.randint(50, (count, length)), "attention_mask": mask}


@pytest.mark.parametrize("kind", MODELS)
def test_model(kind: str) -> None:
    config = transformers.AutoConfig.for_model(kind, **SIZES, **MODELS[kind])
    module, example = transformers.AutoModel.from_config(config).eval(), batch(2, 11)
    fast = sluice.compile(module, (), example, dims={name: {0: "B", 1: "T"} for name in example})
    arguments = batch(3, 21)
    assert_agrees(fast, **arguments)
    found, wanted = fast(**arguments), module(**arguments)
    assert type(found) is type(wanted)
    if kind == "qwen3":
        assert_close(found.past_key_values.layers[0].keys, wanted.past_key_values.layers[0].keys)
