"""The rows of SmolLM2-135M, against llama.cpp: speed, and perplexity."""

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

from ..checkpoints import checkpoint_folder
from ..contest import samples
from ..contest.cache import cached_number
from ..contest.setup import Setup, bandwidth, integer_peak, with_share
from ..paths import ROOT
from ..table import figure, remark
from ..workload import Array, Call
from .llama import Llama, quantised_file

NAME, REPOSITORY = "smollm2", "HuggingFaceTB/SmolLM2-135M"
MODEL = ROOT / "models/attention/llama.slc"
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
class Pairing:
    mode: str
    kind: str  # llama.cpp's name for its counterpart.

    def start_peer(self, threads: int, flash_attention: bool) -> closing[Llama]:
        path = quantised_file(NAME, checkpoint(), self.kind)
        return closing(Llama(path, threads, PROMPT, flash_attention))


PAIRINGS = {"q4": Pairing("w4a8", "Q4_0"), "q8": Pairing("w8a8", "Q8_0")}


@cache
def checkpoint() -> Path:
    return checkpoint_folder(REPOSITORY)


def windows() -> list[list[int]]:
    tokens = samples.tokens(checkpoint() / "tokenizer.json", WINDOWS * PROMPT)
    return list(tokens.reshape(WINDOWS, PROMPT).tolist())


def bytes_per_token(pairing: Pairing, setup: Setup) -> int:
    """Of Sluice's weights, less the embeddings: a byte each, and a float32 scale for each row."""
    config = json.loads((checkpoint() / "config.json").read_text())
    model = setup.load(MODEL, pairing.mode, weights=checkpoint(), entry="forward")
    packed = int(re.findall(r"(\d+) bytes when packed", model.explain())[0])
    return packed - int(config["vocab_size"] * (config["hidden_size"] + 4))


def multiply_adds_per_token() -> int:
    """With the layers' weights. The head only runs on a prompt's last position."""
    config = json.loads((checkpoint() / "config.json").read_text())
    width = config["hidden_size"]
    keys = width // config["num_attention_heads"] * config["num_key_value_heads"]
    layer = width * (2 * width + 2 * keys + 3 * config["intermediate_size"])
    return int(config["num_hidden_layers"] * layer)


def generate(model: sluice.Model, prompt: Sequence[int], count: int) -> object:
    return model(np.array(prompt), 0.0, 0, 0, N=count, C=len(prompt) + count - 1)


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
        model = setup.load(
            MODEL, pairing.mode, weights=checkpoint(), entry="generate", threads=threads
        )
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
        with_share(prompt * multiply_adds_per_token(), integer_peak(threads)),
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

    model = AutoModelForCausalLM.from_pretrained(checkpoint(), dtype=torch.float32)
    with torch.inference_mode():
        return perplexity(lambda window: model(torch.tensor([window])).logits[0].numpy())


def run_perplexity(pairing: Pairing, threads: int, setup: Setup) -> list[str]:
    # The text changes with Python's version.
    text = hashlib.sha256(repr(windows()).encode()).hexdigest()[:8]
    exact = cached_number(f"{NAME}.float.{text}.perplexity", float_perplexity)
    with pairing.start_peer(threads, flash_attention=True) as peer:
        name = f"{NAME}.{pairing.kind}.{text}.perplexity"
        theirs = cached_number(name, partial(perplexity, peer.logits))
    model = setup.load(MODEL, pairing.mode, weights=checkpoint(), entry="forward", threads=threads)
    ours = perplexity(lambda window: np.asarray(model(np.array([window])))[0])
    return [
        f"{exact:.3f}",
        *(f"{value:.3f} ({value / exact - 1:+.2%})" for value in (ours, theirs)),
        *(figure(size / 1e6) for size in (bytes_per_token(pairing, setup), peer.weight_bytes)),
    ]
