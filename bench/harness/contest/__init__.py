"""What bench/published and bench/quantized share: models, their inputs, and timing in turns."""
