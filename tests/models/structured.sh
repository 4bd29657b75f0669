#!/usr/bin/env bash
# The solvers: the conditions that their answers meet, their gradients, and what they say when they fail.
# shellcheck source=tests/models/common.sh
source "$(dirname "$0")/common.sh"

cat >programs.slc <<'MODEL'
use std.random
use std.solvers (INFEASIBLE, NOT_CONVEX, OUT_OF_ITERATIONS, SOLVED, quadratic_program, try_quadratic_program)
use std.sparse (sparsemax)
const fault = ""

# Projections with known answers, in a batch with a problem that has none.
entry forward(x: f32[4, 6]) -> (verdicts) {
  fn near(a, b) = all(abs(a - b) < 1e-5)
  # The simplex, with every constraint given twice, and its sum as two inequalities too.
  G = concat([-eye(6), -2 * eye(6), ones([1, 6]), -ones([1, 6])])
  h = concat([zeros([12]), f32([1, -1])])
  h = stack([h, h, where(arange(14) == 0, -2, h), h])
  Q = stack([eye(6), eye(6), eye(6), -eye(6)])
  (z, status), d_x = grad(fn(x) = try_quadratic_program(Q, -x, G, h, ones([2, 6]), ones([2])), x,
                          cotangent=[f32(arange(6)), none])
  wanted, d_wanted = grad(sparsemax, x, cotangent=f32(arange(6)))
  verdicts = i64(stack([near(z[:2], wanted[:2]), near(d_x[:2], d_wanted[:2]), all(isnan(z[2:])), all(d_x[2:] == 0),
                        all(status == i64([SOLVED, SOLVED, INFEASIBLE, NOT_CONVEX]))]))
}

entry failing(x: f32[4, 6]) -> (z) {
  Q, G = eye(6), concat([eye(6), -eye(6)])
  z = quadratic_program(-Q if fault == "concave" else Q, x * (nan if fault == "nan" else 9), G,
                        full([12], -1 if fault == "empty" else 1), iterations=2 if fault == "slow" else 99)
}

entry general(root: f32[2, 4, 4], p: f32[2, 4], G: f32[7, 4], A: f32[2, 1, 4], inside: f32[4]) -> (z) {
  z = quadratic_program(root @ transpose(root) + eye(4), 4 * p, G, G @ inside + 0.5, A, A @ inside)
}
MODEL
table 4 6 >x.csv
holds_for programs.slc -i x.csv --backend interp
holds_for programs.slc -i x.csv
differentiates programs.slc -e general
for fault in 'empty:is infeasible' 'slow:ran out of iterations' "concave:isn't positive definite" 'nan:holds a NaN'; do
  refuses 1 sluice run programs.slc -e failing -i x.csv --backend interp -D "fault=${fault%:*}"
  says "${fault#*:}"
done

cat >others.slc <<'MODEL'
use std.random
use std.regression (center, elastic_net)
use std.solvers (fixed_point, quadratic_program)
use std.special (digamma, erfc, lgamma, log_ndtr, trigamma)
use std.sparse (sparsemax)
use std.structured (Budget, Pair, Xor, budget_sparsemap, lp_sparsemap, sequence_sparsemap, sparsemap, viterbi)
const iterations = 0

fn near(a, b, tolerance = 1e-4) = all(abs(a - b) <= tolerance * (1 + abs(b)))

fn is_fitted(x, y, l1, l2) {
  w, intercept = elastic_net(x, y, l1, l2)
  residual = y - x @ w - intercept
  pull = residual @ x / len(x) - l2 * w
  return near(where(w == 0, clamp(pull, -l1, l1), l1 * sign(w)), pull) and near(mean(residual), 0)
}

