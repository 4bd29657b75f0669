#!/usr/bin/env bash
# A checkpoint outlives the version of Sluice that wrote it, but not a change to its model.
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/common.sh"

# A run that Sluice 0.1.0 began ends with the weights of that release's unbroken run.
data=$root/tests/command/data
show=(sluice run "$data/line.slc" -e show --backend interp)
"${show[@]}" -w "$data/line_finished.safetensors" -o expected.csv
sluice build "$data/line.slc" --trainer --target native -o trainer
finishes() {
  rm -f line.*
  cp "$data/line_interrupted.safetensors" line.safetensors
  refuses 1 "$@" --steps 2000 --dim N=4 -o line.safetensors --seed 1
  says 'from a run with --seed 0'
  quietly "$@" --steps 2000 --dim N=4 -o line.safetensors
  says 'resuming line.safetensors at step 1009'
  "${show[@]}" -w line.safetensors -o actual.csv
  agree actual.csv expected.csv
  # If this model's hash ever changes, so must the name of the scheme.
  holds line.safetensors '"sluice.model":"source1:a659e395fd7dce56"'
}
finishes sluice train "$data/line.slc"
finishes ./trainer

# begin COMMAND... starts a run, which the next two try to go on with.
begin() {
  rm -f run.*
  quietly "$@" --backend interp --steps 1 -o run.safetensors
}
same() {
  quietly "$@" --backend interp --steps 1 -o run.safetensors
}
other() {
  refuses 1 "$@" --backend interp --steps 1 -o run.safetensors
  says 'other code or constants'
}

mkdir first
echo 'fn twice(x) = 2 * x' >first/part.slc
cat >first/model.slc <<'MODEL'
use part (twice)
use std.optim (SGD)
const goal = 1.0
a, b = param([], 0), param([], 0)
optimizer = SGD(rate=0.1)
entry loss() -> (loss: f32) { loss = (twice(a) + b - goal) ** 2 }
entry rival() -> (loss: f32) { loss = (a - b) ** 2 }
MODEL
begin sluice train first/model.slc
cp -r first second
sed -i 's/{ /{  # a remark\n\n  /; s/ }/\n}/; s/ = /=/' second/*.slc
same sluice train second/model.slc
same sluice train first/model.slc -D goal=1
other sluice train first/model.slc -D goal=2
other sluice train first/model.slc -e rival
other sluice train first/model.slc --freeze b
sed -i 's/2/3/' second/part.slc
other sluice train second/model.slc
echo '{"goal": 2}' >goal.json
other sluice train first/model.slc --config goal.json
begin sluice train first/model.slc --config goal.json
same sluice train first/model.slc -D goal=2.0

# Another release has other text in its standard library and its zoo.
library=release/share/sluice/models
mkdir -p $library
cp "$build/sluice" release
cp -r "$root/models/std" first/*.slc $library
begin release/sluice train $library/model.slc
echo '_added = 1' | tee -a $library/std/optim.slc $library/part.slc >>$library/model.slc
same release/sluice train $library/model.slc
other release/sluice train $library/model.slc -D goal=2
cp $library/model.slc $library/sibling.slc
other release/sluice train $library/sibling.slc

# An ONNX model is known by its bytes. This one's result is the sum of Tanh(x * w).
table 4 2 >x.csv
onnx=(-e forward -i x=x.csv --validation 0.25)
begin sluice train "$data/squash.onnx" "${onnx[@]}"
cp "$data/squash.onnx" moved.onnx
same sluice train moved.onnx "${onnx[@]}"
LC_ALL=C sed -i s/Tanh/Relu/ moved.onnx
other sluice train moved.onnx "${onnx[@]}"
