#!/usr/bin/env bash
# Imported functions inside models: finding them, broadcasting, and the code that comes out.
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/../command/common.sh"

# The lowered code, without the names and comments that come from the source.
loops() {
  sluice dump "$root/bench/models/$1.slc" -e "$2" --after lower | grep -v '^ *#'
}

for entry in forward layer; do
  loops activation "$entry" >language.txt
  loops activation_c "$entry" >imported.txt
  prints 1 grep -cE '^private .*_(elementwise|product)_\w*\(' imported.txt
  diff language.txt imported.txt >&2 || fail "$entry compiles differently from C"
done
sluice dump "$root/bench/models/activation_c.slc" --lines >dump.txt
holds dump.txt '6: float softplus'

mkdir 'a b' deep
echo '#define BASE 10' >deep/base.h
cat >'a b/digits.c' <<'C'
#include <base.h>
#include <stddef.h>
#include <stdint.h>
int32_t shift(int32_t x, size_t count) { while (count--) x *= BASE; return x; }
float scale(float x, float factor) { return x * factor; }
uint32_t flip(uint32_t x) { return ~x; }
float half() { return 0.5; }
C
cat >model.slc <<'MODEL'
use "digits.c" as c
dim T
entry forward(x: f32[T]) -> (grid: f32[T, 2], shifted: i32[T], flipped: i64[T], sums: f32[T]) {
  grid = c.scale(factor=f32([1, -2]), x=x[:, none])
  shifted = c.shift(i32(x), 3)
  flipped = c.flip(i64(x))
  sums = recur x_t in x over T from h = 0 { next c.scale(h, c.half()) + x_t }
}
MODEL
printf '2\n4\n' >x.csv
for backend in $backends; do
  run=(sluice run model.slc -I 'a b' -I deep --backend "$backend" -i x.csv)
  prints $'2,-4\n4,-8' "${run[@]}" -o grid=-
  prints $'2000\n4000' "${run[@]}" -o shifted=-
  prints $'4294967293\n4294967291' "${run[@]}" -o flipped=-
  prints $'2\n5' "${run[@]}" -o sums=- --stream T
done

# One name for several things, and headers that use Clang's extensions.
cat >names.h <<'C'
#include <tgmath.h>
__attribute__((overloadable)) static float kind(int x) { return 1; }
__attribute__((overloadable)) static float kind(float x) { return 2; }
static const float gain = 1000;
float f(float x) {
    float total = gain + 10 * kind(0) + kind(x);
    { float gain = fmax(sqrt(x * x), 3), x = 100; total += gain * x; }
    return __builtin_expect(x > 0, 1) ? total : 0;
}
C
printf '%s\n' 'use "names.h" (f)' 'entry forward(x: f32[2]) -> (y) { y = f(x) }' >names.slc
prints $'1312\n1412' sluice run names.slc --backend interp -i x.csv -o -

# The passes see through the call.
sluice dump model.slc -I 'a b' -I deep --after scan >dump.txt
holds dump.txt '= scan '

sluice emit model.slc -I 'a b' -I deep -o out --depfile out.d
holds out.d out.c: /model.slc '/a\ b/digits.c' /deep/base.h /std/prelude.slc
! grep -E 'stddef|stdint' out.d || fail "system headers are listed"

# A checkpoint is tied to the code of an imported file and its headers, but not to their comments.
cat >fit.slc <<'MODEL'
use "digits.c" as c
w = param([], 1)
entry loss() -> (loss: f32) { loss = c.scale(w, w) }
MODEL
train=(sluice train fit.slc -I 'a b' -I deep --backend interp --steps 1 -o fit.safetensors)
quietly "${train[@]}"
sed -i 's|x \* factor;|x*factor; /* a "remark */ // and another\n|' 'a b/digits.c'
quietly "${train[@]}"
sed -i s/10/11/ deep/base.h
refuses 1 "${train[@]}"
says 'other code or constants'