entry forward() -> (verdicts) {
  x, z = random.normal(i64(1), [30, 50]), random.normal(i64(2), [3, 4, 5])
  alike = concat([x[:, :1] + 0.01 * x[:, :5], ones([30, 1])], 1)
  rows, transition = z[:, 0], random.normal(i64(3), [5, 5])
  G = concat([eye(5), -eye(5), ones([1, 5])])
  budgeted = quadratic_program(eye(5), -(rows + 1), G, concat([ones([5]), zeros([5]), f32([2])]))
  t = f32([0.3, 0.9, 1.7, 6.5, 7.5, 20, -2.4])
  verdicts = i64(stack([
    is_fitted(x, x[:, :4] @ f32([1, -2, 3, 1]) + 5, 0.01, 0), is_fitted(x, x[:, 7] ** 2, 0.05, 0.1),
    is_fitted(alike, x[:, 0] + x[:, 9], 0.01, 0), is_fitted(x, x[:, 0], 99, 0),
    near(budget_sparsemap(rows + 1, 2), budgeted),
    near(lp_sparsemap(rows + 1, [Budget(fn(mu) = mu, 2)]), budgeted),
    near(lp_sparsemap(z, [Xor(fn(mu) = mu)]), sparsemax(z)),
    near(sequence_sparsemap(z, 0 * transition), sparsemax(z)),
    near(sequence_sparsemap(1000 * z, 1000 * transition)[0], viterbi(z[0], transition)),
    near(lgamma(f32([0.5, 1, 2, 11])), f32([log(pi) / 2, 0, 0, log(3628800)]), 1e-7),
    near(lgamma(t + 1) - lgamma(t), log(abs(t)), 1e-7), near(digamma(t + 1) - digamma(t), 1 / t, 1e-7),
    near(trigamma(f32(1)), pi ** 2 / 6, 1e-7), near(erfc(t), 1 - erf(t), 1e-7),
    near(log_ndtr(0 * t - 100) + 5000, log(1 - 1e-4 + 3e-8) - log(100 * sqrt(2 * pi)), 5e-7)]))
}

entry smooth(x: f32[9, 4], y: f32[9], z: f32[2, 3, 3], w: f32[3, 3]) -> (coefficients, intercept, paths, paired, root, special) {
  return ...elastic_net(x, y, 0.1, 0.05), sequence_sparsemap(z, w),
         lp_sparsemap(z[:, 0] + 0.5, [Budget(fn(mu) = mu, 2), Pair(fn(mu) = mu[:, i64([[0, 1], [1, 2]])], z[:, 1, :2])]),
         fixed_point(fn(r) = tanh(y + r / 2), zeros([9]), 1e-12), lgamma(3 * y) + digamma(3 * y) + log_ndtr(3 * y)
}

entry lasso(x: f32[4, 6]) -> (w) { w, _ = elastic_net(x, x[:, 0], 0.01, iterations=iterations) }
entry factors(x: f32[4, 6]) -> (mu) { mu = lp_sparsemap(x, [Xor(fn(mu) = mu)], iterations=iterations) }
entry mixture(x: f32[4, 6]) -> (mu) { mu = sparsemap(x, fn(s) = one_hot(argmax(s), 6), iterations=iterations) }
MODEL
holds_for others.slc --backend interp
differentiates others.slc -e smooth --tolerance 1e-3
for entry in lasso factors mixture; do
  refuses 1 sluice run others.slc -e $entry -i x.csv --backend interp
  says 'ran out of iterations'
done

cat >zoo.slc <<'MODEL'
use std.random
use structured.feature_selection (D, N, eliminate, rank) with keep=2, step=3, ridge=0.01
use structured.mixed (mixed_dirichlet_entropy)
use structured.sparse_mdp (optimize)

entry process(reward: f32[4, 3], scores: f32[4, 3, 4]) -> (value, q, policy) { return optimize(reward, softmax(scores)) }

# The second column says nothing of y alone, but cancels the noise in the first.
entry forward() -> (verdicts) {
  x = random.normal(i64(1), [N, D])
  y = x[:, 0]
  x = concat([(y + 3 * x[:, 1])[:, none], 3 * x[:, 1:2], x[:, 2:-1], full([N, 1], 0.1)], 1)
  r, order = rank(x, y)
  ranking, support, w = eliminate(x, y)
  verdicts = i64(stack([order[0] == 0, abs(r[1]) < 0.2, r[-1] == 0, all(support == (arange(D) < 2)), max(ranking) == 4,
                        all(abs(w[:2] - f32([1, -1])) < 1e-3),
                        abs(mixed_dirichlet_entropy(zeros([2]), ones([2])) - log(3)) < 1e-6]))
}
MODEL
holds_for zoo.slc -e forward --dim N=200 --dim D=9 --backend interp
for kind in 0 1 2 3; do differentiates zoo.slc -e process -D kind=$kind; done
sluice check zoo.slc -e process --backend interp -D iterations=1 >checked.txt 2>&1 && fail "one iteration is enough"
holds checked.txt 'ran out of iterations'
passes structured/infinity_former -D d_model=3 -D heads=2 -D head_size=2 -D length=4 -D basis=4 -D samples=4 \
  -D width_a=0.2 -D width_b=0.4 --stream S --dim S=3 --backend interp
