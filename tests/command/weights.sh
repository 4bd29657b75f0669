#!/usr/bin/env bash
# How weights are found: by name, alias and tie, in several files, or by drawing them.
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/common.sh"

cat >affine.slc <<'MODEL'
scale = param([2], uniform(2, 3)) as ["scale", "gamma"]
shift = param([2], 0.5)
tied = shift
spare = param([7], 1)
entry forward(x: f32[2]) -> (y: f32[2]) {
  y = x * scale + shift + tied
}
MODEL
echo 1,10 >x.csv
echo precious >out.npy
checkpoint plain.safetensors 'scale=[2]:[2.0, 3.0]' 'shift=[2]:[1.0, 2.0]'
checkpoint aliased.npz 'gamma=[2]:[2.0, 3.0]' 'tied=[2]:[1.0, 2.0]'
checkpoint both.safetensors 'scale=[2]:[2.0, 3.0]' 'shift=[2]:[1.0, 2.0]' 'tied=[2]:[1.0, 2.0]'
checkpoint untied.safetensors 'scale=[2]:[2.0, 3.0]' 'shift=[2]:[1.0, 2.0]' 'tied=[2]:[1.0, 9.0]'
checkpoint half.safetensors 'gamma=[2]:[4.0, 5.0]' 'offset=[1]:[1.0]' 'other=[1]:[1.0]'
checkpoint misshapen.safetensors 'scale=[1, 2]:[2.0, 3.0]' 'shift=[2]:[1.0, 2.0]'

for backend in $backends; do
  run=(sluice run affine.slc --backend "$backend" -i x.csv)
  for file in plain.safetensors aliased.npz both.safetensors; do
    prints 'y: f32[2] = 4 34' "${run[@]}" -w $file 2>notes.txt
    [[ ! -s notes.txt ]] || fail "a note for $file: $(cat notes.txt)"
  done
  prints 'y: f32[2] = 6 54' "${run[@]}" -w plain.safetensors -w half.safetensors 2>notes.txt
  prints 'note: unused weights: `offset`, `other`' cat notes.txt
  prints 'y: f32[2] = 3 104' "${run[@]}" -w plain.safetensors -w scale=x.csv
  prints 'y: f32[2] = 5 51' "${run[@]}" -w half.safetensors --random-weights 2>notes.txt

  refuses 1 "${run[@]}" -o out.npy
  says -w --random-weights '`scale`'
  refuses 1 "${run[@]}" -o out.npy -w half.safetensors
  says half.safetensors '`shift` (f32[2], also called `tied`)' '`offset`'
  refuses 1 "${run[@]}" -o out.npy -w misshapen.safetensors
  says '`scale`' '[1, 2]' '[2]' misshapen.safetensors
  refuses 1 "${run[@]}" -o out.npy -w untied.safetensors
  says '`shift` and `tied`' differ
  refuses 1 "${run[@]}" -o out.npy -w x.csv
  says 'not a checkpoint'
done
for command in emit build; do
  refuses 1 sluice $command affine.slc -o out -w half.safetensors
  says '`shift`'
done

# A transposed matrix has the right number of elements, and is still refused.
printf 'w = param([2, 3], 1)\nentry forward() -> (y: f32[2, 3]) { y = w }\n' >matrix.slc
checkpoint transposed.safetensors 'w=[3, 2]:[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]'
refuses 1 sluice run matrix.slc -w transposed.safetensors -o out.npy
says '`w`' '[3, 2]' '[2, 3]'

# Random weights follow their initialisers, and the seed alone.
cat >draws.slc <<'MODEL'
u = param([20000], uniform(2, 4))
n = param([20000], normal(-1, 3))
entry forward() -> (moments: f32[5]) {
  moments = stack([min(u), max(u), mean(u), mean(n), sqrt(var(n))])
}
entry first() -> (y: f32[3]) {
  y = n[:3]
}
MODEL
sluice run draws.slc --backend interp --random-weights -o moments.csv
paste moments.csv <(printf '%s\n' 2 4 3 -1 3) | awk '($1 - $2) ^ 2 > 0.01 { exit 1 }' ||
  fail "the moments are $(cat moments.csv)"
drawn=$(sluice run draws.slc -e first --backend interp --random-weights --seed 7)
for backend in $compiled_backends; do
  prints "$drawn" sluice run draws.slc -e first --backend "$backend" --random-weights --seed 7
done
[[ $drawn != "$(sluice run draws.slc -e first --backend interp --random-weights --seed 8)" ]] ||
  fail "the seed is ignored"
