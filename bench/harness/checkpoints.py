"""Published checkpoints, and the weights of one layer among a model's."""

from collections.abc import Mapping
from pathlib import Path

from huggingface_hub import snapshot_download

from .workload import Array


def checkpoint_folder(name: str) -> Path:
    """Of a folder, or of a name on Hugging Face."""
    if Path(name).is_dir():
        return Path(name)
    wanted = ["*config.json", "tokenizer.json", "model*.safetensors*"]
    return Path(snapshot_download(name, allow_patterns=wanted))


def under(prefix: str, weights: Mapping[str, Array]) -> dict[str, Array]:
    return {name.removeprefix(prefix): w for name, w in weights.items() if name.startswith(prefix)}
