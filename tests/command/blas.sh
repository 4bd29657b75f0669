#!/usr/bin/env bash
# --blas hands large products to OpenBLAS, and nothing else depends on it.
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/common.sh"

cat >net.slc <<'END'
use std.nn (Linear)
dim B, T
up = Linear(130, 200)
gate = Linear(200, 150)
down = Linear(150, 3)
entry forward(x: f32[B, T, 130]) -> (y: f32[B, T, 3]) {
  lifted = tanh(up(x))
  h = recur u in lifted over T from h = 0 { next 0.5 * h + sigmoid(gate(u)) }
  y = down(h)
}
END

sluice emit net.slc -o plain
if grep -q cblas plain.c; then fail "the default output calls BLAS"; fi
sluice explain net.slc --blas >explained
prints 2 grep -c 'calls cblas_sgemm' explained # the last product is too small

if ! echo 'int main(void) { return 0; }' | "$CC" -x c - -lopenblas -o probe 2>/dev/null; then
  echo "Skipped the rest: OpenBLAS isn't installed."
  exit
fi
for backend in $compiled_backends; do
  sluice check net.slc --blas --backend "$backend" --dim B=3 --dim T=170 --threads 3 >/dev/null
done

for _ in 1 2 3 4 5; do seq -s, 130; done >x.csv
sluice build net.slc --blas --random-weights --target native -o net
readelf -d net >needs
holds needs libopenblas
prints "$(sluice run net.slc --blas --random-weights -i x.csv)" ./net -i x.csv
