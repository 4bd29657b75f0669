#!/usr/bin/env bash
# The sparse mappings: masks, the conditions that define them, and their gradients against differences.
# shellcheck source=tests/models/common.sh
source "$(dirname "$0")/common.sh"

cat >masks.slc <<'MODEL'
use std.random
use std.sparse (entmax, entmax_loss)
dim N

# Rows that are partly masked, wholly masked, hold a NaN, lie near 1e4, and are nearly all support.
entry forward(key: i64) -> (verdicts) {
  z = random.normal(key, [5, N])
  is_hidden = arange(N) % 3 == 1
  z = stack([where(is_hidden, -inf, z[0]), full([N], -inf), where(arange(N) == 2, nan, z[2]),
             z[3] + 1e4, z[4] / N])
  checks = []
  for alpha in [2, 1.5, 1.25 + 0 * f32(key)] {
    p, d_p = grad(fn(z) = entmax(z, alpha), z, cotangent=f32(arange(N)))
    loss, d_loss = grad(fn(z) = entmax_loss(z, zeros([5], i64), alpha, "none"), z, cotangent=1)
    fine = i64([0, 3, 4])
    checks += [all(where(is_hidden, x[0], 0) == 0) and all(x[1] == 0) and all(isfinite(x[fine])) and all(isnan(x[2]))
               for x in [p, d_p, d_loss]]
    checks += [all(abs(sum(p[fine], -1) - 1) < 1e-5), all(loss[fine] >= 0), loss[1] == 0, isnan(loss[2]),
               abs(entmax_loss(z[fine], i64([0, -1, 0]), alpha) - (loss[0] + loss[4]) / 2) < 1e-5]
  }
  verdicts = i64(stack(checks))
}
MODEL
echo 1 >key.csv
holds_for masks.slc -i key=key.csv --dim N=7 --backend interp
holds_for masks.slc -i key=key.csv --dim N=333

cat >definitions.slc <<'MODEL'
use std.attention (attention)
use std.random
use std.sparse (entmax, fusedmax, oscarmax, sparsemax, sparsemax_loss, tsallis_entropy)

# No small step towards any of many other points of the simplex gains anything.
fn is_best(p, objective) {
  others = sparsemax(random.normal(i64(2), [200, ...p.shape]))
  return all(objective(lerp(p, others, 2 ** -10)) <= objective(p) + 1e-12)
}

entry forward() -> (verdicts) {
  z = random.normal(i64(1), [20, 9], std=0.5)
  fn nearness(p, z) = -sum((p - z) ** 2, -1) / 2
  fn variation(p) = sum(abs(p[..., 1:] - p[..., :-1]), -1)
  fn overlap(p) = sum(triu(maximum(p[..., none], p[..., none, :]), 1), [-2, -1])
  padded = pad(z, -1, after=2, value=inf)
  q, k, v = unstack(random.normal(i64(3), [3, 2, 5, 4]))
  verdicts = i64(stack([
    ...[is_best(entmax(z, a), fn(p) = sum(p * z, -1) + tsallis_entropy(p, a)) for a in [1.1, 1.5, 2, 3]],
    all(abs(entmax(z, f32(1)) - softmax(z)) < 1e-6),
    all(sparsemax(z.T, axis=0) == sparsemax(z).T),
    all(sparsemax_loss(z, sparsemax(z), "none") == 0),
    is_best(fusedmax(z, 0.2), fn(p) = nearness(p, z) - 0.2 * variation(p)),
    is_best(oscarmax(z + 9, 0.05), fn(p) = nearness(p, z + 9) - 0.05 * overlap(p)),
    ...[all(abs(f(padded, 0.05, 9) - pad(f(z, 0.05), -1, after=2)) < 1e-12) and all(f(padded, 0.05, 0) == 0)
        for f in [fusedmax, oscarmax]],
    all(attention(q, k, v, mapping=sparsemax) == sparsemax(0.5 * (q @ transpose(k))) @ v)]))
}

entry mappings(z: f32[3, 9], a: f32[3, 1]) -> (fixed, learned, near_softmax, fused, clustered, loss) {
  return entmax(z, 1.5), entmax(z, 1.2 + a * a), entmax(z, 1.001 + a * a / 100), fusedmax(z / 4, 0.1),
         oscarmax(z / 4, 0.02), sparsemax_loss(z, i64([0, 4, 8]), "none")
}
MODEL
holds_for definitions.slc --backend interp
differentiates definitions.slc -e mappings
differentiates "$root/models/sparse/entmax_attention.slc" -e causal -D d_model=4 -D heads=2 --dim T=5

# Values off the support are never read, whatever the widths and lengths leave over.
cat >support.slc <<'MODEL'
use std.sparse (sparsemax)
dim T, D
entry forward(s: f32[3, T], v: f32[T, D]) -> (y) {
  p = sparsemax(s / 8)
  y = p @ where(all(p == 0, 0)[:, none], POISON, v)
}
MODEL
table 3 301 >s.csv
table 301 70 >v.csv
sed s/POISON/0/ support.slc | sluice run - --backend interp -i s=s.csv -i v=v.csv -o wanted.csv
for backend in $compiled_backends; do
  sed s/POISON/nan/ support.slc | sluice run - --backend "$backend" -i s=s.csv -i v=v.csv -o got.csv
  agree got.csv wanted.csv
done

echo 0.5 >alpha.csv
refuses 1 sluice run "$root/models/sparse/entmax.slc" --backend interp -i z=alpha.csv -i alpha=alpha.csv
says 'an alpha of 1 or more'
