#!/usr/bin/env bash
# The choice of passes reaches the functions that the language's `stream` derives.
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/common.sh"

cat >leaky.slc <<'MODEL'
dim T
fn leak(x: f32[T, 2]) = recur u in x over T from h = 0 { next 0.5 * h + u }
entry plain(x: f32[T, 2]) -> (y) { y = 2 * x }
entry forward(x: f32[T, 2]) -> (y) {
  body = stream(leak, T)
  _, y = body.push(body.reset(), x)
}
MODEL
sluice dump leaky.slc >scanned.ir
sluice dump leaky.slc --disable scan >sequential.ir
holds scanned.ir '= scan'
! grep -F '= scan' sequential.ir || fail "--disable scan was ignored"

table 7 2 >x.csv
sluice run leaky.slc -i x.csv -o scanned.csv
sluice run leaky.slc -i x.csv -o sequential.csv --disable scan
agree scanned.csv sequential.csv
