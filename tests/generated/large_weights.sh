#!/usr/bin/env bash
# 50 MB of embedded weights stay out of the C text, and arrive whole.
# shellcheck source=tests/generated/common.sh
source "$(dirname "$0")/common.sh"

cat >model.slc <<'MODEL'
table = param([200000, 64], uniform(-1, 1))
entry forward(rows: i64[3]) -> (y: f32[3, 64]) { y = table[rows] }
MODEL
echo 0,123456,199999 >rows.csv

compile c model model.slc --random-weights
(($(wc -c <model.c) < 100000 && $(wc -c <model.o) > 50000000)) || fail "$(wc -c model.*)"
link_program large_weights model.o
./large_weights >got.csv
sluice run model.slc --backend interp --random-weights -i rows.csv -o wanted.csv
agree got.csv wanted.csv
