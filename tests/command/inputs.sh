#!/usr/bin/env bash
# How inputs become arguments, and results become files or text.
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/common.sh"

# echo_model TYPE: a model that returns its argument.
echo_model() {
  printf 'dim B, T, C\nentry forward(x: %s) -> (y: %s) {\n  y = x\n}\n' "$1" "$1" >echo.slc
}
run=(sluice run echo.slc --backend interp)
printf '1,2\n3,4\n5,6\n' >two.csv
printf '1\n2\n3\n' >one.csv
echo 1,2,3 >row.csv
echo 7 >number.csv
printf 'Hi\n' >text.txt

echo_model 'f32[T, 2]'
prints $'y: f32[3, 2]\n  1 2\n  3 4\n  5 6' "${run[@]}" -i two.csv
"${run[@]}" -i two.csv -o two.npy -o two.npz
echo_model 'f32[B, T, 2]'
for input in two.csv x=two.npy x=two.npz; do
  prints $'y: f32[1, 3, 2]\n  1 2\n  3 4\n  5 6' "${run[@]}" -i $input
done
prints $'1,2\n3,4\n5,6' "${run[@]}" -i csv:- -o - <two.csv
refuses 1 "${run[@]}" -i two.npz
says 'no input gives `x`'
refuses 1 "${run[@]}" -i two.csv --dim T=4
says '[3, 2]' 'f32[B, 4, 2]'

echo_model 'f32[B, T, 1]'
prints $'y: f32[1, 3, 1]\n  1\n  2\n  3' "${run[@]}" -i one.csv
echo_model 'i64[B, T]'
prints 'y: i64[1, 3] = 1 2 3' "${run[@]}" -i one.csv
prints 'y: i64[1, 3] = 72 105 10' "${run[@]}" -i x=text.txt
echo_model 'f32[T, C]'
refuses 2 "${run[@]}" -i one.csv
says 'either axis' '--dim C=1'
prints $'y: f32[3, 1]\n  1\n  2\n  3' "${run[@]}" -i one.csv --dim C=1
prints 'y: f32[1, 3] = 1 2 3' "${run[@]}" -i one.csv --dim T=1
sluice build echo.slc --target generic -o echo
refuses 2 ./echo -i one.csv
prints $'y: f32[3, 1]\n  1\n  2\n  3' ./echo -i one.csv --dim C=1
echo_model 'i32[T]'
prints 'y: i32[3] = 1 2 3' "${run[@]}" -i one.csv
prints 'y: i32[3] = 1 2 3' "${run[@]}" -i row.csv
: >empty.txt
prints 'y: i32[0]' "${run[@]}" -i empty.txt
echo_model f32
prints 'y: f32 = 7' "${run[@]}" -i number.csv

echo_model 'f32[T]'
# Numbers in a text file aren't its bytes.
cp one.csv one.txt
for input in one.txt -; do
  refuses 1 "${run[@]}" -i $input <one.csv
  says 'taken as text' csv:
done
prints 'y: f32[3] = 1 2 3' "${run[@]}" -i csv:one.txt
prints 'y: f32[3] = 72 105 10' "${run[@]}" -i text:text.txt
seq 1 200 >long.csv
prints $'y: f32[200], from 1 to 200, mean 100.5\n  1 2 3 4 ... 197 198 199 200' "${run[@]}" -i long.csv

# A dimension may be known only through a formula, or not at all.
cat >formula.slc <<'MODEL'
dim T, N
entry forward(x: f32[2 * T + 1]) -> (y: f32[T], count: i64[N]) {
  y = x[:T]
  count = arange(N)
}
MODEL
run=(sluice run formula.slc --backend interp)
prints $'y: f32[1] = 1\ncount: i64[2] = 0 1' "${run[@]}" -i one.csv --dim N=2
refuses 2 "${run[@]}" -i one.csv
says '--dim N='
refuses 1 "${run[@]}" -i long.csv --dim N=2
says '[200, 1]' 'f32[2*T + 1]'

# A file's tensors go by name, and one of them can be replaced.
cat >pair.slc <<'MODEL'
entry add(a: f32[3], b: f32[3]) -> (y: f32[3]) { y = a + b }
entry subtract(a: f32[3], b: f32[3]) -> (y: f32[3]) { y = a - b }
MODEL
checkpoint pair.safetensors 'b=[3]:[1.0, 1.0, 1.0]' 'a=[3]:[10.0, 20.0, 30.0]'
run=(sluice run pair.slc --backend interp -i pair.safetensors)
prints 'y: f32[3] = 9 19 29' "${run[@]}" -e subtract
prints 'y: f32[3] = 11 22 33' "${run[@]}" -e add -i b=row.csv
refuses 2 "${run[@]}" -e add -i pair.safetensors
says twice
refuses 2 "${run[@]}"
says '`add`, `subtract`'

# Sound keeps its sample rate: 16-bit mono at 8000 Hz, of the samples 0.5 and -0.25.
printf 'RIFF\x28\0\0\0WAVEfmt \x10\0\0\0\1\0\1\0\x40\x1f\0\0\x80\x3e\0\0\2\0\x10\0data\4\0\0\0\0\x40\0\xe0' >in.wav
echo_model 'f32[B, T]'
sluice run echo.slc --backend interp -i in.wav -o out.wav
prints 'y: f32[1, 2] = 0.5 -0.25' sluice run echo.slc --backend interp -i out.wav
cmp <(head -c 28 in.wav | tail -c 4) <(head -c 28 out.wav | tail -c 4)
