#!/usr/bin/env bash
# --enable tree against the interpreter's dense form, on seeded keys. Those are multiples of 1/16, so
# scores are exact in any order, and ties and duplicates abound. SLUICE_SEED and SLUICE_SEEDS choose.
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/common.sh"

cat >search.slc <<'MODEL'
use std.random
use std.sparse (sparsemax)
const spread = 0.0
const poisoned = false
dim B, M >= 5

entry forward(keys: f32[M, 6], values: f32[M, 9], q: f32[B, 6], scale: f32[B, 1]) -> (p, support, y, top, which) {
  p = sparsemax(scale * (q @ keys.T))
  support = i64(p > 0)
  y = p @ values
  top, which = topk((-q) @ keys.T, 5)
}

# The last key is far from every query's support. A negative scale turns one query's order around.
entry sample(seed: i64) -> (keys, values, q, scale) {
  a, b, c, d, e = random.split_key(seed, 5)
  fn coarse(x) = round(16 * x) / 16
  centers = random.normal(a, [40, 6], std=2)
  is_last = arange(M)[:, none] == M - 1
  keys = where(is_last, 0, coarse(centers[random.integers(b, [M], 0, 40)] + random.normal(c, [M, 6], std=spread)))
  values = where(is_last and poisoned, nan, random.normal(d, [M, 9]))
  scale = where(arange(B)[:, none] == 4 and not poisoned, -1, 0.5 + f32(arange(B)[:, none] % 2))
  return keys, values, coarse(random.normal(e, [B, 6], std=2)), scale
}
MODEL
sluice build search.slc -e forward --enable tree --disable support --stream B --target native \
  --backend "$(grep -o llvm <<<"$backends" || echo c)" -o search

results=(p support y top which)
outputs() { for result in "${results[@]}"; do printf -- '-o\n%s=%s.%s.csv\n' "$result" "$1" "$result"; done; }
mapfile -t wanted < <(outputs wanted)
mapfile -t got < <(outputs got)

# draw SEED KEYS QUERIES FLAGS...
draw() {
  echo "$1" >seed.csv
  sluice run search.slc -e sample --backend interp -i seed=seed.csv --dim M="$2" --dim B="$3" "${@:4}" -o inputs.safetensors
}

# finds_the_same FLAGS...
finds_the_same() {
  ./search -i inputs.safetensors --threads 1 "${got[@]}" "$@"
  for result in p y; do agree "got.$result.csv" "wanted.$result.csv"; done
  for result in support top which; do cmp "got.$result.csv" "wanted.$result.csv" || fail "$result differs"; done
}

solve_densely() { sluice run search.slc --backend interp -i inputs.safetensors "${wanted[@]}"; }

# From nothing but duplicates to no clusters at all, and from too few keys for a tree to a few thousand.
spreads=(0.0 0.03 0.2 3.0) counts=(2000 1025 256 3000 40)
for ((seed = ${SLUICE_SEED:-1}; seed < ${SLUICE_SEED:-1} + ${SLUICE_SEEDS:-8}; seed++)); do
  echo "seed $seed"
  draw $seed "${counts[seed % 5]}" 5 -D spread="${spreads[seed % 4]}"
  solve_densely
  finds_the_same --stream B --chunk $((1 + seed % 3))
done

# The dense form would multiply the last key's NaN by zero. So these show that the search is taken: with
# a tree in the state, and with one that a call builds for its many queries.
draw 1 2049 385 -D spread=0.03 -D poisoned=true
./search -i inputs.safetensors --threads 1 --stream B --chunk 4 -o y=streamed.csv
./search -i inputs.safetensors --threads 1 -o y=whole.csv
agree streamed.csv whole.csv
