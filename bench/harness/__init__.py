"""Times Sluice beside PyTorch, torch.compile, JAX and ONNX Runtime. Start it with bench/run."""
