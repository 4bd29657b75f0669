#!/usr/bin/env bash
# A stream reads its input as it arrives and writes as it goes, and gives what a whole run does.
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/common.sh"

# `forward` looks ahead, so it has a tail.
cat >model.slc <<'MODEL'
const sample_rate = 16000
dim B, T
entry forward(x: f32[B, T]) -> (y: f32[B, T], peak: f32[B]) {
  return 0.5 * x + 0.25 * pad(x, 1, after=3)[:, 3:], max(x, axis=1)
}
entry total(x: f32[T, 1]) -> (y) { y = cumsum(x, axis=0) }
entry mix(a: f32[T, 2], b: f32[T], gain: f32) -> (y, across) { return a - gain * b[:, none], transpose(a) }
entry turn(x: c64[T]) -> (y) { y = x * x }
entry count(x: i64[T]) -> (y) { y = x + 1 }
entry pairs(x: f32[T]) -> (y) {
  require T % 2 == 0
  y = sum(reshape(x, [-1, 2]), 1)
}
entry attend(x: f32[T, 1]) -> (y) {
  y = softmax(where(arange(T)[:, none] >= arange(T), x @ x.T, -inf)) @ x
}
MODEL
sluice build model.slc --stream T --target generic -o model
stream=(./model --stream T)
sox() { command sox -V1 -D "$@"; }
noise() { sox -R -n -r "$1" -c "$2" -b 16 "${@:3}" synth 3 noise vol 0.5; }
noise 16000 1 in.wav
noise 44100 1 fast.wav
noise 16000 2 stereo.wav
./model -i in.wav -o y=whole.wav -o y=whole.csv -o y=whole.npy -o peak=peak.csv
prints '48000 1' echo "$(soxi -s whole.wav) $(soxi -c whole.wav)"

# From a file and from pipes, in pushes of any length.
"${stream[@]}" -i in.wav -o y=got.wav -o y=got.csv -o y=got.npy -o peak=got_peak.csv
for kind in wav csv npy; do cmp "got.$kind" "whole.$kind"; done
cmp got_peak.csv peak.csv
noise 16000 1 -t wav - | sluice run model.slc --stream T --chunk 777 -i - -o y=got.wav
cmp got.wav whole.wav
sox in.wav -t raw -e signed -b 24 -B - | "${stream[@]}" -i raw,s24be:- -o y=wav:- >got.wav
cmp got.wav whole.wav
"${stream[@]}" -i in.wav -o y=- -o peak=csv:- | cmp - <(cat whole.csv peak.csv)
prints "$(./model -i in.wav)" "${stream[@]}" -i in.wav --warm-up 5

# sox reads a header without a length to the end, and has nothing to warn of.
noise 16000 1 -t wav - | "${stream[@]}" -i - -o y=wav:- | command sox -t wav - -t f32 got.f32 2>warnings
cmp got.f32 <(sox whole.wav -t f32 -)
[[ ! -s warnings ]] || fail "$(cat warnings)"

# Resampling doesn't depend on the pieces, on the way in or out.
quietly ./model -i fast.wav -o y=slow.wav -o y=wav,s16,44100hz:back.wav
noise 44100 1 -t raw - | quietly "${stream[@]}" -i raw,s16,44100hz:- -o y=got.wav -o y=wav,s16,44100hz:got_back.wav
says 'standard input: resampled from 44100 Hz'
cmp got.wav slow.wav
cmp got_back.wav back.wav

# Several inputs, one of them in memory, and a result whose time runs across.
echo 0.5 >gain.csv
./model -e mix -i a=stereo.wav -i b=whole.wav -i gain=gain.csv -o y=mixed.wav -o across=across.csv
for b in whole.wav whole.csv; do
  "${stream[@]}" -e mix -i a=<(cat stereo.wav) -i "b=$b" -i gain=gain.csv -o y=got.wav -o across=got.csv
  cmp got.wav mixed.wav
  cmp got.csv across.csv
done
sox in.wav short.wav trim 0 2.5
refuses 1 "${stream[@]}" -e mix -i a=stereo.wav -i b=short.wav -i gain=gain.csv -o y=got.wav
says '`b` (short.wav) ends after 40000 positions' '`a` (stereo.wav) goes on'

# Two channels are the parts of complex numbers, and one channel is their real parts.
for input in stereo.wav in.wav; do
  "${stream[@]}" -e turn -i $input -o raw,f32:- | cmp - <(./model -e turn -i $input -o raw,f32:-)
