#!/usr/bin/env bash
# Training on sequences of unequal length: the forms of the data, the batches, and the mistakes.
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/common.sh"

# loss ARGUMENTS RESULT: writes a model whose metric `seen` is that result.
loss() {
  cat >model.slc <<MODEL
dim B, T, S
w = param([], 1)
${3:-}
entry loss($1) -> (loss: f32, seen: f32) { return w * w, f32($2) }
MODEL
}
train=(sluice train model.slc --backend interp --steps 1 --dim B=3 -o run.safetensors)

# sees VALUE FLAGS...: the metric on one batch of three examples.
sees() {
  local value=$1
  shift
  quietly "${train[@]}" "$@"
  prints "$value" awk -F , 'NR == 1 { while ($++column != "seen") {} } NR == 2 { print $column }' run.metrics.csv
  rm run.*
}

mkdir x y npy wav npz
printf '1\n2\n' >x/s1.csv
printf '3\n4\n5\n6\n' >x/s2.csv
printf '7\n8\n9\n' >x/s10.csv
printf '%s\n' 1 10 100 >labels.csv
echo 'entry forward(x: f32[T, 1]) -> (y: f32[T]) { y = x[:, 0] }' | sed '1i dim T' >copy.slc
for name in s1 s2 s10; do
  sluice run copy.slc --backend interp -i x/$name.csv -o npy/$name.npy -o npz/$name.npz
  cp x/$name.csv y
done
printf '# the clips\r\nx/s1.csv\r\n\r\n"x\\s2.csv"\r\n./x/s10.csv' >clips.list
cp clips.list clips.txt
checkpoint each.npz 'c=[2]:[1.0, 2]' 'b=[4]:[3.0, 4, 5, 6]' 'a=[3]:[7.0, 8, 9]'
checkpoint each.safetensors 's10=[3]:[7.0, 8, 9]' 's1=[2]:[1.0, 2]' 's2=[4]:[3.0, 4, 5, 6]'
checkpoint both.npz 'x_0=[2]:[1.0, 2]' 'x_1=[4]:[3.0, 4, 5, 6]' 'x_2=[3]:[7.0, 8, 9]' 'label=[3]:[1.0, 10, 100]'

# Each form gives the same sequences, with the same rows of labels: 3 * 2 + 180 * 4 + 2400 * 3.
loss 'x: f32[B, T], lengths: i64[B], label: f32[B]' 'sum(sum(x, 1) * lengths * label)'
for form in x x/ x:1 csv:x 'x/*.csv' npy npz clips.list list:clips.txt each.npz each.safetensors; do
  sees 7926 -i "x=$form" -i label=labels.csv
done
says 'the rows of labels.csv go with s1, s2, s10, in that order' 'on 3 sequences (x of 2 to 4)'
sees 7926 -i both.npz

# A batch is as long as its longest sequence, or as the model demands.
loss 'x: f32[B, T], mask: bool[B, T]' '100 * T + sum(mask) + sum(mask != (x > 0))'
sees 409 -i x
sees 609 -i x --dim T=6
quietly sluice train model.slc --backend interp --steps 3 --dim B=1 -i x -o run.safetensors
prints $'202\n303\n404' bash -c 'tail -n +2 run.metrics.csv | cut -d , -f 4 | sort'
rm run.*
refuses 1 "${train[@]}" -i x --dim T=3
says 'x/s2.csv has the length 4, but `x` (f32[B, 3]) takes at most 3'
loss 'x: f32[B, T], x_mask: f32[B, T]' '100 * T + sum(x_mask)' 'require T % 5 == 0'
sees 509 -i x
loss 'x: f32[B, T + 1], lengths: i32[B]' T
sees 3 -i x

# Two arguments that share the sequences are one position apart.
printf 'abc\r\nde\r\nfghi\r\n\r\n' >words.txt
loss 'tokens: i64[B, T], targets: i64[B, T], mask: bool[B, T]' '100 * sum(mask) + sum(targets - tokens)'
sees 606 -i lines:words.txt
says '(tokens of 1 to 3, targets of 1 to 3 from position 1)'
printf 'abc\n\nde\n' >gap.txt
refuses 1 "${train[@]}" -i lines:gap.txt
says 'line 2 of gap.txt has the length 0' 'at least 2'
refuses 1 "${train[@]}" -i words.txt --dim T=2
says 'no file gives the argument `mask`' 'lines:FILE'

