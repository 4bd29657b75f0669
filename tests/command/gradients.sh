#!/usr/bin/env bash
# --vjp on every back end and in what is built, and what `check` says of gradients.
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/common.sh"

cat >scaled.slc <<'MODEL'
dim T
gain = param([], 3)
unused = param([2], 1)
offset = buffer([], 1)
entry forward(x: f32[T]) -> (y: f32[T], root: f32[T], best: i64) {
  return gain * x * x + offset, sqrt(x), argmax(x)
}
MODEL
printf '%s\n' -1 2 >x.csv
printf '%s\n' 1 10 >dy.csv
checkpoint weights.safetensors 'gain=[]:[3.0]' 'offset=[]:[1.0]'
checkpoint dy.safetensors 'y=[2]:[1.0, 10.0]'
run=(sluice run scaled.slc -w weights.safetensors -i x.csv)

# A result without a cotangent isn't differentiated, so its NaN stays out. A parameter that isn't
# read needs no weight and gets zeros, and a buffer gets nothing.
for backend in $backends; do
  for given in dy.safetensors y=dy.csv; do
    "${run[@]}" --backend "$backend" --vjp "$given" >all
    prints $'grad.x: f32[2] = -6 120\ngrad.gain: f32 = 41\ngrad.unused: f32[2] = 0 0' grep '^grad' all
    holds all 'y: f32[2] = 4 13' 'best: i64 = 1'
  done
done

checkpoint typo.safetensors 'z=[2]:[1.0, 10.0]'
refuses 1 "${run[@]}" --vjp typo.safetensors
says 'a cotangent for `z`' '`y`, `root`, `best`'
refuses 1 "${run[@]}" --vjp best=dy.csv
says 'only floats have one'
table 3 1 >long.csv
refuses 1 "${run[@]}" --vjp y=long.csv
says cotangent.y long.csv 'T = 2'
refuses 2 "${run[@]}" --vjp dy.csv
says '--vjp NAME=FILE'
refuses 2 "${run[@]}" --vjp y=dy.csv --vjp dy.safetensors
says 'given twice'
refuses 2 "${run[@]}" --vjp y=dy.csv --stream T
says "--vjp can't go with --stream"

# An executable has the gradient beside the entry and its stream.
write_filter_model
table 23 3 >signal.csv
table 1 5 >d_last.csv
sluice build filter.slc --random-weights --vjp --stream T --target native -o filter
gradient=(-i signal.csv --vjp last=d_last.csv)
sluice run filter.slc --random-weights --backend interp "${gradient[@]}" -o grad.x=dx.csv -o grad.gate.weight=dw.csv -o y=y.csv
./filter "${gradient[@]}" -o grad.x=got_dx.csv -o grad.gate.weight=got_dw.csv
./filter -i signal.csv --stream T -o y=got_y.csv
agree got_dx.csv dx.csv
agree got_dw.csv dw.csv
agree got_y.csv y.csv

# With inputs from files, `bench` and `check` still draw the cotangents.
quietly sluice bench filter.slc --vjp -i signal.csv --seconds 0.001
holds "$scratch/stdout" 'forward_vjp at B = 1, T = 23'
quietly sluice check filter.slc -i signal.csv --backend interp
holds "$scratch/stdout" 'gradients: interpreted, against differences'

# Emitted C has the gradient too.
sluice emit scaled.slc -w weights.safetensors --vjp -o scaled
cat >main.c <<'C'
#include "scaled.h"
#include <stdio.h>

int main(void) {
    static char workspace[4096];
    const float x[] = {4}, one[] = {1}, eight[] = {8};
    float y, root, d_x, d_gain, d_unused[2];
    int64_t best;
    scaled_forward_vjp_args args = {.x = x, .cotangent_y = one, .cotangent_root = eight,
        .y = &y, .root = &root, .best = &best, .grad_x = &d_x, .grad_gain = &d_gain, .grad_unused = d_unused};
    scaled_context context = {sizeof context, workspace, sizeof workspace, NULL, NULL};
    if (scaled_forward_vjp(scaled_embedded_weights(), &(scaled_forward_vjp_dims){.T = 1}, &args, &context)) return 1;
    printf("%g %g %g\n", y, d_x, d_gain);
}
C
"$CC" -O2 main.c scaled.c -o main -lm
prints '49 26 16' ./main

# A gate of exactly zero, and an infinite channel beside healthy ones, in one sweep and in chunks.
cat >scan.slc <<'MODEL'
const length = 5
entry forward(scale: f32) -> (healthy: f32[2 * length + 1, 3], infected: bool) {
  phase = f32(arange(length * 4)) * scale
  a = reshape(where(arange(length * 4) % 7 == 0, 0, sigmoid(3 * sin(phase))), [length, 4])
  b = reshape(where(arange(length * 4) == 4, inf, cos(phase)), [length, 4])
  fn run(a, b, h0) = recur a_t in a, b_t in b over length from h = h0 { next a_t * h + b_t }
  _, d_a, d_b, d_h0 = grad(fn(a, b, h0) = sum(run(a, b, h0) ** 2) / 100, a, b, ones([4]))
  return concat([d_a, d_b, d_h0[none]])[:, 1:], not all(isfinite(d_a[:, 0]))
}
MODEL
echo 0.25 >scale.csv
for length in 5 2000; do
  scan=(sluice run scan.slc -D "length=$length" -i scale.csv)
  "${scan[@]}" --backend interp -o healthy=healthy.csv
  for backend in $compiled_backends; do
    "${scan[@]}" --backend "$backend" -o healthy=got.csv -o infected=infected.csv
    agree got.csv healthy.csv
    prints 1 cat infected.csv
  done
done

# A C function has no derivative until it is given one.
cat >external.ir <<'MODEL'
sluice-ir
function bare(x) -> (y) {
  take %x : f32[2]
  %y = external %x call=expf:ff : f32[2]
  yield %y
}
function derived(x) -> (y) {
  take %x : f32[2]
  %y = custom_gradient %x : f32[2] {
    take %a : f32[2]
    %b = external %a call=expf:ff : f32[2]
    yield %b
  } backward {
    take %c : f32[2], %result : f32[2], %g : f32[2]
    %d = multiply %g, %result : f32[2]
    yield %d
  }
  yield %y
}
MODEL
refuses 1 sluice run external.ir -e bare -i x.csv --vjp dy.csv
says external.ir:4 "\`expf\` can't be differentiated"
printf '%s\n' 0 0 >zeros.csv
prints $'1\n10' sluice run external.ir -e derived -i zeros.csv --vjp dy.csv -o grad.x=-
sluice check external.ir -e bare >report
holds report 'it has no gradient'

# `check` fails a wrong gradient only where no rule of the model's own could mean it.
sluice check filter.slc >report
holds report 'ok     gradients: compiled' 'ok     gradients: interpreted, against differences'
cat >rules.slc <<'MODEL'
entry right(x: f32[9]) -> (y) { y = custom_gradient(exp, fn(x, y, g) = g * y, x) }
entry wrong(x: f32[9]) -> (y) { y = custom_gradient(exp, fn(x, y, g) = g * x, x) }
entry cancelled(x: f32[9], bias: f32) -> (y) { y = softmax(x + bias) }
MODEL
sluice check rules.slc -e right -e cancelled >report
prints 2 grep -c 'ok     gradients: interpreted' report
sluice check rules.slc -e wrong >report
holds report 'differ gradients: interpreted'

# No push is shorter than its dimension's bound allows.
echo 'dim T >= 1; entry forward(x: f32[T]) -> (y) { y = cumsum(x) }' >bounded.slc
sluice check bounded.slc >report
