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


def in_their_layout(name: str, weight: Any, config: Any) -> Any:
    if config.model_type == "gpt2" and ".c_" in name and weight.ndim == 2:
        return weight.T
    if name.endswith(("q_proj.weight", "k_proj.weight")):  # Neighbouring channels turn together.
        return weight.unflatten(0, (-1, 2, config.head_dim // 2)).transpose(1, 2).flatten(0, 2)
    return weight


def convert(reference: Reference, dtype: Any, path: Path) -> None:
    config = reference.config
    architecture = gguf.MODEL_ARCH[config.model_type.upper()]
    names = gguf.get_tensor_name_map(architecture, config.num_hidden_layers)
    writer = gguf.GGUFWriter(path, config.model_type)
    describe(writer, config)
    for name, stored in reference.stored.named_parameters():
        weight = in_their_layout(name, stored.detach(), config).contiguous()
        weight = weight.to(dtype if weight.ndim == 2 else torch.float32)
        renamed = names.get_name(name, try_suffixes=(".weight", ".bias"))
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
    convert(reference, dtype, path)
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
