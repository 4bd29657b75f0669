"""Realistic inputs, since the error of quantisation depends on the activations' outliers."""

from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from ..workload import Array

# These sections of Python's language reference are mostly prose.
SECTIONS = ["objects", "execmodel", "exceptions", "truth", "types"]
IMAGE_SIZE = 224
IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
SAMPLE_RATE = 16000
# "The birch canoe slid on the smooth planks. Glue the sheet to the dark blue background."
PHONEMES = (
    "ðə bˈɜːtʃ kənˈuː slˈɪd ɔnðə smˈuːð plˈæŋks. "  # noqa: RUF001
    "ɡlˈuː ðə ʃˈiːt tə ðə dˈɑːɹk blˈuː bˈækɡɹaʊnd."  # noqa: RUF001
)


def english() -> str:
    """A paragraph is a line, and headings are left out."""
    paragraphs = (each for name in SECTIONS for each in topics[name].split("\n\n"))
    lines = (" ".join(each.split()) for each in paragraphs)
    return "\n".join(line for line in lines if line.endswith((".", ":")))


def tokens(tokenizer_file: str | Path, count: int) -> NDArray[np.int64]:
    """A batch of one text, with the special tokens that the model expects around it."""
    tokenizer = Tokenizer.from_file(str(tokenizer_file))
    tokenizer.no_padding()
    tokenizer.enable_truncation(count)
    return np.array(tokenizer.encode(english()).ids, np.int64).reshape(1, count)


def photograph(name: str) -> Array:
    """One of scikit-image's, as a batch of one for a model that was trained on ImageNet."""
    import skimage

    pixels: Any = getattr(skimage.data, name)()
    side = min(pixels.shape[:2])
    top, left = ((size - side) // 2 for size in pixels.shape[:2])
    square = pixels[top : top + side, left : left + side]
    small = skimage.transform.resize(square, (IMAGE_SIZE, IMAGE_SIZE))
    normalised = (small - IMAGENET_MEAN) / IMAGENET_DEVIATION
    return np.ascontiguousarray(normalised.transpose(2, 0, 1)[None], np.float32)


def babble(seconds: int) -> Array:
    """Four syllables a second: the harmonics of a gliding pitch under three moving formants."""
    random = np.random.default_rng(0)
    time = np.arange(seconds * SAMPLE_RATE) / SAMPLE_RATE

    def wander(low: float, high: float) -> Any:
        knots = np.arange(0, seconds + 1, 0.25)
        return np.interp(time, knots, random.uniform(low, high, knots.size))

    pitch = wander(100, 180)
    formants = [wander(300, 800), wander(900, 2200), wander(2400, 3200)]
    phase = 2 * np.pi * np.cumsum(pitch) / SAMPLE_RATE
    voice = np.zeros_like(time)
    for harmonic in range(1, 40):
        gain = sum(1 / (1 + ((harmonic * pitch - formant) / 90) ** 2) for formant in formants)
        voice += gain / harmonic * np.sin(harmonic * phase)
    loudness = np.maximum(wander(-0.3, 1), 0) * np.sin(4 * np.pi * time) ** 2
    return (0.3 * loudness * voice + random.normal(0, 1e-3, time.size)).astype(np.float32)
