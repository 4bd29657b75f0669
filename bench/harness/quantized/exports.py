"""The encoders as ONNX files in float32, and their inputs.

The frameworks take seconds to load, so they are only imported for a file that isn't cached yet.
"""

import shutil
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

from ..checkpoints import checkpoint_folder
from . import samples
from .cache import cached

Inputs = dict[str, NDArray[Any]]

TOKENS = 128
OPSET = 17


def text(repository: str) -> Inputs:
    return {"input_ids": samples.tokens(hf_hub_download(repository, "tokenizer.json"), TOKENS)}


def text_with_masks(repository: str) -> Inputs:
    ids = text(repository)["input_ids"]
    masks = {"attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    return {"input_ids": ids, **masks}


def speech(_repository: str) -> Inputs:
    from transformers import WhisperFeatureExtractor

    features = WhisperFeatureExtractor()(samples.babble(30), sampling_rate=samples.SAMPLE_RATE)
    return {"input_features": np.ascontiguousarray(features.input_features, np.float32)}


def image(_repository: str) -> Inputs:
    return {"pixel_values": samples.photograph("chelsea")}


def calibration_images() -> list[Inputs]:
    names = "astronaut", "coffee", "rocket", "immunohistochemistry"
    return [{"pixel_values": samples.photograph(name)} for name in names]


def download(file: str, encoder: "Encoder", path: Path) -> None:
    shutil.copyfile(hf_hub_download(encoder.repository, file), path)


def export(class_name: str, part: str, encoder: "Encoder", path: Path) -> None:
    """The submodule `part` of a model of transformers, at the sizes of the encoder's inputs."""
    import torch
    import transformers

    class FirstResult(torch.nn.Module):
        def __init__(self, inner: Any) -> None:
            super().__init__()
            self.inner = inner

        def forward(self, x: Any) -> Any:
            return self.inner(x)[0]

    whole = getattr(transformers, class_name).from_pretrained(
        checkpoint_folder(encoder.repository), attn_implementation="eager", dtype=torch.float32
    )
    ((name, x),) = encoder.inputs().items()
    # ONNX Runtime's fusions are written for the graphs of the tracing exporter.
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            FirstResult(whole.get_submodule(part)).eval(),
            (torch.tensor(x),),
            str(path),
            input_names=[name],
            output_names=["output"],
            opset_version=OPSET,
            dynamo=False,
        )


@dataclass(frozen=True)
class Encoder:
    name: str
    repository: str
    make_inputs: Callable[[str], Inputs]
    write: Callable[["Encoder", Path], None]
    attention: tuple[str, int, int] | None  # For ONNX Runtime's optimiser: family, heads, width.

    def inputs(self) -> Inputs:
        def write(path: Path) -> None:
            save_file(self.make_inputs(self.repository), path)

        return load_file(cached(f"{self.name}.inputs.safetensors", write))

    def file(self) -> Path:
        return cached(f"{self.name}.onnx", partial(self.write, self))

    def published_file(self) -> Path:
        """The quantised model that its repository has."""
        write = partial(download, "onnx/model_quantized.onnx", self)
        return cached(f"{self.name}-published.onnx", write)


MINILM = Encoder(
    "minilm",
    "Xenova/all-MiniLM-L6-v2",
    text_with_masks,
    partial(download, "onnx/model.onnx"),
    ("bert", 12, 384),
)
ENCODERS = [
    MINILM,
    Encoder(
        "distilbert",
        "distilbert/distilbert-base-uncased",
        text,
        partial(export, "DistilBertModel", ""),
        ("bert", 12, 768),
    ),
    Encoder(
        "t5", "google-t5/t5-small", text, partial(export, "T5EncoderModel", ""), ("t5", 8, 512)
    ),
    Encoder(
        "whisper",
        "openai/whisper-tiny",
        speech,
        partial(export, "WhisperModel", "encoder"),
        ("bart", 6, 384),
    ),
    Encoder(
        "resnet50",
        "microsoft/resnet-50",
        image,
        partial(export, "ResNetForImageClassification", ""),
        None,
    ),
]
