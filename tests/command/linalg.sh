#!/usr/bin/env bash
# std.linalg's factors and solutions satisfy their equations, and its gradients match differences.
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/common.sh"

cat >algebra.slc <<'MODEL'
use std.linalg (cholesky, cholesky_solve, diagonal, qr, solve, solve_triangular)
use std.random
dim B, N

fn definite(x) = x @ transpose(x) / N + eye(N)
fn regular(x) = x / N + 2 * eye(N)

entry forward(x: f32[B, N, N], b: f32[B, N, 2]) -> (factor, down, up, scale, solved, q, r) {
  factor = cholesky(definite(x) + (x - transpose(x)))
  down, up = [solve_triangular(regular(x), b, lower) for lower in [true, false]]
  scale = sum(log(diagonal(factor)), -1)
  # Turned upside down, it needs pivoting.
  solved = solve(flip(regular(x), -2), b)
  q, r = qr(concat([regular(x), x], -2))
}

entry holds() -> (verdicts) {
  x, b = random.normal(i64(1), [B, N, N]), random.normal(i64(2), [B, N, 2])
  factor, down, up, _, solved, q, r = forward(x, b)
  errors = [factor @ transpose(factor) - definite(x), triu(factor, 1),
            tril(regular(x)) @ down - b, triu(regular(x)) @ up - b,
            definite(x) @ cholesky_solve(factor, b) - b, flip(regular(x), -2) @ solved - b,
            q @ r - concat([regular(x), x], -2), transpose(q) @ q - eye(N)]
  verdicts = i64(stack([...[all(abs(error) < 1e-9) for error in errors],
                        any(isnan(cholesky(f32([[1, 2], [2, 1]]))))]))
}
MODEL
for size in 1 9; do
  sluice run algebra.slc -e holds --backend interp --dim B=2 --dim N=$size -o verdicts=verdicts.csv
  prints 1 sort -u verdicts.csv
done

# A custom gradient that disagrees with the differences is only shown, so look at what is shown.
quietly sluice check algebra.slc -e forward --dim B=2 --dim N=19 --threads 1 
holds "$scratch/stdout" 'ok     gradients: interpreted, against differences'
