#!/usr/bin/env bash
# Emitted C is short, has the model's names, and holds no kernel twice.
# shellcheck source=tests/generated/common.sh
source "$(dirname "$0")/common.sh"

cat >mingru.slc <<'MODEL'
use std.nn (Linear)
dim B, T
gate = Linear(64, 64)
candidate = Linear(64, 64)
entry forward(x: f32[B, T, 64]) -> (h: f32[B, T, 64]) {
  h = recur x_t in x over T from h = 0 {
    z = sigmoid(gate(x_t))
    next (1 - z) * h + z * candidate(x_t)
  }
}
MODEL
sluice emit mingru.slc --stream T --target x86-64 -o mingru
lines=$(wc -l <mingru.c)
((lines <= 1550)) || fail "one minGRU layer, for three instruction sets, takes $lines lines"
holds mingru.c mingru_avx2_sweep_h_ 'const float *restrict gate_weight' '*candidate_bias = ' \
  '*carry = (float *)workspace' 'f32x16 z = ' 'int64_t B = dims->B' \
  'mingru.slc:7: z = sigmoid(gate(x_t))' 'status == MINGRU_SHORT_BUFFER'
! grep -nE '\bv[0-9]+\b|kernel[0-9]|status [!=]= [0-9]|\(float\)[BT]\b' mingru.c ||
  fail "these lines have numbers for names, or sizes as floats"

# A push and a whole sequence share one loop nest for each instruction set, and all one launcher.
prints 3 grep -c 'for (int64_t block = ' mingru.c
prints 1 grep -c 'pool->run(' mingru.c

cat >layers.slc <<'MODEL'
use std.nn (Linear)
dim T
up = Linear(128, 256)
down = Linear(256, 96)
entry forward(x: f32[T, 128]) -> (y: f32[T, 96]) { y = down(tanh(up(x))) }
MODEL
sluice emit layers.slc --target avx2 -o layers
holds layers.c layers_avx2_product_up_ layers_avx2_product_down_

cat >parts.slc <<'MODEL'
dim T
entry first(x: f32[T, 96]) -> (y: f32[T, 32]) { y = exp(x[:, 32:64]) }
entry second(x: f32[T, 96]) -> (y: f32[T, 32]) { y = exp(x[:, 64:96]) }
MODEL

# Prints each private function on one line, without its names and the constants in its addresses.
without_offsets() {
  sluice dump "$@" --after lower | awk '
    /^(private|inline) .* distinct/ { inside = 1; sub(/ [a-zA-Z0-9_]+\(/, "(") }
    !inside { next }
    { gsub(/\.[a-zA-Z_][a-zA-Z0-9_]*/, "") }
    /= add %[0-9]+, i64 |(load|store) %[0-9]+, i64 / { sub(/i64 -?[0-9]+/, "offset") }
    { printf "%s", $0 }
    /^}/ { inside = 0; print "" }'
}

for model in parts.slc "$zoo/mingru.slc --stream T" "$zoo/lstm.slc --stream T"; do
  read -ra flags <<<"$model"
  without_offsets "${flags[@]}" --target x86-64 >kernels.txt
  [[ -s kernels.txt ]] || fail "$model has no kernels"
  twins=$(sort kernels.txt | uniq -d | wc -l)
  ((twins == 0)) || fail "$twins kernels of $model have a twin that differs only in offsets"
done
