"""Compiles PyTorch modules. docs/pytorch.md is the manual.

A call goes through these files in turn:

    calls, state     make it a function from tensors to tensors
    capture          decides which dimensions are symbolic, looped or fixed
    survey, cache    run it eagerly, and look for its translation
    translate        exports it, takes it through ONNX to Sluice's language, and unifies the lengths
    variant, guards  run the program on the calls that it holds for
"""

from .dynamo import backend
from .lines import CaptureError
from .module import Compiled, compile
from .stream import Stream

__all__ = ["CaptureError", "Compiled", "Stream", "backend", "compile"]
