#!/usr/bin/env bash
# A full disk and a closed pipe give one error, and leave no temporary or half-written file.
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/common.sh"

cat >model.slc <<'MODEL'
dim T
scale = param([300], 2)
entry forward(x: f32[T]) -> (y: f32[T, 300], total: f32) { return x[:, none] * scale, sum(x) }
entry loss(x: f32[T]) -> (loss: f32) { loss = mean(x) * mean(scale) }
MODEL
table 40 1 >x.csv
for file in total.npy y.npy out; do echo precious >$file; done
sluice build model.slc -e forward --random-weights --target generic -o program

# A limit of 1 KiB on the size of files stands for a disk that fills part of the way through.
on_a_small_disk() { (ulimit -f 1 && exec "$@"); }
to_a_full_disk() { "$@" >/dev/full; }
to_a_closed_pipe() { "$@" >&4; }
mkfifo "$scratch/pipe"
exec 3<>"$scratch/pipe"
exec 4>"$scratch/pipe" 3<&-

for run in 'sluice run model.slc --random-weights --backend interp' ./program; do
  refuses 1 on_a_small_disk $run -i x.csv -o total=total.npy -o y=y.npy
  says "can't write y.npy"
  refuses 1 $run -i x.csv -o total=total.npy -o y=/dev/full
  says /dev/full 'No space left'
  for output in to_a_full_disk to_a_closed_pipe; do
    refuses 1 $output $run -i x.csv -o total=total.npy -o y=-
    says 'standard output'
    refuses 1 $output $run -i x.csv
    says 'standard output'
  done
done

for output in to_a_full_disk to_a_closed_pipe; do
  for command in 'dump model.slc' 'explain model.slc' --man-page; do
    refuses 1 $output sluice $command
    says 'standard output'
  done
done

sluice emit model.slc --target generic -o out
refuses 1 on_a_small_disk sluice emit model.slc -o out
says "can't write out."
refuses 3 on_a_small_disk sluice build model.slc -o out
says "can't write $TMPDIR/"
