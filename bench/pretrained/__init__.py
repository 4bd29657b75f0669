"""Published language models in Sluice, beside transformers and llama.cpp."""
