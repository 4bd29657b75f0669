#!/usr/bin/env bash
# Whatever the C compiler is allowed to assume, emitted code stays correct or refuses to compile.
# shellcheck source=tests/generated/common.sh
source "$(dirname "$0")/common.sh"

needs gcc clang

cat >model.slc <<'MODEL'
entry forward(x: f32[3, 21]) -> (gates: f32[3, 21], weights: f32[3, 21], rounded: f32[3, 21]) {
  return sigmoid(x), softmax(x), round(x)
}
MODEL

for target in native generic; do
  compile c model model.slc --random-weights --target $target
  "$CC" -O1 -I. -I"$root" -c "$here/fast_math.c"
  for compiler in gcc clang; do
    for flags in -Ofast -ffast-math -ffinite-math-only; do
      ! $compiler $flags -c model.c 2>refusal || fail "$compiler $flags was accepted"
      holds refusal 'without -ffast-math or -Ofast: it relies on'
    done
    for flags in '-O3 -march=native' '-O2 -funsafe-math-optimizations' '-Ofast -fno-finite-math-only'; do
      read -ra words <<<"$flags"
      if $compiler "${words[@]}" -c model.c 2>refusal; then
        "$CC" fast_math.o model.o -lm -o fast_math
        ./fast_math || fail "wrong results from $compiler $flags, for the target $target"
      else
        holds refusal 'without -ffast-math'
      fi
    done
  done
done
