"""Checks checkpoints against transformers, and times their decoding."""

import argparse
import sys

from harness import limit
from harness.checkpoints import checkpoint_folder

from . import llama_cpp
from .executable import Executable
from .reference import Reference

TEXTS = [
    "It's 2024; we'll pay $1,234.56   for\tit.\r\n\n  ",
    "Ça coûte très cher, señor Dvořák: naïve, or nai\u0308ve?",
    "今天天气很好。東京は晴れです。서울도 맑아요.",
    "Ship it 🚀🎉, family 👨\u200d👩\u200d👧, flag 🇳🇴, thumb 👍🏽",
    "def f(x):\n        return x ** ٣  # <|endoftext|><|im_start|>",
]
PROMPTS = ["The capital of France is", "def fibonacci(n):\n", "Once upon a time, in 東京,"]
RUNS = 3


def check(ours: Executable, theirs: Reference, count: int) -> bool:
    ids = {text: ours.tokens(text, 0) for text in TEXTS}
    texts = sum(ids[text] == theirs.encode(text) for text in TEXTS)
    auto = sum(ids[text] == theirs.auto_tokenizer(text).input_ids for text in TEXTS)
    prompts = sum(ours.tokens(text, count) == theirs.greedy(text, count) for text in PROMPTS)
    print(f"  same ids for {texts} of {len(TEXTS)} texts; with AutoTokenizer, for {auto}")
    print(f"  same {count} greedy tokens for {prompts} of {len(PROMPTS)} prompts")
    return texts == len(TEXTS) and prompts == len(PROMPTS)


def race(ours: Executable, theirs: Reference, count: int) -> None:
    start = min(ours.seconds_to_first_token(PROMPTS[0]) for _ in range(RUNS))
    print(f"  built in {ours.build_seconds:.1f} s, and gives its first token after {start:.2f} s")
    bandwidth = limit.bandwidth(ours.threads)
    rate = max(ours.rate(PROMPTS[0], count) for _ in range(RUNS))
    share = rate * theirs.bytes_per_token() / bandwidth
    print(f"  Sluice: {rate:.1f} tokens/s, {share:.0%} of {bandwidth / 1e9:.1f} GB/s")
    peers = theirs.rates(PROMPTS[0], count, RUNS) | llama_cpp.rates(theirs, count, RUNS)
    for name, other in peers.items():
        print(f"  {name}: {other:.1f} tokens/s, so Sluice is {rate / other:.2f}x")


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/run pretrained", description=__doc__)
    parser.add_argument("checkpoints", nargs="+", help="folders, or names on Hugging Face")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--tokens", type=int, default=64)
    parser.add_argument("--flag", action="append", default=[], help="as in --flag=-egenerate")
    parser.add_argument("--check-only", action="store_true")
    options = parser.parse_args()
    agree = True
    for name in options.checkpoints:
        print(name, flush=True)
        folder = checkpoint_folder(name)
        theirs = Reference(folder, options.threads)
        ours = Executable(folder, theirs.config.model_type, options.threads, options.flag)
        agree &= check(ours, theirs, options.tokens)
        if not options.check_only:
            race(ours, theirs, options.tokens)
    return 0 if agree else 1


if __name__ == "__main__":
    sys.exit(main())
