#!/usr/bin/env bash
# A fault in the model or its files gives one message, exits with 1 and spares the output.
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/common.sh"

write_filter_model
write_lookup_model
table 4 3 >x.csv
echo precious >out.safetensors
echo precious >out.c
echo precious >out

printf 'dim T\nentry forward(x: f32[T]) -> (y: f32[T]) {\n  y = x + * 2\n}\n' >syntax.slc
printf 'entry forward(x: f32[3], w: f32[4]) -> (y: f32[3]) {\n  y = x + w\n}\n' >shapes.slc
for command in 'run -i x.csv -o out.safetensors' 'emit -o out' 'build -o out' dump explain check bench; do
  refuses 1 sluice $command syntax.slc
  says syntax.slc:3: 'y = x + * 2' '^'
  refuses 1 sluice $command shapes.slc
  says shapes.slc:2: '[3]' '[4]'
  refuses 1 sluice $command absent.slc
  says absent.slc
  refuses 1 sluice $command filter.slc -D depth=2
  says depth
  refuses 1 sluice $command filter.slc --dim N=2
  says N
  refuses 1 sluice $command filter.slc -e backward
  says backward
  refuses 1 sluice $command filter.slc --stream N
  says '`N`'
done

cat >limits.slc <<'MODEL'
dim T <= 6
entry forward(x: f32[T, 3], mask: f32[T]) -> (y: f32[T - 2]) {
  require T >= 3
  y = (sum(x, -1) * mask)[2:]
}
MODEL
table 4 2 >narrow.csv
printf '1\n7\n2\n' >tokens.csv
printf '1\n-1\n' >negative.csv
printf '1\n2.5\n' >fraction.csv
for rows in 2 5 7; do
  table $rows 3 >x$rows.csv
  table $rows 1 >mask$rows.csv
done
sluice run filter.slc --random-weights -D width=3 --backend interp -i x.csv -o y=whole.npy -o whole.safetensors
head -c 150 whole.npy >cut.npy
head -c 170 whole.safetensors >cut.safetensors
cat >ensure.slc <<'EOF'
dim T
entry positive(x: f32[T]) -> (y) { y = sqrt(ensure(x, x >= 0, "a \"negative\" input")) }
entry part(x: f32[T]) -> (y) { y = narrow(x, 0, i64(min(x)), 1) }
entry last(x: f32[T]) -> (y) { y = with_size(sum(x > 100), T, fn(n) = x[:n][-1]) }
EOF

for backend in $backends; do
  run=(sluice run --backend "$backend" --random-weights -o out.safetensors)
  refuses 1 "${run[@]}" filter.slc -i narrow.csv
  says '`x`' '[4, 2]' narrow.csv 'f32[B, T, 3]'
  refuses 1 "${run[@]}" limits.slc -i x=x.csv -i mask=mask5.csv
  says '`mask`' '[5, 1]' 'T = 4 (from `x`)'
  refuses 1 "${run[@]}" limits.slc -i x=x2.csv -i mask=mask2.csv
  says 'T >= 3' limits.slc:3 'T = 2'
  refuses 1 "${run[@]}" limits.slc -i x=x7.csv -i mask=mask7.csv
  says 'T is 7' 'at most 6'
  refuses 1 "${run[@]}" limits.slc -i x=x.csv
  says '`mask`'

  for form in '' '--stream T'; do
    refuses 1 "${run[@]}" lookup.slc -i tokens.csv $form
    says 'index 7 is out of range' 'below 5' lookup.slc:6
  done
  refuses 1 "${run[@]}" lookup.slc -i negative.csv
  says 'index -1 '
  refuses 1 "${run[@]}" lookup.slc -i fraction.csv
  says 2.5

  refuses 1 "${run[@]}" ensure.slc -e positive -i negative.csv
  says ensure.slc:2 'a "negative" input'
  refuses 1 "${run[@]}" ensure.slc -e part -i negative.csv
  says ensure.slc:3 'outside the tensor'
  refuses 1 "${run[@]}" ensure.slc -e last -i negative.csv
  says ensure.slc:4 'this needs'

  refuses 1 "${run[@]}" filter.slc -i cut.npy
  says cut.npy truncated
  refuses 1 "${run[@]}" filter.slc -i x.csv -w cut.safetensors
  says cut.safetensors truncated
  # One output that can't be written holds the others back.
  refuses 1 "${run[@]}" filter.slc -i x.csv -o y=absent/y.npy
  says absent/y.npy
done
