#!/usr/bin/env bash
# Runs the commands of the example's README, and then its plug-in as other hosts would.
# shellcheck source=tests/generated/common.sh
source "$(dirname "$0")/../generated/common.sh"
needs lv2apply

# convert FROM TO: the same samples in another format.
convert() {
  printf '%s\n' 'const sample_rate = 48000' 'dim T' 'entry forward(x: f32[T, 1]) -> (y) { y = x }' |
    sluice run - --backend interp -i "$1" -o "$2" "${@:3}"
}

cp -R "$root"/examples/amplifier/* .
table 3000 1 >guitar.csv
convert guitar.csv guitar.wav
awk '/^```/ { inside = !inside; next } inside' README.md >commands.sh
quietly bash -e commands.sh
prints '' cat "$scratch/stderr"

sluice run amp.slc -w weights=amp.csv --backend interp -i guitar.csv --stream T --chunk 3000 \
  --warm-up 100 -o wanted.csv
for result in amplified direct; do
  convert $result.wav $result.csv
  agree $result.csv wanted.csv
done

"$CC" "${strict[@]}" -rdynamic "$root/tests/examples/lv2_host.c" -ldl -o host
./host plugins/amplifier.lv2/amplifier.so <guitar.csv >blocks.csv
cat wanted.csv wanted.csv >twice.csv
agree blocks.csv twice.csv

convert guitar.csv slow.wav -D sample_rate=44100
if LV2_PATH=$PWD/plugins lv2apply -i slow.wav -o none.wav urn:sluice:amplifier 2>refusal.txt; then
  fail "the plug-in ran at another rate"
fi
holds refusal.txt 'the model is for 48000 Hz, and the host runs at 44100 Hz'
