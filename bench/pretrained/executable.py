"""A checkpoint, built into a standalone executable."""

import subprocess
import time
from pathlib import Path

from harness.paths import BUILD, ROOT


class Executable:
    def __init__(self, folder: Path, model_type: str, threads: int, flags: list[str]) -> None:
        self.path = BUILD / "bench" / model_type
        self.threads = threads
        self.path.parent.mkdir(exist_ok=True)
        (model,) = ROOT.glob(f"models/*/{model_type}.slc")
        start = time.perf_counter()
        subprocess.run(
            [BUILD / "sluice", "build", model, "-w", folder, "-o", self.path, *flags], check=True
        )
        self.build_seconds = time.perf_counter() - start

    def run(self, prompt: str, count: int, *flags: str) -> subprocess.CompletedProcess[str]:
        command = [str(self.path), "--threads", str(self.threads), "--no-stop", "-n", str(count)]
        return subprocess.run(
            [*command, "--prompt", prompt, *flags], check=True, capture_output=True, text=True
        )

    def tokens(self, prompt: str, count: int) -> list[int]:
        return [int(word) for word in self.run(prompt, count, "--echo", "--ids").stdout.split()]

    def seconds_to_first_token(self, prompt: str) -> float:
        start = time.perf_counter()
        self.run(prompt, 1)
        return time.perf_counter() - start

    def rate(self, prompt: str, count: int) -> float:
        return float(self.run(prompt, count, "--timing").stderr.split()[-3])
