"""Times llama.cpp on a checkpoint's weights, if `llama-bench` is on the PATH.

That feeds the model random tokens and doesn't sample, so the file needs no tokenizer.
"""

import json
import shutil
import subprocess
from pathlib import Path
from typing import Any

import gguf
import torch

from harness.paths import BUILD

from .reference import Reference

HYBRID = "qwen3_5_text"


def describe_hybrid(writer: Any, config: Any) -> None:
    # llama.cpp would need heads that share their keys in another order.
    assert config.linear_num_key_heads == config.linear_num_value_heads
    rotary = config.rope_parameters
    writer.add_rope_dimension_count(int(config.head_dim * rotary["partial_rotary_factor"]))
    writer.add_rope_dimension_sections([*rotary.get("mrope_section", [11, 11, 10]), 0])
    writer.add_full_attention_interval(config.layer_types.index("full_attention") + 1)
    writer.add_ssm_conv_kernel(config.linear_conv_kernel_dim)
    writer.add_ssm_state_size(config.linear_key_head_dim)
    writer.add_ssm_group_count(config.linear_num_key_heads)
    writer.add_ssm_time_step_rank(config.linear_num_value_heads)
    writer.add_ssm_inner_size(config.linear_num_value_heads * config.linear_value_head_dim)


def describe(writer: Any, config: Any) -> None:
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config.vocab_size)
    writer.add_embedding_length(config.hidden_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_head_count(config.num_attention_heads)
    if config.model_type == "gpt2":
        writer.add_feed_forward_length(config.n_inner or 4 * config.n_embd)
        writer.add_layer_norm_eps(config.layer_norm_epsilon)
    else:
        writer.add_feed_forward_length(config.intermediate_size)
        writer.add_head_count_kv(config.num_key_value_heads)
        writer.add_key_length(config.head_dim)
        writer.add_value_length(config.head_dim)
        writer.add_layer_norm_rms_eps(config.rms_norm_eps)
        writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    if config.model_type == HYBRID:
        describe_hybrid(writer, config)


def in_hybrid_layout(name: str, weight: Any) -> Any:
    if name.endswith("A_log"):
        return -weight.float().exp()
    if name.endswith("norm.weight") and "linear_attn" not in name:
        return weight.float() + 1
    return weight.squeeze(1) if "conv1d" in name else weight


def in_their_layout(name: str, weight: Any, config: Any) -> Any:
    if config.model_type == HYBRID:
        return in_hybrid_layout(name, weight)
    if config.model_type == "gpt2" and ".c_" in name and weight.ndim == 2:
        return weight.T
    if name.endswith(("q_proj.weight", "k_proj.weight")):  # Neighbouring channels turn together.
        return weight.unflatten(0, (-1, 2, config.head_dim // 2)).transpose(1, 2).flatten(0, 2)
    return weight


def convert(model: Any, dtype: Any, path: Path) -> None:
    config = model.config
    family = "qwen35" if config.model_type == HYBRID else config.model_type
    architecture = gguf.MODEL_ARCH[family.upper()]
    names = gguf.get_tensor_name_map(architecture, config.num_hidden_layers)
    writer = gguf.GGUFWriter(path, family)
    describe(writer, config)
    for name, stored in model.named_parameters():
        weight = in_their_layout(name, stored.detach(), config).contiguous()
        weight = weight.to(dtype if stored.ndim == 2 else torch.float32)
        renamed = names.get_name(
            name.replace("dt_bias", "dt_proj.bias"), try_suffixes=(".weight", ".bias")
        )
        assert renamed, name
        if weight.dtype == torch.bfloat16:
            raw = weight.view(torch.uint8).numpy()
            writer.add_tensor(renamed, raw, raw_dtype=gguf.GGMLQuantizationType.BF16)
        else:
            writer.add_tensor(renamed, weight.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def rate(reference: Reference, dtype: Any, count: int, runs: int) -> float:
    path = BUILD / "bench" / "model.gguf"
    convert(reference.stored, dtype, path)
    command = ["llama-bench", "-m", str(path), "-t", str(reference.threads), "-o", "json"]
    command += ["-p", "0", "-n", str(count), "-r", str(runs)]
    report = subprocess.run(command, check=True, capture_output=True).stdout
    path.unlink()
    return float(max(json.loads(report)[0]["samples_ts"]))


def rates(reference: Reference, count: int, runs: int) -> dict[str, float]:
    if not shutil.which("llama-bench") or reference.config.model_type not in ("gpt2", "llama"):
        return {}
    dtypes = [reference.stored.dtype]
    if reference.stored.dtype == torch.bfloat16:
        dtypes.append(torch.float16)  # As large, and faster on some processors.
    return {f"llama.cpp, {dtype}": rate(reference, dtype, count, runs) for dtype in dtypes}
