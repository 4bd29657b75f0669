#!/usr/bin/env bash
# Doubles, halves and narrow integers: in files, compiled code, emitted C, gradients and training.
# shellcheck source=tests/generated/common.sh
source "$(dirname "$0")/../generated/common.sh"

run() {
  sluice run --backend interp "$@"
}

# round_trip TYPE NUMPY_NAME SAFETENSORS_NAME TOO_LARGE VALUES...: no format changes the values.
round_trip() {
  local type=$1 formats='csv safetensors' format
  echo "dim T; entry forward(x: ${type}[T]) -> (y: ${type}[T]) { y = x }" >same.slc
  printf '%s\n' "${@:5}" >"$type.csv"
  [[ $2 ]] && formats+=' npy npz'
  for format in $formats; do
    run same.slc -i "$type.csv" -o "y=copy.$format"
    run same.slc -i "x=copy.$format" -o back.csv
    paste "$type.csv" back.csv | awk '$1 != $2 { exit 1 }' || fail "$type in $format: $(cat back.csv)"
  done
  holds copy.safetensors "\"dtype\":\"$3\""
  [[ ! $2 ]] || holds copy.npy "'descr': '$2'"
  echo "$4" >large.csv
  refuses 1 run same.slc -i large.csv
}
round_trip f64 '<f8' F64 1e309 0.10000000000000002 -1e300 9007199254740991
round_trip f16 '<f2' F16 65520 65504 -0.5 2047
round_trip i8 '|i1' I8 128 -128 127 -1
round_trip u8 '|u1' U8 -1 0 255 128
round_trip i16 '<i2' I16 32768 -32768 32767 -1
round_trip bf16 '' BF16 1e39 131072 -0.5 255
refuses 1 run same.slc -i bf16.csv -o y.npy
says bf16

# The five values repeat, so that some fill a vector and some are left over.
cat >casts.slc <<'MODEL'
dim T
fn last(y) = where(all(y[5:] == y[:T - 5]), y[T - 5:], 0)
entry forward(x: f64[T]) -> (half, brain, signed, unsigned, short, wrapped, doubled, lost) {
  half, brain = i32(last(f16(x))), i32(last(bf16(x)))
  signed, unsigned, short = last(i8(x)), last(u8(x)), last(i16(x))
  wrapped, doubled = last(i8(i32(x))), last(u8(i32(x)) * 2)
  lost = last(i64(f32(x) != x))
}
MODEL
for _ in {1..7}; do printf '%s\n' -200.1 259 2049 2051 40001; done >casts.csv
for backend in $backends; do
  prints 'half: i32[5] = -200 259 2048 2052 40000
brain: i32[5] = -200 260 2048 2048 39936
signed: i8[5] = -128 127 127 127 127
unsigned: u8[5] = 0 255 255 255 255
short: i16[5] = -200 259 2049 2051 32767
wrapped: i8[5] = 56 3 1 3 65
doubled: u8[5] = 112 6 2 6 130
lost: i64[5] = 1 0 0 0 0' sluice run casts.slc --backend "$backend" -i casts.csv
done

# The header has C's own type for each, or the program wouldn't compile.
cat >mixed.slc <<'MODEL'
entry forward(d: f64[2], h: f16[2], b: bf16[2], c: i8[2], u: u8[2], s: i16[2])
    -> (d2: f64[2], h2: f16[2], b2: bf16[2], c2: i8[2], u2: u8[2], s2: i16[2]) {
  return d / 3, h + 1, b * 2, c - 1, u + 1, s + c * u
}
MODEL
cat >main.c <<'C'
#include "model.h"
#include <string.h>
#define IS(result, type, ...) !memcmp(result, (type[]){__VA_ARGS__}, sizeof result)
int main(void) {
    static char workspace[1 << 16];
    double d[] = {1, 1e300}, d2[2];
    uint16_t h[] = {0x3c00, 0x6800}, b[] = {0x3f80, 0xc000}, h2[2], b2[2];
    int8_t c[] = {-128, 2}, c2[2];
    uint8_t u[] = {255, 3}, u2[2];
    int16_t s[] = {-1, 32767}, s2[2];
    model_context context = {.size = sizeof context, workspace, sizeof workspace};
    model_forward_args arguments = {d, h, b, c, u, s, d2, h2, b2, c2, u2, s2};
    return model_forward(NULL, NULL, &arguments, &context) ||
           !(IS(d2, double, 1.0 / 3, 1e300 / 3) && IS(h2, uint16_t, 0x4000, 0x6800) &&
             IS(b2, uint16_t, 0x4000, 0xc080) && IS(c2, int8_t, 127, 1) && IS(u2, uint8_t, 0, 4) &&
             IS(s2, int16_t, -32641, -32763));
}
C
for form in $forms; do
  compile "$form" model mixed.slc
  "$CC" "${strict[@]}" main.c model.o -lm -o user
  ./user || fail "the results by way of $form are wrong"
done

# Products, a recurrence, streams and gradients, each within its own type's tolerance.
cat >cell.slc <<'MODEL'
use std.nn (Linear)
dim B, T
first, second = Linear(3, 9, dtype=real), Linear(9, 9, dtype=real)
entry forward(x: real[B, T, 3]) -> (y: real[B, T, 9]) {
  y = recur u in first(x) over T from h = zeros([B, 9], real) { next tanh(u + second(h)) }
}
MODEL
for type in f64 f16 bf16; do
  sed "s/real/$type/g" cell.slc >"$type.slc"
  quietly sluice check "$type.slc" --dim T=9
done

# An f32 weight learns from a loss in doubles that floats would lose, and from one in halves.
cat >learn.slc <<'MODEL'
use std.optim (SGD)
dim N
w = param([2], 0)
optimizer = SGD(rate=0.1)
entry loss(x: f64[N], pixel: u8[N]) -> (loss: f64) {
  loss = mean((x + w[0] - (x + 0.5)) ** 2) + mean((bf16(w[1]) - pixel) ** 2)
}
entry forward() -> (y) { y = abs(w - f32([0.5, 3])) < 0.02 }
MODEL
printf '%s\n' 1e10 -1e11 >x.csv
printf '%s\n' 2 4 >pixel.csv
quietly sluice train learn.slc -i x=x.csv -i pixel=pixel.csv --dim N=2 --steps 40 -o learnt.safetensors
prints 'y: bool[2] = true true' run learn.slc -w learnt.safetensors
