"""Trains the quickstart's byte-level minGRU language model with PyTorch.

    python train.py input.txt -o weights.safetensors

The text is "tiny Shakespeare": data/tinyshakespeare/input.txt in
https://github.com/karpathy/char-rnn. The first 90% trains the model, and the loss is reported on
the rest. The network and its parameter names are those of models/recurrent/min_lm.slc.
Needs the packages torch, numpy and safetensors.
"""

import argparse
import math
import time
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional

# These must agree with model.slc.
VOCAB_SIZE = 256
DIM = 96
INNER_SIZE = 128
DEPTH = 3
KERNEL_SIZE = 4
FF_SIZE = 160

BATCH_SIZE = 16
CONTEXT = 128
PEAK_RATE = 5e-3
WARMUP_STEPS = 50


class Norm(nn.Module):
    """Scales each position to length sqrt(DIM). The gain is stored minus one."""

    def __init__(self) -> None:
        super().__init__()
        self.gamma = nn.Parameter(torch.zeros(DIM))

    def forward(self, x: Tensor) -> Tensor:
        return functional.normalize(x, dim=-1) * (math.sqrt(DIM) * (1 + self.gamma))


class CausalConvolution(nn.Module):
    """A convolution of each channel over its past, then a mix of the channels."""

    def __init__(self) -> None:
        super().__init__()
        self.net = nn.Sequential(
            nn.Conv1d(DIM, DIM, KERNEL_SIZE, groups=DIM), nn.Conv1d(DIM, DIM, 1)
        )

    def forward(self, x: Tensor) -> Tensor:
        padded = functional.pad(x.transpose(1, 2), (KERNEL_SIZE - 1, 0))
        mixed: Tensor = self.net(padded)
        return mixed.transpose(1, 2)


class MinGRU(nn.Module):
    """A GRU whose gate and candidate see only the input."""

    def __init__(self) -> None:
        super().__init__()
        self.to_hidden_and_gate = nn.Linear(DIM, 2 * INNER_SIZE)
        self.to_out = nn.Linear(INNER_SIZE, DIM)

    def forward(self, x: Tensor) -> Tensor:
        hidden, gate = self.to_hidden_and_gate(x).chunk(2, dim=-1)
        candidates = torch.where(hidden >= 0, hidden + 0.5, hidden.sigmoid())
        states = [x.new_zeros(len(x), INNER_SIZE)]
        for candidate, weight in zip(candidates.unbind(1), gate.sigmoid().unbind(1), strict=True):
            states.append(torch.lerp(states[-1], candidate, weight))
        output: Tensor = self.to_out(torch.stack(states[1:], dim=1))
        return output


class GatedGelu(nn.Module):
    """The first half of the channels, gated by the second."""

    def __init__(self) -> None:
        super().__init__()
        self.mult_bias = nn.Parameter(torch.ones(FF_SIZE))

    def forward(self, x: Tensor) -> Tensor:
        value, gate = x.chunk(2, dim=-1)
        return value * functional.gelu(gate) * self.mult_bias


class Layer(nn.Sequential):
    """Three residual steps: convolution, recurrence and MLP."""

    def __init__(self) -> None:
        mlp = nn.Sequential(nn.Linear(DIM, 2 * FF_SIZE), GatedGelu(), nn.Linear(FF_SIZE, DIM))
        super().__init__(CausalConvolution(), Norm(), MinGRU(), Norm(), mlp)

    def forward(self, x: Tensor) -> Tensor:
        convolution, recurrence_norm, recurrence, mlp_norm, mlp = self
        x = x + convolution(x)
        x = x + recurrence(recurrence_norm(x))
        x = x + mlp(mlp_norm(x))
        return x


class LanguageModel(nn.Module):
    """Maps bytes [batch, time] to the logits of each one's successor."""

    def __init__(self) -> None:
        super().__init__()
        self.token_emb = nn.Embedding(VOCAB_SIZE, DIM)
        self.layers = nn.Sequential(*(Layer() for _ in range(DEPTH)))
        self.norm = Norm()
        self.to_out = nn.Linear(DIM, VOCAB_SIZE, bias=False)

    def forward(self, tokens: Tensor) -> Tensor:
        logits: Tensor = self.to_out(self.norm(self.layers(self.token_emb(tokens))))
        return logits


def loss(model: LanguageModel, rows: Tensor) -> Tensor:
    """Returns the nats per byte spent on each row after its first byte."""
    return functional.cross_entropy(model(rows[:, :-1]).flatten(0, 1), rows[:, 1:].flatten())


def train(model: LanguageModel, text: Tensor, seconds: float) -> None:
    """Trains on random windows of the text, lowering the rate to zero as the time runs out."""
    optimizer = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.99), weight_decay=0.1)
    windows = text.unfold(0, CONTEXT + 1, 1)
    start = time.monotonic()
    step = 0
    while (remaining := 1 - (time.monotonic() - start) / seconds) > 0:
        step += 1
        for group in optimizer.param_groups:
            group["lr"] = PEAK_RATE * min(step / WARMUP_STEPS, remaining)
        optimizer.zero_grad()
        batch_loss = loss(model, windows[torch.randint(len(windows), (BATCH_SIZE,))])
        torch.autograd.backward(batch_loss)
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        if step % 100 == 0:
            print(f"step {step}: training loss {batch_loss.item():.3f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("text", type=Path, help="the text to learn")
    parser.add_argument("-o", "--weights", type=Path, required=True, help="the file to write")
    parser.add_argument("--minutes", type=float, default=7, help="how long to train")
    parser.add_argument("--threads", type=int, default=1, help="how many threads to use")
    parser.add_argument("--score-only", action="store_true", help="score the existing weights")
    arguments = parser.parse_args()

    torch.manual_seed(0)
    torch.set_num_threads(arguments.threads)
    torch.set_flush_denormal(True)
    text = torch.tensor(list(arguments.text.read_bytes()))
    split = len(text) * 9 // 10
    model = LanguageModel()
    if not arguments.score_only:
        train(model, text[:split], 60 * arguments.minutes)
        rounded = {name: value.half() for name, value in model.state_dict().items()}
        save_file(rounded, arguments.weights)

    # Score the weights as they were stored, on the held-out text as one sequence.
    model.load_state_dict(load_file(arguments.weights))
    with torch.no_grad():
        nats = loss(model, text[None, split:]).item()
    print(f"test loss: {nats:.5f} nats ({nats / math.log(2):.5f} bits) per character")


if __name__ == "__main__":
    main()
