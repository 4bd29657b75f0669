#!/usr/bin/env bash
# Builds examples/web_denoiser as its README says, and runs it in Chromium on a WAV file.
# shellcheck source=tests/web/common.sh
source "$(dirname "$0")/common.sh"

cp "$root"/examples/web_denoiser/* .
awk '/^```/ { inside = !inside; next } inside' README.md | bash -e
command -v chromium >/dev/null || { echo "Skipped: there is no chromium." && exit 77; }

# Noise at -40 dB, and for a third of each second a tone at -13.5 dB.
cat >sound.slc <<'MODEL'
use std.random
const sample_rate = 16000
entry forward(key: i64) -> (sound: f32[16000, 1]) {
  n = arange(16000)
  sound = (0.01 * random.normal(key, [16000]) + 0.3 * f32(n > 10667) * sin(2 * pi * (n % 32) / 32))[:, none]
}
MODEL
sluice run sound.slc --backend interp -o sound.wav
node "$root/tests/web/page.mjs" "$PWD/sound.wav"
