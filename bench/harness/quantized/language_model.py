"""The rows of language models, against llama.cpp: speed, and perplexity."""

import hashlib
import json
import math
import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import sluice
from safetensors import safe_open

from ..checkpoints import checkpoint_folder
from ..contest import samples
from ..contest.cache import cached_number
from ..contest.setup import Setup, bandwidth, integer_peak, with_share
from ..paths import ROOT
from ..table import figure, remark
from ..workload import Array, Call
from . import qwen
from .llama import Llama, quantised_file

PROMPT, DECODED, WINDOWS = 512, 64, 6

SPEED_COLUMNS = {
    "row": "<18",
    "prompt, tokens/s": ">16",
    "llama.cpp's": ">11",
    "speed-up": ">8",
    "G multiply-adds/s": ">17",
    "decoding, tokens/s": ">18",
    "llama.cpp's ": ">12",
    "speed-up ": ">9",
    "GB/s": ">11",
    "its GB/s": ">11",
}
PERPLEXITY_COLUMNS = {
    "row": "<18",
    "float": ">7",
    "Sluice": ">17",
    "llama.cpp": ">17",
    "Sluice, MB": ">10",
    "llama.cpp, MB": ">13",
}


@dataclass(frozen=True)
class Subject:
    name: str
    model: Path
    checkpoint: Callable[[], Path]


SMOLLM2 = Subject(
    "smollm2",
    ROOT / "models/attention/llama.slc",
    cache(partial(checkpoint_folder, "HuggingFaceTB/SmolLM2-135M")),
)
QWEN = Subject("qwen3.5", ROOT / "models/recurrent/qwen3_5.slc", qwen.checkpoint)


@dataclass(frozen=True)
class Pairing:
    subject: Subject
    mode: str
    kind: str  # llama.cpp's name for its counterpart.

    def start_peer(self, threads: int, flash_attention: bool) -> closing[Llama]:
        path = quantised_file(self.subject.name, self.subject.checkpoint(), self.kind)
        return closing(Llama(path, threads, PROMPT, flash_attention))

    def load(self, setup: Setup, entry: str, threads: int = 1) -> sluice.Model:
        weights = self.subject.checkpoint()
        return setup.load(
            self.subject.model, self.mode, weights=weights, entry=entry, threads=threads
        )


def pairings(subject: Subject) -> dict[str, Pairing]:
    return {"q4": Pairing(subject, "w4a8", "Q4_0"), "q8": Pairing(subject, "w8a8", "Q8_0")}


def windows() -> list[list[int]]:
    """SmolLM2's tokens, which serve as well as any for a model with random weights."""
    tokens = samples.tokens(SMOLLM2.checkpoint() / "tokenizer.json", WINDOWS * PROMPT)
    return list(tokens.reshape(WINDOWS, PROMPT).tolist())


def bytes_per_token(pairing: Pairing, setup: Setup) -> int:
    """Of Sluice's weights, less the embeddings: a byte each, and a float32 scale for each row."""
    config = json.loads((pairing.subject.checkpoint() / "config.json").read_text())
    packed = int(
        re.findall(r"(\d+) bytes when packed", pairing.load(setup, "forward").explain())[0]
    )
    return packed - int(config["vocab_size"] * (config["hidden_size"] + 4))


def multiply_adds_per_token(subject: Subject) -> int:
    """With the layers' matrices. The head only runs on a prompt's last position."""
    with safe_open(subject.checkpoint() / "model.safetensors", "numpy") as file:
        names = [name for name in list(file.keys()) if ".layers." in name]
        shapes = [file.get_slice(name).get_shape() for name in names]
    return sum(math.prod(shape) for shape in shapes if len(shape) == 2)


def generate(model: sluice.Model, prompt: Sequence[int], count: int) -> object:
    greedy = np.array([0, 0, 1, 0, 1], np.float32)
    return model(np.array(prompt), greedy, 0, N=count, C=len(prompt) + count - 1)


def rates(count: int, ours: Call, theirs: dict[str, Call], setup: Setup) -> tuple[float, float]:
    """Tokens a second in Sluice, and in the fastest form of llama.cpp."""
    found = {name: count / least for name, least in setup.race({"Sluice": ours, **theirs}).items()}
    for name, rate in found.items() if setup.verbose else ():
        remark(f"{name}: {count} tokens at {figure(rate)} a second")
    return found["Sluice"], max(found[name] for name in theirs)


def run_speed(pairing: Pairing, threads: int, setup: Setup) -> list[str]:
    text = windows()[0]
    with ExitStack() as stack:
        plain, flash = (stack.enter_context(pairing.start_peer(threads, f)) for f in (False, True))
        peers = {"llama.cpp": plain, "llama.cpp with flash attention": flash}
        model = pairing.load(setup, "generate", threads)
        generate(model, text[:2], 2)  # This compiles it.
        reading: dict[str, Call] = {name: partial(peer.push, text) for name, peer in peers.items()}
        prompt, their_prompt = rates(PROMPT, partial(generate, model, text, 1), reading, setup)
        writing: dict[str, Call] = {
            name: partial(peer.decode, text[:DECODED]) for name, peer in peers.items()
        }
        ours = partial(generate, model, text[:1], DECODED)
        decoding, their_decoding = rates(DECODED, ours, writing, setup)
    return [
        *map(figure, (prompt, their_prompt, prompt / their_prompt)),
        with_share(prompt * multiply_adds_per_token(pairing.subject), integer_peak(threads)),
        *map(figure, (decoding, their_decoding, decoding / their_decoding)),
        with_share(decoding * bytes_per_token(pairing, setup), bandwidth(threads)),
        with_share(their_decoding * plain.weight_bytes, bandwidth(threads)),
    ]


def perplexity(logits_of: Callable[[list[int]], Array]) -> float:
    """Each window starts from an empty cache, and all its tokens but the first are predicted."""
    losses = []
    for window in windows():
        logits = logits_of(window)[:-1]
        shifted = logits - logits.max(axis=1, keepdims=True)
        totals = np.exp(shifted).sum(axis=1, dtype=np.float64)
        losses.append(np.log(totals) - shifted[np.arange(PROMPT - 1), window[1:]])
    return math.exp(np.mean(losses))


def float_perplexity() -> float:
    import torch
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained(SMOLLM2.checkpoint(), dtype=torch.float32)
    with torch.inference_mode():
        return perplexity(lambda window: model(torch.tensor([window])).logits[0].numpy())


def run_perplexity(pairing: Pairing, threads: int, setup: Setup) -> list[str]:
    # The text changes with Python's version.
    text = hashlib.sha256(repr(windows()).encode()).hexdigest()[:8]
    exact = cached_number(f"{SMOLLM2.name}.float.{text}.perplexity", float_perplexity)
    with pairing.start_peer(threads, flash_attention=True) as peer:
        name = f"{SMOLLM2.name}.{pairing.kind}.{text}.perplexity"
        theirs = cached_number(name, partial(perplexity, peer.logits))
    model = pairing.load(setup, "forward", threads)
    ours = perplexity(lambda window: np.asarray(model(np.array([window])))[0])
    return [
        f"{exact:.3f}",
        *(f"{value:.3f} ({value / exact - 1:+.2%})" for value in (ours, theirs)),
        *(figure(size / 1e6) for size in (bytes_per_token(pairing, setup), peer.weight_bytes)),
    ]
