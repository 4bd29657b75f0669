"""Sluice compiles sequence models into fast code that runs whole, streams and has gradients.

`load` takes a .slc or an .onnx file, and `compile` a PyTorch module.
"""

import importlib.util
from typing import TYPE_CHECKING, Any

from sluice import _native
from sluice._bfloat16 import BFloat16Array
from sluice._descriptions import DimensionInfo, EntryInfo, TensorInfo
from sluice._errors import Error, InputError, InternalError, UsageError, WeightsWarning
from sluice._model import Model, load, loads
from sluice._stream import Stream

__version__ = _native.version

# `compile` is left out, so that `from sluice import *` neither needs PyTorch nor hides the builtin.
__all__ = [
    "BFloat16Array",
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
    for name in "torch", "onnxscript":
        if not importlib.util.find_spec(name):
            message = f"sluice.compile needs {name}, which comes with the extra sluice[torch]"
            raise ImportError(message, name=name)
    return importlib.import_module("sluice.torch")


if TYPE_CHECKING:
    from sluice.torch import compile as compile
else:

    def __getattr__(name: str) -> Any:
        if name == "compile":
            return _import_capture().compile
        raise AttributeError(f"module 'sluice' has no attribute {name!r}")
