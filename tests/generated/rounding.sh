#!/usr/bin/env bash
# Results that hang on one rounding are the same on every back end, with and without FMA.
# shellcheck source=tests/generated/common.sh
source "$(dirname "$0")/common.sh"

# gives EXPRESSION INPUTS EXPECTED: the function of x has these values.
gives() {
  local backend target
  printf 'dim T\nentry forward(x: f32[T]) -> (y) { y = %s }\n' "$1" >model.slc
  tr ' ' '\n' <<<"$2" >x.csv
  tr ' ' '\n' <<<"$3" >expected.csv
  for backend in $backends; do
    for target in native generic; do
      sluice run model.slc -i x.csv --backend "$backend" --target "$target" -o actual.csv
      agree expected.csv actual.csv
    done
  done
}

gives 'x // 0.1' '1 2 3 0.5 0.7 -1' '9 19 29 4 6 -10'
gives 'floor(x * 0.9)' '10 20 30' '9 18 27'
gives 'f32(x >= 0.7)' '0.7 0.6999999' '1 0'
gives 'log(x + 1e-45)' '0 1' '-103.27893 0'
gives 'sin(x)' '1.7e9 -3e38 1' '0.9992359 -0.8749049 0.841471'

# A gate that is decided while compiling is rounded in the same way.
cat >gate.slc <<'MODEL'
dim T
score, w = param([16]), param([16, 1], 1)
entry forward(x: f32[T, 16]) -> (y) { y = (x * f32(score * 0.9 >= 18)) @ w }
MODEL
echo 20,20,20,20,20,1,1,1,1,1,1,1,1,1,1,30 >score.csv
echo 1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1 >x.csv
sluice explain gate.slc --random-weights -w score=score.csv >report
holds report 'keeps 6 of 16'
prints 6 sluice run gate.slc --random-weights -w score=score.csv -i x.csv -o -
