#!/usr/bin/env bash
# Complex arguments, results and weights: in files, streams, prints, executables and training.
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/common.sh"

run() {
  sluice run --backend interp "$@"
}

cat >turn.slc <<'MODEL'
dim T
by = param([], 1j, c64)
entry forward(z: c64[T]) -> (h: c64[T]) { h = recur z_t in z over T from h = 0 { next by * h + z_t } }
MODEL
echo 'entry forward() -> (z, by) { return c64([1 + 2j, 3j, -1]), c64(-1j) }' >given.slc
run given.slc -o z=z.npy -o z=z.npz -o z=z.safetensors -o z=z.csv -o by=by.safetensors
holds z.npy "'descr': '<c8'" "'shape': (3,)"
holds by.safetensors '"dtype":"C64","shape":[]'
prints $'1,2\n0,3\n-1,0' cat z.csv

turned='h: c64[3] = 1+2j 2+2j 1-2j'
for file in z.npy z.npz z.safetensors z.csv; do
  prints "$turned" run turn.slc -w by.safetensors -i "$file"
done
prints "$turned" sluice run turn.slc -w by.safetensors -i z.npy --stream T --chunk 2
sluice dump turn.slc >turn.ir
prints "$turned" run turn.ir -w by.safetensors -i z.npy
sluice build turn.slc -w by.safetensors -o turn
prints "$turned" ./turn -i z.npy

# Real data is the real parts, unless it has the axis for both.
printf '1\n2\n' >x.csv
prints 'h: c64[2] = 1+0j 2-1j' run turn.slc -w by.safetensors -i x.csv
checkpoint pairs.safetensors 'by=[2]:[0.0, -1.0]'
prints "$turned" run turn.slc -w pairs.safetensors -i z.npy

checkpoint real.safetensors 'by=[]:[1.0]'
refuses 1 run turn.slc -w real.safetensors -i z.npy
says 'is f32[] in real.safetensors, but the model needs c64[]'
echo 'dim T, C; entry forward(x: f32[T, C]) -> (y) { y = x }' >real.slc
refuses 1 run real.slc -i z.npy
says 'is complex, but `x` is f32[T, C]'

prints $'h: c64[3] = 1+2j 2+2j 1-2j\ngrad.z: c64[3] = -1+2j 0+2j -1+0j\ngrad.by: c64 = 2+4j' \
  run turn.slc -w by.safetensors -i z.npy --vjp h=z.npy

cat >inside.slc <<'MODEL'
dim T
fn turn(z: c64[T], by: c64) = [recur z_t in z over T from h = 0 { next by * h + z_t }, sum(z)]
entry forward(z: c64[T]) -> (h, total) {
  live = stream(turn, T)
  state, first = live.push(live.reset(-1j), z[:1])
  state, rest = live.push(state, z[1:])
  print("both", first, abs(z[1]))
  print(full([101], 3 - 4j, c64))
  return concat([first, rest]), live.query(state, -1j)
}
MODEL
quietly run inside.slc -i z.npy
prints "$turned"$'\ntotal: c64 = 0+5j' cat "$scratch/stdout"
says 'both (1): c64[1] = [1+2j]' 'both (2): f32[] = 3' 'c64[101], magnitudes min 5, mean 5, max 5' '3-4j, ...,'

# The two parts of an element share its draws, and each element has its own.
cat >ring.slc <<'MODEL'
w = param([200], polar(uniform(2, 3), uniform(-pi, pi)), c64)
entry forward() -> (y) { y = all(2 <= abs(w) <= 3) and abs(mean(w)) < 0.5 and var(abs(w)) > 0.05 }
MODEL
prints 'y: bool = true' run ring.slc --random-weights

cat >learn.slc <<'MODEL'
use std.optim (AdamW)
dim N
by = param([], 1, c64)
optimizer = AdamW(rate=0.05, weight_decay=0)
entry loss(z: c64[N]) -> (loss: f32) { loss = mean(abs(by * z - (2 - 1j) * z) ** 2) }
entry forward() -> (y) { y = abs(by - (2 - 1j)) < 0.01 }
MODEL
for steps in 100 300; do
  quietly sluice train learn.slc -i z=z.npy --dim N=3 --steps $steps --backend interp -o learnt.safetensors
done
holds learnt.safetensors '"by":{"dtype":"C64","shape":[]'
prints 'y: bool = true' run learn.slc -w learnt.safetensors
