#!/usr/bin/env bash
# However a run ends, it keeps a good checkpoint, and resumes to the bits of an unbroken run.
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/common.sh"

write_learner_model
table 50 2 >x.csv
table 50 1 >y.csv
sluice build learner.slc --trainer -D noise=0.25 --target native -o trainer
mkfifo log

# cut_short SIGNAL STATUS COMMAND...: signals the run after 150 lines. It can't have finished by
# then, since the pipe holds far fewer than the 4000 that it prints.
cut_short() {
  local signal=$1 expected=$2 status=0 process
  shift 2
  "$@" >/dev/null 2>log &
  process=$!
  {
    for _ in {1..150}; do read -r _; done
    kill "-$signal" $process
    cat >"$scratch/stderr"
  } <log
  wait $process 2>/dev/null || status=$?
  [[ $status == "$expected" ]] || fail "SIG$signal gave the status $status"
}

for data in '--validation-size 4' '-i x=x.csv -i y=y.csv --validation 0.1'; do
  read -ra run <<<"./trainer $data --dim N=4 --steps 4000 --validate-every 1 --checkpoint-every 130"
  rm -f whole.* cut.*
  quietly "${run[@]}" -o whole.safetensors
  cut_short KILL 137 "${run[@]}" -o cut.safetensors
  printf '9,0.5,1.' >>cut.metrics.csv # as if the kill came in the middle of a row
  cut_short KILL 137 "${run[@]}" -o cut.safetensors
  for ending in 'INT 130' 'TERM 143' 'USR1 0'; do
    cut_short "${ending% *}" "${ending#* }" "${run[@]}" -o cut.safetensors
    step=$(tail -1 cut.metrics.csv | cut -d , -f 1)
    says "interrupted at step $step;"
    holds cut.safetensors "\"sluice.step\":\"$step\""
  done
  quietly "${run[@]}" -o cut.safetensors
  says "resuming cut.safetensors at step $step"
  cmp cut.safetensors whole.safetensors
  prints "$(timeless whole)" timeless cut
  prints "$(grep -c . whole.loss.svg)" grep -c . cut.loss.svg
done
cut_short INT 130 sluice train learner.slc --steps 4000 --validate-every 1 --checkpoint-every 5000 -o own.safetensors
says 'interrupted at step'
unpack own

# A second trainer keeps off the files of one that is running.
./trainer --steps 4000 --validate-every 1 --checkpoint-every 5000 -o busy.safetensors >/dev/null 2>log &
{
  read -r _
  ! ./trainer --steps 4000 -o busy.safetensors 2>second.txt || fail "two trainers shared a run"
  cat >/dev/null
} <log
wait $!
holds second.txt 'another trainer is writing busy.metrics.csv'

# Each of these breaks at its eighth step.
cat >broken.slc <<'MODEL'
use std.optim (Optimizer)
const part = "loss"
weight = param([2], 1)
count = buffer([])
fn rule(p, rate, step) = record(value=p.value + rate / (7 - step if part == "update" else 1))
optimizer = Optimizer(rule)
entry loss() -> (loss: f32, next.count) {
  if part == "loss" { return sum(weight) * sqrt(6.5 - count), count + 1 }
  return sum(sqrt(weight * (7 - count if part == "gradient" else 1))), count + 1
}
entry evaluate() -> (loss: f32) { loss = count }
MODEL
for case in 'loss:the loss is NaN at step 8' 'gradient:the gradient of `weight` is NaN or infinite at step 8' \
  'update:`weight` is NaN or infinite after step 8'; do
  part=${case%%:*} status=0
  run=(sluice train broken.slc -D "part=$part" --backend interp --checkpoint-every 4)
  "${run[@]}" --steps 20 -o "$part.safetensors" 2>"$scratch/stderr" || status=$?
  [[ $status == 1 ]] || fail "a NaN $part gave the status $status"
  says "error: ${case#*:}; $part.safetensors keeps step 4"
  holds "$part.safetensors" '"sluice.step":"4"'
  quietly "${run[@]}" --steps 6 -o "$part.safetensors"
  prints 1,2,3,4,5,6 paste -sd , <(tail -n +2 "$part.metrics.csv" | cut -d , -f 1)
done
