#!/usr/bin/env bash
# Training refuses wrong flags, and files that aren't its own, before it changes anything.
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/common.sh"

write_learner_model
train=(sluice train learner.slc --backend interp --validation-size 2)
quietly "${train[@]}" --steps 2 -o run.safetensors --best best.safetensors
table 8 2 >x.csv
table 8 1 >y.csv

# try STATUS MESSAGE FLAGS...
try() {
  refuses "$1" "${train[@]}" "${@:3}"
  says "$2"
}
try 2 'needs -o' --steps 4
try 2 'needs --steps' -o new.safetensors
train+=(--steps 4)
try 2 'takes a .safetensors file' -o new.npz
try 2 'named as an output twice' -o new.safetensors --best new.safetensors
try 2 'a fraction below 1' -o new.safetensors -i x=x.csv -i y=y.csv --validation 10
try 2 'needs --validation' -o new.safetensors -i x=x.csv -i y=y.csv
try 2 'validation gives `loss`, `close`' -o new.safetensors --stop-above accuracy=1
try 2 'METRIC=VALUE' -o new.safetensors --stop-below 0.1
try 1 'no dimension `B`' -o new.safetensors --dim B=2
try 1 'would be empty' -o new.safetensors --dim N=0
try 1 "can't write absent/new.safetensors" -o absent/new.safetensors
try 1 "can't write absent/plot.svg" -o new.safetensors --plot absent/plot.svg
try 1 "can't read absent.safetensors" -o new.safetensors -w absent.safetensors
OMPI_COMM_WORLD_SIZE=2 try 2 'has no MPI' -o new.safetensors

try 1 'from a run with --seed 0, not 1' -o run.safetensors --seed 1
try 1 'its `first.weight` is f32[6, 2], not f32[7, 2]' -o run.safetensors -D width=7 --allow-changes
try 1 'this one has no `optimizer.' -o run.safetensors --freeze 'first.*' --allow-changes
try 1 'other code or constants' -o run.safetensors -D rate=0.01
LC_ALL=C sed 's/"sluice.checkpoint":"1"/"sluice.checkpoint":"2"/' run.safetensors >later.safetensors
try 1 'the checkpoint format 2' -o later.safetensors
LC_ALL=C sed 's/"sluice.step":"2"/"sluice.step":"x"/' run.safetensors >odd.safetensors
try 1 'metadata is damaged' -o odd.safetensors
head -c 900 run.safetensors >short.safetensors
try 1 'truncated' -o short.safetensors

checkpoint foreign.safetensors 'w=[1]:[0.5]'
try 1 'is no checkpoint to resume' -o foreign.safetensors
try 1 'is no checkpoint to resume' -o best.safetensors
for flag in --best --export; do
  try 1 "foreign.safetensors exists and won't be overwritten" -o new.safetensors $flag foreign.safetensors
  try 1 "run.safetensors exists and won't be overwritten" -o new.safetensors $flag run.safetensors
done
try 1 "x.csv exists and won't be overwritten" -o new.safetensors --metrics x.csv
try 1 "x.csv exists and won't be overwritten" -o new.safetensors --plot x.csv
echo step,seconds,loss,other >other.csv
try 1 'has other columns' -o run.safetensors --metrics other.csv

# A comment or another batch size is no change, and a constant may change on request.
echo '# a remark' >>learner.slc
quietly "${train[@]}" -o run.safetensors --dim N=3
holds run.safetensors '"sluice.random_counter":"70"'
quietly "${train[@]}" -o run.safetensors --steps 5 -D rate=0.01 --allow-changes
says 'resuming run.safetensors at step 4'

refuses 2 sluice build learner.slc --trainer --shared -o trainer
refuses 2 sluice build learner.slc --trainer -w run.safetensors -o trainer
refuses 2 sluice build learner.slc --mpi -o trainer
says '--mpi needs --trainer'
MPICC=./absent refuses 3 sluice build learner.slc --trainer --mpi --target native -o trainer
