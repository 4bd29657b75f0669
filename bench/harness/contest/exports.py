"""Published models as ONNX files in float32, and their inputs.

The frameworks take seconds to load, so they are only imported for a file that isn't cached yet.
"""

import json
import shutil
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file, save_file

from ..checkpoints import checkpoint_folder
from . import samples
from .cache import cached
from .sessions import Inputs, session, start

TOKENS = 128
DECODED_TOKENS = 64
WAVEFORM_SECONDS = 5
OPSET = 17
PIPER_VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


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


def speech_and_text(repository: str) -> Inputs:
    """The encoder's result for its own inputs, and a text to score against it."""
    ids = samples.tokens(hf_hub_download(repository, "tokenizer.json"), DECODED_TOKENS)
    (encoded,) = start(WHISPER.file(), WHISPER.inputs(), 1)()
    return {"input_ids": ids, "encoder_hidden_states": encoded}


def waveform(_repository: str) -> Inputs:
    sound = samples.babble(WAVEFORM_SECONDS)
    return {"input_values": ((sound - sound.mean()) / sound.std())[None]}


def phonemes(repository: str) -> Inputs:
    """Piper puts a blank after each phoneme. Its first and last scales are those of its noise."""
    config = Path(hf_hub_download(repository, f"{PIPER_VOICE}.json"))
    table = json.loads(config.read_text(encoding="utf-8"))["phoneme_id_map"]
    symbols = "^_" + "_".join(samples.PHONEMES) + "_$"
    ids = [number for symbol in symbols for number in table[symbol]]
    return {
        "input": np.array([ids], np.int64),
        "input_lengths": np.array([len(ids)], np.int64),
        "scales": np.array([0, 1, 0], np.float32),
    }


def styled_phonemes(repository: str) -> Inputs:
    """Kokoro's style vector is drawn at random, at the scale of its voices."""
    vocabulary = Path(hf_hub_download(repository, "tokenizer.json")).read_text(encoding="utf-8")
    table = json.loads(vocabulary)["model"]["vocab"]
    ids = [0, *(table[symbol] for symbol in samples.PHONEMES.split(". ")[0]), 0]
    style = np.random.default_rng(0).normal(0, 0.1, (1, 256)).astype(np.float32)
    return {"input_ids": np.array([ids], np.int64), "style": style, "speed": np.ones(1, np.float32)}


def image(_repository: str) -> Inputs:
    return {"pixel_values": samples.photograph("chelsea")}


def calibration_images() -> list[Inputs]:
    names = "astronaut", "coffee", "rocket", "immunohistochemistry"
    return [{"pixel_values": samples.photograph(name)} for name in names]


def download(file: str, model: "Export", path: Path) -> None:
    shutil.copyfile(hf_hub_download(model.repository, file), path)


def fix_source_phase(model: "Export", path: Path) -> None:
    """Kokoro takes the phase of its source's spectrum, which is rounding noise in the empty bins:
    ONNX Runtime's own levels of optimisation disagree by a third. This makes that a constant."""
    import onnx

    whole = onnx.load(hf_hub_download(model.repository, "onnx/model.onnx"))
    graph = whole.graph
    (node,) = [node for node in graph.node if node.op_type == "STFT"]
    graph.output.append(onnx.ValueInfoProto(name=node.output[0]))
    (spectrum,) = session(whole.SerializeToString(), 1).run(node.output, model.inputs())
    graph.output.pop()
    graph.initializer.append(onnx.numpy_helper.from_array(spectrum, node.output[0]))
    graph.node.remove(node)
    onnx.save(whole, path)


def export(class_name: str, part: str, model: "Export", path: Path) -> None:
    """The submodule `part` of a model of transformers, at the sizes of the model's inputs."""
    import torch
    import transformers

    inputs = model.inputs()

    class FirstResult(torch.nn.Module):
        def __init__(self, whole: Any) -> None:
            super().__init__()
            self.inner = whole.get_submodule(part)
            # Only a speech model has this head, and only its decoder is given to it.
            self.head = getattr(whole, "proj_out", None)

        def forward(self, *arguments: Any) -> Any:
            named = dict(zip(inputs, arguments, strict=True))
            if self.head and "encoder_hidden_states" in named:
                # Without a mask it looks for packed sequences, which can't be exported.
                mask = torch.ones_like(named["input_ids"])
                return self.head(self.inner(**named, attention_mask=mask, use_cache=False)[0])
            return self.inner(**named)[0]

    whole = getattr(transformers, class_name).from_pretrained(
        checkpoint_folder(model.repository), attn_implementation="eager", dtype=torch.float32
    )
    # ONNX Runtime's fusions are written for the graphs of the tracing exporter.
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            FirstResult(whole).eval(),
            tuple(map(torch.tensor, inputs.values())),
            str(path),
            input_names=list(inputs),
            output_names=["output"],
            opset_version=OPSET,
            dynamo=False,
        )


@dataclass(frozen=True)
class Export:
    name: str
    repository: str
    make_inputs: Callable[[str], Inputs]
    write: Callable[["Export", Path], None]
    # For ONNX Runtime's transformer optimiser: the family, the heads and the width.
    attention: tuple[str, int, int] | None = None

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


MINILM = Export(
    "minilm",
    "Xenova/all-MiniLM-L6-v2",
    text_with_masks,
    partial(download, "onnx/model.onnx"),
    ("bert", 12, 384),
)
WHISPER = Export(
    "whisper",
    "openai/whisper-tiny",
    speech,
    partial(export, "WhisperModel", "encoder"),
    ("bart", 6, 384),
)
ENCODERS = [
    MINILM,
    Export(
        "distilbert",
        "distilbert/distilbert-base-uncased",
        text,
        partial(export, "DistilBertModel", ""),
        ("bert", 12, 768),
    ),
    Export("t5", "google-t5/t5-small", text, partial(export, "T5EncoderModel", ""), ("t5", 8, 512)),
    WHISPER,
    Export(
        "resnet50",
        "microsoft/resnet-50",
        image,
        partial(export, "ResNetForImageClassification", ""),
    ),
]
SPEECH_MODELS = [
    Export(
        "whisper-decoder",
        "openai/whisper-tiny",
        speech_and_text,
        partial(export, "WhisperForConditionalGeneration", "model.decoder"),
    ),
    Export(
        "wav2vec2", "facebook/wav2vec2-base-960h", waveform, partial(export, "Wav2Vec2ForCTC", "")
    ),
    Export("piper", "rhasspy/piper-voices", phonemes, partial(download, PIPER_VOICE)),
    Export("kokoro", "onnx-community/Kokoro-82M-v1.0-ONNX", styled_phonemes, fix_source_phase),
]