# Sequences go together by name, and need lengths of their own to differ in length.
checkpoint shuffled.npz 's2=[4]:[3.0, 4, 5, 6]' 's10=[3]:[7.0, 8, 9]' 's1=[2]:[1.0, 2]'
loss 'x: f32[B, T], y: f32[B, T], lengths: i64[B]' 'sum(x != y)'
sees 0 -i x=x -i y=shuffled.npz
echo 5 >y/s2.csv
refuses 1 "${train[@]}" -i x=x -i y=y
says 'x/s2.csv has the length 4, but y/s2.csv has 1' '`y_lengths: i64[B]`'
loss 'x: f32[B, T], targets: i64[B, S], x_lengths: i64[B], target_lengths: i64[B]' \
  '100 * S + sum(x_lengths * target_lengths)'
sees 317 -i x=x -i targets=y
mv y/s2.csv y/s3.csv
refuses 1 "${train[@]}" -i x=x -i targets=y
says 'x has a sequence `s2`, but y has none to go with it'

# Padding needs lengths or a mask, and a loss that ignores them is reported.
loss 'x: f32[B, T]' 0
refuses 1 "${train[@]}" -i x
says 'x/s1.csv would be padded from 2 to 4 positions' '`x_lengths: i64[B]`'
refuses 1 "${train[@]}" -i x=each.npz
says 'has no tensor `x`' '`lengths` or `mask`'
cat >model.slc <<'MODEL'
const masks = true
dim B, T
w = param([], 1)
steps = buffer([], 0)
entry loss(x: f32[B, T], mask: bool[B, T]) -> (loss: f32, next.steps) {
  errors = (w * x - 1) ** 2
  return sum(where(mask, errors, 0) if masks else errors) / sum(mask), steps + 1
}
MODEL
quietly "${train[@]}" -i x -D masks=false
says 'note: padding enters the training loss'
rm run.*
quietly "${train[@]}" -i x --validation-input npy
[[ $(cat "$scratch/stderr") != *padding* ]] || fail "a masked loss was reported"
rm run.*

# A standalone trainer that is stopped and resumed ends as an unbroken one, and as the command.
sed -i '1i use std.optim (SGD)\noptimizer = SGD(rate=0.001)' model.slc
sluice build model.slc --trainer -o trainer
flags=(-i x --dim B=2 --validation-input npy --validate-every 100)
quietly ./trainer "${flags[@]}" --steps 7 -o whole.safetensors
validated=$(awk '$1 ~ /loss/ { print $2 }' "$scratch/stdout")
quietly ./trainer "${flags[@]}" --steps 2 -o parts.safetensors --plot /dev/null
quietly ./trainer "${flags[@]}" --steps 7 -o parts.safetensors
cmp whole.safetensors parts.safetensors
quietly sluice train model.slc --backend interp "${flags[@]}" --steps 7 -o command.safetensors
result validation_loss "> $validated - 1e-3 && \$2 < $validated + 1e-3"
quietly ./trainer -i x --dim B=2 --validation 0.34 --steps 1 -o split.safetensors
says 'on 2 sequences' 'validating on 1 sequences'

# Bad data is refused before any step.
loss 'x: f32[B, T, 2], lengths: i64[B], label: f32[B]' 0
bad() {
  refuses 1 "${train[@]}" -i "x=$1" -i label=labels.csv
  says "${@:2}"
}
bad wav 'wav has no files of a known format'
bad 'x/*.npy' 'no file fits the pattern x/*.npy'
bad x 'x/s1.csv has the shape [2, 1], but `x` is f32[B, T, 2]'
echo x/s4.csv >missing.list
bad missing.list 'missing.list, line 1: there is no file `x/s4.csv`'
: >empty.list
bad empty.list 'empty.list holds no sequences'
mkdir two
printf 'a,b\n1,2\n' >two/1.csv
printf 'b,a\n2,1\n4,3\n' >two/2.csv
bad two "two/1.csv has the columns 'a', 'b', but two/2.csv has 'b', 'a'"
bad two:a,b 'two has 2 sequences, but labels.csv has 3 rows'
cp npy/s1.npy two/1b.npy
bad two 'are of different formats'
