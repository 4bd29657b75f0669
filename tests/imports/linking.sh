#!/usr/bin/env bash
# Prototypes, and every way to link their definitions.
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/../command/common.sh"

# libm has a `gamma` too, which must not be the one that is called.
mkdir include 'my libs'
cat >include/outside.h <<'C'
#include <stdbool.h>
#include <stdint.h>
float blend(float x, double y, int32_t i, int64_t l, bool b);
double gamma(double x);
bool is_odd(int64_t x);
int32_t negative(int32_t x);
int64_t large(int64_t x);
float atanf(float x);
static inline float twice_gamma(float x) { return 2 * gamma(x); }
C
cat >outside.c <<'C'
#include <outside.h>
float blend(float x, double y, int32_t i, int64_t l, bool b) {
    return x + 10 * y + 100 * i + (b ? 1000 * (l >> 40) : 0);
}
double gamma(double x) { return (x + 1e10) - 1e10 + 1; }
bool is_odd(int64_t x) { return x & 1; }
int32_t negative(int32_t x) { return -x; }
int64_t large(int64_t x) { return x << 40; }
C
cat >model.slc <<'MODEL'
use "outside.h" as c
dim T
entry forward(x: f32[T]) -> (y: f32[T]) {
  y = c.blend(x, c.twice_gamma(x), c.negative(i32(x)), c.large(i64(x)), c.is_odd(i64(x)))
}
entry angle(x: f32[T]) -> (y: f32[T]) { y = c.atanf(x) }
MODEL
seq 1 37 >x.csv
awk '{ print $1 + 20 * ($1 + 1) - 100 * $1 + $1 % 2 * 1000 * $1 }' x.csv >wanted.csv
awk '{ printf "%.9g\n", atan2($1, 1) }' x.csv >angles.csv
"$CC" -fPIC -I include -c outside.c
ar rcs liboutside.a outside.o
"$CC" -shared outside.o -Wl,-soname,liboutside.so -o 'my libs/liboutside.so'

# works COMMAND...: given the input and the output, it computes `forward`.
works() {
  "$@" -i x.csv -o y=got.csv
  agree got.csv wanted.csv
  rm got.csv
}

for backend in $backends; do
  run=(sluice run model.slc -I include --backend "$backend")
  for item in outside.c outside.o liboutside.a 'my libs/liboutside.so'; do
    works "${run[@]}" --link "$item"
  done
  works "${run[@]}" --link '-Lmy libs' --link -loutside --stream T --chunk 5
  [[ $backend == c ]] || works env CC=false "${run[@]}" --link 'my libs/liboutside.so'

  "${run[@]}" -e angle -i x.csv -o y=got.csv
  agree got.csv angles.csv
  refuses 1 "${run[@]}" -i x.csv
  says "\`negative\`" --link model.slc:4:
  refuses 1 "${run[@]}" -i x.csv --link -lm
  says "\`negative\`"
done

# Doubles and narrow integers cross as they are, whether a function is translated or linked.
cat >widths.h <<'C'
#include <stdint.h>
double nudge(double x);
int8_t less(int8_t x, uint8_t y);
uint8_t low(int16_t x);
int16_t signed_half(uint16_t x);
uint16_t unsigned_half(int8_t x);
C
cat >widths.c <<'C'
#include "widths.h"
double nudge(double x) { return x * 1e300 / 1e299 + 0x1p-40; }
int8_t less(int8_t x, uint8_t y) { return x - y / 2; }
uint8_t low(int16_t x) { return x >> 4; }
int16_t signed_half(uint16_t x) { return x - 1; }
uint16_t unsigned_half(int8_t x) { return x; }
C
cat >widths.slc <<'MODEL'
entry forward(x: f64[2]) -> (nudged, single, less, low, wide, signed, unsigned) {
  nudged = round((c.nudge(x) - 10 * x) * 2 ** 40)
  single = c.nudge(f32(x))
  less, low, wide = c.less(i8(x), u8(x + 200)), c.low(i16(-x)), c.low(i32(-x))
  signed, unsigned = c.signed_half(i16(x)), c.unsigned_half(i8(x))
}
MODEL
printf '%s\n' -100 1 >pair.csv
for file in widths.h widths.c; do
  echo "use \"$file\" as c" | cat - widths.slc >both.slc
  for backend in $backends; do
    prints 'nudged: f64[2] = 1 1
single: f32[2] = -1000 10
less: i8[2] = 106 -99
low: u8[2] = 6 255
wide: i32[2] = 6 255
signed: i16[2] = -101 0
unsigned: i32[2] = 65436 1' sluice run both.slc --backend "$backend" --link widths.c -i pair.csv
  done
done

for backend in $compiled_backends; do
  model=(model.slc -I include --backend "$backend")
  sluice check "${model[@]}" --link outside.o >/dev/null
  sluice bench "${model[@]}" --link outside.o --seconds 0.01 >/dev/null
  for item in outside.c liboutside.a 'my libs/liboutside.so'; do
    sluice build "${model[@]}" --link "$item" -o program
    works ./program
  done
  refuses 1 sluice build "${model[@]}" -o program
  says "\`negative\`"

  cat >main.c <<'C'
#include "model.h"
int main(void) {
    static char workspace[1 << 16];
    float x = 1, y = 0;
    model_context context = {sizeof context, workspace, sizeof workspace};
    return model_forward(0, &(model_forward_dims){1}, &(model_forward_args){&x, &y}, &context) ||
           y != 941;
}
C
  for library in static:libmodel.a shared:libmodel.so; do
    sluice build "${model[@]}" --link outside.c "--${library%:*}" -o "${library#*:}"
    "$CC" main.c "$PWD/${library#*:}" -lm -o user
    ./user || fail "$library gives the wrong result"
  done
done

refuses 1 sluice run model.slc -I include -i x.csv --link missing.o
says missing.o
refuses 2 sluice run model.slc -I include -i x.csv --link x.csv
refuses 2 sluice build model.slc -I include --static -o libmodel.a --link liboutside.a
