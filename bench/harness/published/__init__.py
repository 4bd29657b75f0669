"""Published models in float32, beside ONNX Runtime."""
