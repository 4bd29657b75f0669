#!/usr/bin/env bash
# A sum of equal terms rounds the same way each time, so one running total would be off by 0.1% here.
# shellcheck source=tests/generated/common.sh
source "$(dirname "$0")/common.sh"

cat >model.slc <<'MODEL'
dim B, T
entry forward(row: f32[20]) -> (y) {
  x = row + 1e-12 * f32(arange(B)[:, none, none] + arange(T)[:, none])
  by_time = einsum("btc->tbc", x)
  y = concat([mean(x[0], 0), mean(by_time, [0, 1]), mean(x)[none],
              einsum("btc,btd->cd", x, x[:, :, :2])[:, 1] / T, x[0, :, 0] @ x[1] / T], 0)
}
MODEL
seq 0.1 0.1 2 >row.csv

flags=(model.slc -i row=row.csv --dim B=2 --dim T=150000)
sluice run "${flags[@]}" --backend interp -o y=expected.csv
for backend in $compiled_backends; do
  sluice run "${flags[@]}" --backend "$backend" -o y=actual.csv
  agree expected.csv actual.csv
done
