"""Quantised models, beside ONNX Runtime and llama.cpp."""
