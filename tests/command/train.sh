#!/usr/bin/env bash
# Training learns, on every back end and as a standalone trainer, and leaves the files it should.
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/common.sh"

write_learner_model

for backend in $backends; do
  quietly sluice train learner.slc --backend "$backend" --steps 120 --dim N=16 -o "$backend.safetensors"
  result validation_loss '< 0.02'
  result validation_close '> 0.95'
  unpack "$backend" 2>notes.txt
  [[ ! -s notes.txt ]] || fail "a note about the optimiser's tensors: $(cat notes.txt)"
done
for backend in $backends; do agree "$backend.front.csv" interp.front.csv; done
says 'training 25 parameters on generated examples, 16 a step' 'step 120/120  loss' 'steps/s' 'left'
! grep -q $'[\r\033]' "$scratch/stderr" || fail "a bar was drawn on a file"
prints step,seconds,loss,rate,gradient_norm,validation_loss,validation_close head -1 c.metrics.csv
prints '120 20' awk -F , 'NR > 1 && $1 == NR - 1 { rows++; validated += $6 != "" } END { print rows, validated }' c.metrics.csv
prints 2 grep -c '<polyline' c.loss.svg
! grep -qiE 'nan|inf' c.loss.svg || fail "the plot has a point that isn't finite"

# The standalone trainer computes the same bits, on any number of threads.
sluice build learner.slc --trainer --target native --dim N=16 -o trainer
quietly ./trainer --steps 120 --threads 1 -o alone.safetensors
cmp alone.safetensors c.safetensors
prints "$(timeless c)" timeless alone
if command -v readelf >/dev/null; then
  needed=$(readelf -d trainer | grep NEEDED | grep -vE '\[(lib[cm]\.so|ld-linux)' || true)
  [[ -z $needed ]] || fail "the trainer needs $needed"
fi
./trainer --help >help.txt
holds help.txt 'x: f32[N, 2]' --validate-every --seed
sluice build learner.slc -e show -o plain
! grep -qF validate-every plain || fail "the training loop is in an executable that doesn't train"

if command -v script >/dev/null; then
  TERM=xterm script -qec './trainer --steps 5 -o bar.safetensors' bar.txt </dev/null >/dev/null
  holds bar.txt '[###-------------] step 1/5'
fi

# Accumulation cuts up one batch, and the seed decides what is in it.
quietly ./trainer --steps 120 --dim N=4 --accumulate 4 -o pieces.safetensors
unpack pieces
agree pieces.front.csv c.front.csv
timeless pieces | tail -1 >pieces.csv
timeless c | tail -1 >whole.csv
agree pieces.csv whole.csv
quietly ./trainer --steps 120 --seed 1 -o other.safetensors
[[ $(timeless other | sed -n 2p) != "$(timeless c | sed -n 2p)" ]] || fail "the seed changed nothing"

# Frozen parameters stay as -w gave them, and the others move.
quietly sluice train learner.slc --freeze 'first.*' -w other.safetensors --steps 9 -o tuned.safetensors
says 'training 7 parameters'
unpack other
unpack tuned
cmp tuned.front.csv other.front.csv
! cmp -s tuned.back.csv other.back.csv || fail "nothing was trained"

# A target ends the run at the first validation that meets it, and for good.
for _ in first again; do
  quietly ./trainer --steps 900 --validate-every 2 --stop-above close=0.9 --stop-below loss=0.1 -o met.safetensors
  says 'reached the target'
  result step "== $(awk -F , 'NR > 1 && $6 != "" && $6 <= 0.1 && $7 >= 0.9 { print $1; exit }' met.metrics.csv)"
done
quietly ./trainer --steps 900 --time-limit 1e-9 -o late.safetensors
says 'reached the time limit at step 1;'

# --best keeps the lowest validation, here of data that training moves away from, across a resume.
table 40 2 >x.csv
awk -F , '{ print ($1 - 0.5 * $2) / 3 }' x.csv >y.csv
for steps in 30 60; do
  quietly ./trainer --steps $steps --validate-every 1 --validation-input x=x.csv --validation-input y=y.csv \
    --best best.safetensors --export last.safetensors -o apart.safetensors
done
for run in best last; do
  sluice run learner.slc -e evaluate -w $run.safetensors -i x=x.csv -i y=y.csv -o loss=$run.csv 2>/dev/null
  ! grep -qF optimizer. $run.safetensors || fail "$run.safetensors holds the optimiser"
done
tail -n +2 apart.metrics.csv | cut -d , -f 6 >losses.csv
sort -g losses.csv | sed -n 1p >lowest.csv
tail -1 losses.csv >final.csv
! cmp -s lowest.csv final.csv || fail "the last step is the best, so this shows nothing"
agree best.csv lowest.csv
agree last.csv final.csv
