"""llama.cpp, through the C interface that llama-cpp-python exposes."""

import ctypes
import platform
import re
import tempfile
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from ..contest.cache import cached
from ..contest.setup import Failure
from ..workload import Array

# The names of x86's vector extensions in /proc/cpuinfo, and in llama.cpp's account of its build.
EXTENSIONS = {"avx2": "AVX2", "avx512f": "AVX512"}


def check_vectors(build: str) -> None:
    """A build for any x86 processor is several times slower, and would flatter Sluice."""
    flags = Path("/proc/cpuinfo").read_text().split() if platform.machine() == "x86_64" else []
    for flag, name in EXTENSIONS.items():
        if flag in flags and not re.search(rf"\b{name} = 1", build):
            raise Failure(f"this llama.cpp was built without {name}, which the processor has")


@cache
def library() -> Any:
    try:
        import llama_cpp
    except ImportError:
        raise Failure("this row needs llama.cpp: pip install llama-cpp-python") from None
    llama_cpp._logger.set_verbose(False)
    llama_cpp.llama_backend_init()
    check_vectors(llama_cpp.llama_print_system_info().decode())
    return llama_cpp


def write_file(checkpoint: Path, kind: str, path: Path) -> None:
    """With the defaults of llama-quantize."""
    import torch
    from transformers import AutoModelForCausalLM

    from pretrained.llama_cpp import convert

    api = library()
    settings = api.llama_model_quantize_default_params()
    settings.ftype = getattr(api, f"LLAMA_FTYPE_MOSTLY_{kind}")
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "float.gguf"
        convert(
            AutoModelForCausalLM.from_pretrained(checkpoint, dtype="auto"), torch.float32, source
        )
        if api.llama_model_quantize(bytes(source), bytes(path), ctypes.byref(settings)):
            raise Failure(f"llama.cpp couldn't quantise to {kind}")


def quantised_file(name: str, checkpoint: Path, kind: str) -> Path:
    return cached(f"{name}.{kind}.gguf", partial(write_file, checkpoint, kind))


class Llama:
    """A model and its context, with room for `capacity` positions."""

    def __init__(self, path: Path, threads: int, capacity: int, flash_attention: bool) -> None:
        self.api = api = library()
        self.model = api.llama_model_load_from_file(bytes(path), api.llama_model_default_params())
        if not self.model:
            raise Failure(f"llama.cpp couldn't load {path}")
        settings = api.llama_context_default_params()
        settings.n_ctx = settings.n_batch = settings.n_ubatch = capacity
        settings.n_threads = settings.n_threads_batch = threads
        settings.flash_attn_type = int(flash_attention)
        self.context = api.llama_init_from_model(self.model, settings)
        self.batch = api.llama_batch_init(capacity, 0, 1)
        self.weight_bytes: int = api.llama_model_size(self.model)

    def close(self) -> None:
        self.api.llama_batch_free(self.batch)
        self.api.llama_free(self.context)
        self.api.llama_model_free(self.model)

    def push(self, tokens: Sequence[int], start: int = 0, all_logits: bool = False) -> None:
        """The tokens take the positions from `start`, and a start of 0 empties the cache."""
        if start == 0:
            self.api.llama_memory_clear(self.api.llama_get_memory(self.context), False)
        batch = self.batch
        batch.n_tokens = len(tokens)
        for i, token in enumerate(tokens):
            batch.token[i], batch.pos[i] = token, start + i
            batch.n_seq_id[i], batch.seq_id[i][0] = 1, 0
            batch.logits[i] = all_logits or i == len(tokens) - 1
        if status := self.api.llama_decode(self.context, batch):
            raise Failure(f"llama_decode gave {status}")
        self.api.llama_synchronize(self.context)

    def decode(self, tokens: Sequence[int]) -> None:
        for position, token in enumerate(tokens):
            self.push([token], position)

    def logits(self, tokens: Sequence[int]) -> Array:
        self.push(tokens, all_logits=True)
        words = self.api.llama_vocab_n_tokens(self.api.llama_model_get_vocab(self.model))
        logits = self.api.llama_get_logits(self.context)
        return np.array(np.ctypeslib.as_array(logits, (len(tokens), words)), np.float32)
