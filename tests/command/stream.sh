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
