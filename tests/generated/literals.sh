#!/usr/bin/env bash
# Special numbers keep their bits as constants, as scalars and as weights, in any locale.
# shellcheck source=tests/generated/common.sh
source "$(dirname "$0")/common.sh"

cat >model.slc <<'MODEL'
numbers = [inf, -inf, -0.0, 1.401298464324817e-45, 3.4028234663852886e38, 0.1, -1.5, nan]
stored = [param([1], number) for number in numbers]
entry forward(chosen: bool[1]) -> (table: f32[8], scalars: f32[8], weights: f32[8], least: i64[1]) {
  table = f32(numbers)
  scalars = concat([where(chosen, number, 7.0) for number in numbers])
  weights = concat(stored)
  least = where(chosen, -9223372036854775807 - 1, 0)
}
MODEL

for form in $forms; do
  for target in native generic; do
    CFLAGS='-std=c99 -pedantic' compile "$form" model model.slc --random-weights --target $target
    link_program literals model.o
    ./literals
  done
done

# A locale that writes 0,1. It is only partly defined, which localedef warns about.
needs localedef locale
printf 'LC_NUMERIC\ndecimal_point ","\nthousands_sep "."\ngrouping 3\nEND LC_NUMERIC\n' >commas.txt
localedef -c -i commas.txt ./commas 2>/dev/null || true
with_commas=(env -u LC_ALL LOCPATH=. LC_NUMERIC=commas)
[[ $("${with_commas[@]}" locale decimal_point 2>/dev/null) == , ]] || needs "working localedef"
mkdir abroad
"${with_commas[@]}" sluice emit model.slc --random-weights --target generic -o abroad/model
cmp model.c abroad/model.c
