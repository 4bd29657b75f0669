"""Compares Sluice with ONNX Runtime on Silero VAD: silero.py FOLDER SPEECH.wav

FOLDER holds the package's .onnx files, and the sound is one channel of 16 bits at 16 kHz. This
prints each file's largest difference in probability, then the time of one chunk on one thread:
ONNX Runtime's fastest single call from Python, and Sluice's fastest average over the sound.
"""

import json
import subprocess
import sys
import tempfile
import time
import wave
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray

Floats = NDArray[np.float32]

SLUICE = str(Path(__file__).resolve().parent.parent / "build" / "sluice")
RATE, CHUNK, CONTEXT, WIDTH = 16000, 512, 64, 128
STEP_FLAGS = ["--state", "state=stateN", "-D", f"sr={RATE}", "--stream", "T"]
TIMED_MODEL, ROUNDS = "silero_vad_16k_op15.onnx", 5


def read_chunks(path: str) -> Floats:
    with wave.open(path) as sound:
        samples = np.frombuffer(sound.readframes(sound.getnframes()), "<i2") / 32768
    padded = np.concatenate([np.zeros(CONTEXT), samples]).astype(np.float32)
    return np.lib.stride_tricks.sliding_window_view(padded, CONTEXT + CHUNK)[::CHUNK].copy()


def open_session(model: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options)


def run_steps(session: onnxruntime.InferenceSession, chunks: Floats) -> tuple[Floats, list[float]]:
    """The probabilities, and the seconds that each call took."""
    state, rate = np.zeros((2, 1, WIDTH), np.float32), np.array(RATE)
    outputs, seconds = [], []
    for chunk in chunks:
        inputs = {"input": chunk[None], "state": state, "sr": rate}
        start = time.perf_counter()
        output, state = session.run(None, inputs)
        seconds.append(time.perf_counter() - start)
        outputs.append(output)
    return np.array(outputs), seconds


def difference(model: Path, chunks: Floats) -> float:
    session = open_session(model)
    if any(argument.name == "state" for argument in session.get_inputs()):
        inputs, flags = {"input": chunks[:, None]}, STEP_FLAGS
        wanted = run_steps(session, chunks)[0]
    else:
        zeros = np.zeros((1, 1, WIDTH), np.float32)
        inputs, flags = {"input": chunks, "h": zeros, "c": zeros}, []
        wanted = session.run(None, inputs)[0]
    with tempfile.TemporaryDirectory() as folder:
        command = [SLUICE, "run", str(model), *flags, "-o", f"{folder}/out.npz"]
        for name, tensor in inputs.items():
            np.save(f"{folder}/{name}.npy", tensor)
            command += ["-i", f"{name}={folder}/{name}.npy"]
        subprocess.run(command, check=True)
        with np.load(f"{folder}/out.npz") as results:
            return float(np.abs(results[session.get_outputs()[0].name] - wanted).max())


def compare_speed(model: Path, chunks: Floats) -> None:
    sizes = ["-D", "batch=1", "-D", f"sequence={CONTEXT + CHUNK}", "--dim", f"T={len(chunks)}"]
    command = [SLUICE, "bench", str(model), *STEP_FLAGS, *sizes, "--backend", "c", "--threads", "1"]
    report = subprocess.run([*command, "--json"], check=True, capture_output=True).stdout
    own = json.loads(report)["min_seconds"]
    session = open_session(model)
    peer = min(min(run_steps(session, chunks)[1]) for _ in range(ROUNDS))
    print(
        f"a chunk: ONNX Runtime {peer * 1e6:.1f} µs, Sluice {own * 1e6:.1f} µs, {peer / own:.2f}x"
    )


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    folder, chunks = Path(sys.argv[1]), read_chunks(sys.argv[2])
    for model in sorted(folder.glob("*.onnx")):
        print(f"{model.name}: off by at most {difference(model, chunks):.1e}")
    compare_speed(folder / TIMED_MODEL, chunks)


if __name__ == "__main__":
    main()
