#!/usr/bin/env bash
# --quantize, --calibrate, --keep-float and --kv-cache. Each rounded model is compared with the
# interpreter's run of it, and with the model as it is.
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/common.sh"

# near A.csv B.csv SHARE: A's error is below that share of B's root mean square, but isn't zero.
near() {
  paste -d ' ' <(tr ',' '\n' <"$1") <(tr ',' '\n' <"$2") | awk -v most="$3" '
    { error += ($1 - $2) ^ 2; size += $2 ^ 2 }
    END { share = sqrt(error / size); print share; exit !(share > 0 && share < most) }
  ' >"$scratch/share" || fail "$1 is $(cat "$scratch/share") from $2"
}

# Channels that fill no block, a padded convolution, a rectifier, and a product in a recurrence.
cat >net.slc <<'MODEL'
use std.nn (Conv1d, Linear)
dim T
front, conv = Linear(20, 192), Conv1d(192, 37, 3, padding="causal")
back, narrow = Linear(37, 37, bias=false), Linear(37, 2)
entry forward(x: f32[T, 20]) -> (y: f32[T, 39]) {
  u = conv(maximum(front(x), 0)[none])[0]
  h = recur u_t in u over T from h = zeros([37]) { next tanh(back(h) + u_t) }
  y = concat([h, narrow(h)], 1)
}
MODEL
table 9 20 >x.csv
run=(sluice run net.slc --random-weights -i x.csv)
"${run[@]}" -o exact.csv

targets=(native generic)
if [[ $(uname -m) == x86_64 ]]; then targets+=(x86-64 sse2); fi
if grep -qsw avx2 /proc/cpuinfo; then targets+=(avx2); fi
if grep -qsw avx_vnni /proc/cpuinfo; then targets+=(avx_vnni); fi
for row in '0.02 w8a8' '0.12 w4a8' '0.03 w8a8 --calibrate x.csv' '0.12 w4a8 --calibrate x.csv'; do
  read -r bound flags <<<"$row"
  read -ra flags <<<"--quantize $flags"
  for target in "${targets[@]}"; do
    "${run[@]}" "${flags[@]}" --target "$target" --backend interp -o wanted.csv
    near wanted.csv exact.csv "$bound"
    "${run[@]}" "${flags[@]}" --target "$target" -o got.csv
    agree got.csv wanted.csv
  done
  "${run[@]}" "${flags[@]}" --target "$target" --backend c --stream T --chunk 2 -o got.csv
  agree got.csv wanted.csv
done

quietly sluice explain net.slc --quantize w4a8 --keep-float 'back.*'
# shellcheck disable=SC2016
holds "$scratch/stdout" '`conv.weight`: 4-bit weights by 8-bit activations' \
  '`back.weight`: not quantised, since --keep-float names it' '`narrow.weight`: not quantised, since it has too few outputs'
quietly sluice explain net.slc --quantize w8a8 --calibrate x.csv --random-weights --stream T
# shellcheck disable=SC2016
holds "$scratch/stdout" 'calibrated from -' '`h` is carried as bytes' 'u8[37]'
quietly sluice check net.slc --quantize w8a8 --threads 1
grep -qE '0\.[0-9]+%  .conv.weight' "$scratch/stdout" || fail "no layer's error in: $(cat "$scratch/stdout")"

# A NaN reaches what it would in floats, and no earlier position.
sed '5s/^[^,]*/nan/' x.csv >nan.csv
sluice run net.slc --random-weights -i nan.csv --quantize w8a8 -o got.csv
prints '5 6 7 8 9' bash -c "grep -n nan got.csv | cut -d : -f 1 | paste -sd ' '"

refuses 1 "${run[@]}" --quantize w8a8 --calibrate nan.csv
says "can't calibrate on nan.csv" 'front.weight'
refuses 2 sluice emit net.slc --quantize w8a8 --calibrate x.csv -o out
says 'needs the weights'
refuses 2 "${run[@]}" --calibrate x.csv
says '--calibrate needs --quantize'
refuses 1 "${run[@]}" --quantize w8a8 --keep-float 'bak.*'
says 'matches no weight'
quietly "${run[@]}" --quantize int8 --keep-float 'conv.*'
says '--quantize found nothing to round'
echo 'w = param([200, 200], uniform(-1, 1), f64)
entry forward(x: f64[200]) -> (y) { y = w @ x }' >doubles.slc
quietly sluice check doubles.slc --quantize int8
says '--quantize found nothing to round'

# Weights that are integers in blocks keep their levels, so only the activations' error is added.
cat >given.slc <<'MODEL'
dim T
w, scales = param([24, 4, 32], uniform(0, 16)), param([24, 4, 1], uniform(0.5, 1))
entry forward(x: f32[T, 128]) -> (y) {
  weights = reshape(f32((i32(w) & 15) - 8) * scales, [24, 128])
  y = (x @ weights.T) * (x @ reshape(f32(i32(w) & 7) * scales, [24, 128]).T)
}
MODEL
table 3 128 >wide.csv
sluice run given.slc --random-weights -i wide.csv -o exact.csv
sluice run given.slc --random-weights -i wide.csv --quantize given -o got.csv
near got.csv exact.csv 0.02

cat >attend.slc <<'MODEL'
use std.attention (attention, causal_mask)
use std.nn (Embedding, Linear)
dim T
embedding, key, value = Embedding(600, 32), Linear(32, 32), Linear(32, 32)
entry forward(tokens: i64[T]) -> (y: f32[T, 32]) {
  x = embedding(tokens)[none]
  y = attention(x, key(x), value(x), causal_mask(T))[0]
}
MODEL
seq 7 13 500 >tokens.csv
run=(sluice run attend.slc --random-weights -i tokens.csv)
"${run[@]}" -o exact.csv
"${run[@]}" --quantize w8a8 --keep-float 'key.*' -o got.csv
near got.csv exact.csv 0.02
for row in 'f16 0.001' 'bf16 0.01' 'i8 0.02'; do
  read -r type bound <<<"$row"
  "${run[@]}" --stream T --chunk 3 --kv-cache "$type" -o got.csv
  near got.csv exact.csv "$bound"
  quietly sluice explain attend.slc --stream T --kv-cache "$type"
  holds "$scratch/stdout" "keeps every position in a cache: ${type}["
done
refuses 2 "${run[@]}" --kv-cache i4
says 'f32, f16, bf16 or i8'
