#!/usr/bin/env bash
# A stream, in chunks of any length, writes what a whole run does, on every back end.
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/common.sh"

write_filter_model
table 23 3 >x.csv
run=(sluice run filter.slc --random-weights -i x.csv)
"${run[@]}" --backend interp -o y=y.csv -o last=last.csv

for backend in $backends; do
  for form in '' '--stream T' '--stream T --chunk 7' '--stream T --chunk 100'; do
    "${run[@]}" --backend "$backend" $form -o y=got_y.csv -o last=got_last.csv
    agree got_y.csv y.csv
    agree got_last.csv last.csv
  done
done

# The streamed axis may lie anywhere, and its place may differ between an input and a result.
cat >axes.slc <<'MODEL'
dim T
entry forward(x: f32[2, T], start: f32[2]) -> (y: f32[T, 2], total: f32[2]) {
  y, total = recur x_t in transpose(x) over T from h = start with final { next h + x_t }
}
entry backwards(x: f32[2, T]) -> (y: f32[T, 2]) {
  y = recur x_t in transpose(x) over T reverse from h = 0 { next h + x_t }
}
MODEL
printf '1,2,3\n10,20,30\n' >rows.csv
echo 100,200 >start.csv
for backend in $backends; do
  prints $'y: f32[3, 2]\n  101 210\n  103 230\n  106 260\ntotal: f32[2] = 106 260' \
    sluice run axes.slc --backend "$backend" -i x=rows.csv -i start=start.csv --stream T --chunk 2
  refuses 1 sluice run axes.slc -e backwards --backend "$backend" -i rows.csv --stream T
  says axes.slc:6
done

# A lower bound is on the whole stream, so a push may be shorter.
cat >bounded.slc <<'MODEL'
dim T >= 3
entry forward(x: f32[T, 1]) -> (y: f32[T, 1]) { y = cumsum(x, axis=0) }
MODEL
printf '1\n2\n3\n' >three.csv
printf '1\n2\n' >two.csv
for backend in $backends; do
  prints "$(sluice run bounded.slc -i three.csv)" \
    sluice run bounded.slc --backend "$backend" -i three.csv --stream T --chunk 1
  refuses 1 sluice run bounded.slc --backend "$backend" -i two.csv --stream T --chunk 1
  says 'T >= 3'
done
sluice check bounded.slc >/dev/null

# An upper bound limits a push, so a delay may be longer. Lengths may grow in steps.
cat >lengths.slc <<'MODEL'
dim T <= 4
entry echo(x: f32[T]) -> (y) { y = x + pad(x, 0, 5)[:-5] }
entry frames(x: f32[T]) -> (y) { y = sum(reshape(x[:T // 4 * 4], [T // 4, 4]), 1) }
entry exact_frames(x: f32[T]) -> (y) {
  require T % 4 == 0
  y = sum(reshape(x, [-1, 4]), 1)
}
entry hold(x: f32[T]) -> (y) { y = flatten(stack([x[::3], x[::3], x[::3]], 1)) }
MODEL
seq 8 >eight.csv
for backend in $backends; do
  pushes=(sluice run lengths.slc --backend "$backend" -i eight.csv --stream T --chunk 3 -o y=-)
  prints "$(printf '%s\n' 1 2 3 4 5 7 9 11)" "${pushes[@]}" -e echo
  prints $'10\n26' "${pushes[@]}" -e frames
  prints $'10\n26' "${pushes[@]}" -e exact_frames
  prints "$(printf '%s\n' 1 1 1 4 4 4 7 7 7)" "${pushes[@]}" -e hold
done

# An empty push of a product that is wide enough for the threads.
cat >wide.slc <<'MODEL'
use std.nn (Linear)
dim B, T
g = Linear(512, 512)
entry forward(x: f32[B, T, 512]) -> (h) { h = recur v in x over T from h = 0 { next 0.5 * h + g(v) } }
MODEL
sluice check wide.slc --dim B=1 --dim T=4 --threads 2 >/dev/null

# A branch, or a loop over something else, streams if it keeps the positions apart, also behind a delay.
cat >across.slc <<'MODEL'
dim K, T
fn repeat(x, gains, step) {
  _, last = recur gain in gains over K from h = x with final { yield gain; next step(h, gain) }
  return last
}
entry apart(x: f32[T, 2], gains: f32[K], flag: f32) -> (y, z) {
  late = pad(x, 0, after=2)[2:]
  y = repeat(x, gains, fn(h, gain) = tanh(gain * h + sum(late, 1, keepdims=true)))
  if flag > 0 { y = repeat(y, gains, fn(h, gain) = flip(h, 1) * gain) }
  z = recur gain in gains over K reverse from h = late { next h * h / 9 + gain }
}
entry shifted(x: f32[T, 2], gains: f32[K]) -> (y) { y = repeat(x, gains, fn(h, _) = pad(h, 0, 1)[:-1]) }
entry summed(x: f32[T, 2], gains: f32[K]) -> (y) { y = repeat(x, gains, fn(h, _) = cumsum(h, 0)) }
entry centred(x: f32[T, 2], gains: f32[K]) -> (y) { y = repeat(x, gains, fn(h, _) = h - sum(h, 0)) }
MODEL
sluice check across.slc -e apart --stream T --dim K=3 --dim T=11 --threads 1 >/dev/null
for entry in shifted summed centred; do
  refuses 1 sluice explain across.slc -e $entry --stream T
  says 'works on whole sequences'
done

# A push of 48 rows takes a larger tile of scores than one of 49, and must still find room for it.
cat >window.slc <<'MODEL'
dim T
entry forward(x: f32[T, 2]) -> (y) {
  lag = arange(T)[:, none] - arange(T)
  y = softmax(where((lag >= 0) & (lag < 600), x @ x.T, -inf)) @ x
}
MODEL
table 97 2 >window.csv
sluice run window.slc -i window.csv -o whole.csv
sluice run window.slc -i window.csv -o pushed.csv --stream T --chunk 49
agree whole.csv pushed.csv
