"""Transcribes up to 30 seconds of English speech with an ONNX export of Whisper."""

import argparse
import json
import wave
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from transformers import WhisperProcessor

import sluice

SAMPLE_RATE = 16000
CACHES = {
    "past_key_values.*.decoder.key": "present.*.decoder.key",
    "past_key_values.*.decoder.value": "present.*.decoder.value",
}


def read_sound(path: Path) -> NDArray[np.float32]:
    with wave.open(str(path)) as file:
        if (file.getframerate(), file.getnchannels(), file.getsampwidth()) != (SAMPLE_RATE, 1, 2):
            raise SystemExit(f"{path} must have one channel of 16 bits at {SAMPLE_RATE} Hz")
        samples = np.frombuffer(file.readframes(file.getnframes()), "<i2")
    return (samples / 32768).astype(np.float32)


def encode(folder: Path, features: Any, start: int) -> dict[str, Any]:
    """The keys and values of the sound, which only the export's first decoder computes."""
    encoded = sluice.load(folder / "encoder_model.onnx")(features)
    first = sluice.load(folder / "decoder_model.onnx")
    results = first(input_ids=[[start]], encoder_hidden_states=encoded)
    return {
        info.name.replace("present", "past_key_values"): value
        for info, value in zip(first.entry.results, results, strict=True)
        if ".encoder." in info.name
    }


def transcribe(folder: Path, features: Any) -> list[int]:
    """Takes the likeliest token each time, among those that the model's settings allow."""
    settings = json.loads((folder / "generation_config.json").read_text())
    new = [
        settings["decoder_start_token_id"],
        settings["lang_to_id"]["<|en|>"],
        settings["task_to_id"]["transcribe"],
        settings["no_timestamps_token_id"],
    ]
    decoder = sluice.load(folder / "decoder_with_past_model.onnx", state=CACHES)
    capacity = settings["max_length"]
    stream = decoder.stream(
        "decoder_sequence_length", capacity=capacity, **encode(folder, features, new[0])
    )
    tokens: list[int] = []
    for _ in range(capacity - len(new)):
        logits = stream.push(input_ids=[new])[0, -1]
        logits[settings["suppress_tokens"]] = -np.inf
        if not tokens:
            logits[settings["begin_suppress_tokens"]] = -np.inf
        new = [int(logits.argmax())]
        if new[0] == settings["eos_token_id"]:
            break
        tokens += new
    return tokens


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="what `optimum-cli export onnx` wrote")
    parser.add_argument("sound", type=Path, help="a WAV file")
    given = parser.parse_args()
    processor = WhisperProcessor.from_pretrained(given.folder)
    features = processor(read_sound(given.sound), sampling_rate=SAMPLE_RATE, return_tensors="np")
    print(processor.decode(transcribe(given.folder, features.input_features)).strip())


if __name__ == "__main__":
    main()
