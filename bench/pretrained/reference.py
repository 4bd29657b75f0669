"""A checkpoint in transformers."""

import time
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, TokenizersBackend


class Stopwatch:
    """A streamer, which is given the prompt and then each new token."""

    def __init__(self) -> None:
        self.times: list[float] = []

    def put(self, _tokens: Any) -> None:
        self.times.append(time.perf_counter())

    def end(self) -> None:
        pass

    def rate(self) -> float:
        return (len(self.times) - 2) / (self.times[-1] - self.times[1])


class Reference:
    def __init__(self, folder: Path, threads: int) -> None:
        torch.set_num_threads(threads)
        self.threads = threads
        self.tokenizer: Any = TokenizersBackend(tokenizer_file=str(folder / "tokenizer.json"))
        # This one may replace the file's steps with those that its class has built in.
        self.auto_tokenizer: Any = AutoTokenizer.from_pretrained(folder)
        self.stored: Any = AutoModelForCausalLM.from_pretrained(folder, dtype="auto")
        self.widened: Any = self.stored
        if self.stored.dtype != torch.float32:
            self.widened = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
        self.config = self.stored.config

    def encode(self, text: str) -> list[int]:
        return list(self.tokenizer(text).input_ids)

    def generate(self, model: Any, prompt: str, count: int, streamer: Any = None) -> list[int]:
        model.generation_config.eos_token_id = None
        ids = torch.tensor([self.encode(prompt)])
        with torch.inference_mode():
            tokens = model.generate(
                ids,
                attention_mask=torch.ones_like(ids),
                max_new_tokens=count,
                do_sample=False,
                streamer=streamer,
            )
        return list(tokens[0].tolist())

    def greedy(self, prompt: str, count: int) -> list[int]:
        """In float32, which is what Sluice computes in however the weights are stored."""
        return self.generate(self.widened, prompt, count)

    def rate(self, model: Any, prompt: str, count: int) -> float:
        stopwatch = Stopwatch()
        self.generate(model, prompt, count, stopwatch)
        return stopwatch.rate()

    def rates(self, prompt: str, count: int, runs: int) -> dict[str, float]:
        models = {model.dtype: model for model in (self.stored, self.widened)}
        return {
            f"transformers, {dtype}": max(self.rate(model, prompt, count) for _ in range(runs))
            for dtype, model in models.items()
        }

    def bytes_per_token(self) -> int:
        """Every weight is read, except for tables that are only looked up."""
        head = self.stored.get_output_embeddings().weight
        tables = [m.weight for m in self.stored.modules() if isinstance(m, torch.nn.Embedding)]
        unread = sum(table.nbytes for table in tables if table is not head)
        return int(sum(weight.nbytes for weight in self.stored.parameters()) - unread)