done

# start COMMAND...: it runs beside the test, which writes to it on 3 and reads from it on 4.
mkfifo "$scratch/to" "$scratch/from"
start() {
  "$@" <"$scratch/to" >"$scratch/from" 2>"$scratch/stderr" &
  child=$!
  exec 3>"$scratch/to" 4<"$scratch/from"
}
ends_with() {
  local status=0
  wait "$child" || status=$?
  exec 3>&- 4<&-
  [[ $status == "$1" ]] || fail "it exited with $status, not $1: $(cat "$scratch/stderr")"
}
answers() {
  local line
  printf '%s\n' "$1" >&3
  read -r -t 60 -u 4 line || fail "no answer to $1"
  [[ $line == "$2" ]] || fail "the answer to $1 is $line, not $2"
}

# Each row is answered before the next is sent.
for command in './model' 'sluice run model.slc'; do
  start $command -e total --stream T -i csv:- -o -
  answers $'level\n1' 1
  answers 2 3
  answers 0.5 3.5
  exec 3>&-
  ends_with 0
done

# A state that grows needs its capacity.
start "${stream[@]}" -e attend --capacity 2 -i csv:- -o -
answers 1 1
answers 1 1
echo 1 >&3
ends_with 1
says 'capacity of 2'
{ seq 250; sleep 0.2; echo 251; } | quietly "${stream[@]}" -e attend -i csv:- -o got.csv
agree got.csv <(seq 251 | ./model -e attend -i csv:- -o -)

# Ctrl-C ends a recording, with its tail and its true length. It also ends the process.
for signal in INT TERM; do
  start "${stream[@]}" -i - -o y=got.wav -o y=raw,f32:- -o peak=got_peak.csv
  noise 16000 1 -t wav - >&3 &
  head -c $((4 * (48000 - 3))) <&4 >/dev/null
  wait $!
  kill -$signal "$child"
  ends_with $((128 + $(kill -l $signal)))
  cmp got.wav whole.wav
  cmp got_peak.csv peak.csv
  rm got.wav
done
start "${stream[@]}" -e pairs -i csv:- -o got.csv -o -
answers $'1\n2\n4' 3
kill -INT "$child"
ends_with 130
says 'added zeros'
prints $'3\n4' cat got.csv

# A run on files is called off instead, even if its reader has stalled.
echo precious >kept.wav
start "${stream[@]}" -i in.wav -o y=kept.wav -o y=-
head -c 1 <&4 >/dev/null
kill -TERM "$child"
ends_with 143
prints precious cat kept.wav
prints '' find . -name '.sluice*'

# A reader that leaves ends the stream without an error, unless other outputs still want it.
"${stream[@]}" -i raw,s16:/dev/zero -o y=wav:- 2>"$scratch/stderr" | head -c 100 >/dev/null
[[ ! -s $scratch/stderr ]] || fail "$(cat "$scratch/stderr")"
"${stream[@]}" -i in.wav -o y=- -o y=got.wav | head -c 100 >/dev/null
cmp got.wav whole.wav

# A failure far into the input names its place, and leaves the old file.
{ seq 30000; echo 0.5; } >late.csv
refuses 1 "${stream[@]}" -e count -i late.csv -o csv:kept.wav
says '0.5 at [30000, 0]'
echo oops >>late.csv
refuses 1 "${stream[@]}" -e total -i late.csv -o kept.wav
says 'line 30002'
refuses 1 "${stream[@]}" -i in.wav -o y=wav:/dev/full
says 'No space left'
refuses 1 "${stream[@]}" -e pairs -i raw,s16:<(head -c 200002 /dev/zero) -o kept.wav
says 'T = 100001'

# An endless input that doesn't fit is refused at once.
refuses 1 "${stream[@]}" -i raw,s16,2ch:/dev/zero -o y=-
says '2 channels'
refuses 1 "${stream[@]}" -e count -i csv:<(yes 1,2) -o -
says '[?, 2]'

# Memory doesn't grow: each stream here is longer than all that the process may have.
in_little_memory() { (ulimit -v 12000 && exec "${stream[@]}" --threads 1 "$@"); }
head -c 16000000 /dev/zero | in_little_memory -i raw,s16:- -o y=raw,f32:- | wc -c >count
prints 32000000 cat count
{ yes '0.00000000000000000000000000000000000000000000000001' || true; } | head -n 300000 >long.csv
prints 0 in_little_memory -i long.csv -o peak=-
