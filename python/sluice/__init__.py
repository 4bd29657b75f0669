"""Sluice compiles sequence models into fast code that runs whole, streams and has gradients.

`load` takes a .slc or an .onnx file, and `compile` a PyTorch module.
"""

import importlib
from typing import TYPE_CHECKING, Any

from sluice import _native
from sluice._descriptions import DimensionInfo, EntryInfo, TensorInfo
from sluice._errors import Error, InputError, InternalError, UsageError, WeightsWarning
from sluice._model import Model, load, loads
from sluice._stream import Stream

__version__ = _native.version

# `compile` is left out, so that `from sluice import *` neither needs PyTorch nor hides the builtin.
__all__ = [
    "DimensionInfo",
    "EntryInfo",
    "Error",
    "InputError",
    "InternalError",
    "Model",
    "Stream",
    "TensorInfo",
    "UsageError",
    "WeightsWarning",
    "load",
    "loads",
]


def _import_capture() -> Any:
    try:
        return importlib.import_module("sluice.torch")
    except ModuleNotFoundError as error:
        missing = (error.name or "").partition(".")[0]
        if missing not in ("torch", "onnx", "onnx_ir", "onnxscript"):
            raise
        message = f"sluice.compile needs {missing}: install Sluice with its extra, as sluice[torch]"
        raise ImportError(message, name=missing) from error


if TYPE_CHECKING:
    from sluice.torch import compile as compile
else:

    def __getattr__(name: str) -> Any:
        if name == "compile":
            return _import_capture().compile
        raise AttributeError(f"module 'sluice' has no attribute {name!r}")
