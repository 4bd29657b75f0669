"""ONNX Runtime's usual ways to make a model int8."""

import logging
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from ..contest.cache import cached
from ..contest.exports import Export, calibration_images
from ..contest.sessions import Inputs

# Convolutions stay float in a transformer, since ConvInteger is slower.
TRANSFORMER_OPERATORS = ["MatMul", "Attention", "Gather", "EmbedLayerNormalization"]
# As its manual advises for AVX2, whose sums saturate with weights of 8 bits. It costs no time.
WEIGHTS = {"per_channel": True, "reduce_range": True}


def preprocess(encoder: Export, path: Path) -> None:
    from onnxruntime.quantization import quant_pre_process

    quant_pre_process(encoder.file(), path, skip_symbolic_shape=True)


def fuse(encoder: Export, path: Path) -> None:
    from onnxruntime.transformers.optimizer import optimize_model

    assert encoder.attention
    optimize_model(str(encoder.file()), *encoder.attention).save_model_to_file(str(path))


def dynamic(encoder: Export, source: Path, path: Path) -> None:
    import onnx
    from onnxruntime.quantization import QuantType, quantize_dynamic

    quantize_dynamic(
        source,
        path,
        op_types_to_quantize=TRANSFORMER_OPERATORS if encoder.attention else None,
        weight_type=QuantType.QInt8 if encoder.attention else QuantType.QUInt8,
        extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
        **(WEIGHTS if encoder.attention else {}),
    )


def static(_encoder: Export, source: Path, path: Path) -> None:
    from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

    images = iter(calibration_images())

    class Reader(CalibrationDataReader):
        def get_next(self) -> Inputs | None:
            return next(images, None)

    # Unsigned activations are the fast ones on x86.
    quantize_static(source, path, Reader(), activation_type=QuantType.QUInt8, **WEIGHTS)


Prepare = Callable[[Export, Path], None]
Quantise = Callable[[Export, Path, Path], None]


def write_form(encoder: Export, prepare: Prepare, quantise: Quantise, path: Path) -> None:
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        prepared = Path(folder) / "prepared.onnx"
        prepare(encoder, prepared)
        quantise(encoder, prepared, path)


def int8_forms(encoder: Export) -> dict[str, Path]:
    forms: dict[str, tuple[Prepare, Quantise]] = {"dynamic": (preprocess, dynamic)}
    forms |= {"fused": (fuse, dynamic)} if encoder.attention else {"static": (preprocess, static)}
    return {
        name: cached(f"{encoder.name}.ort-{name}.onnx", partial(write_form, encoder, *steps))
        for name, steps in forms.items()
    }
