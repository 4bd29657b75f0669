#!/usr/bin/env bash
# Models that are unsupported, damaged or awkward, and external data.
# shellcheck source=tests/onnx/common.sh
source "$(dirname "$0")/common.sh"

echo 1,2 >x.csv

# A residual connection and a scalar constant are fine. All that isn't comes in one message.
residual() {
  input x float 2
  node Constant '' three value_float=3.0
  node Mul x,three scaled
  node Add x,scaled y
}
{ residual && outputs y; } | model residual.onnx
prints $'4\n8' interpret residual.onnx -i x.csv -o -
prints $'4\n8' interpret - -i x.csv -o - <residual.onnx
{
  residual
  node Frobnicate y odd
  node If odd z "then_branch={ $(node Mystify y where && outputs where) }" "else_branch={ $(outputs y) }"
  node Relu z out leak=1
  outputs out
} | model unknown.onnx 13
refuses 1 sluice import unknown.onnx -o folder
says "3 nodes aren't supported" 'node `/odd` (Frobnicate, opset 13)' 'node `/where` (Mystify, opset 13)' \
  'node `/out` (Relu, opset 13): its attribute `leak`'

# is_refused TEXT [OPSET]: the graph on standard input.
is_refused() {
  model bad.onnx "${2:-17}"
  refuses 1 sluice import bad.onnx -o folder
  says bad.onnx "$1"
}
{ residual && outputs y; } | model later.onnx 99
quietly interpret later.onnx -i x.csv -o -
says 'the model has opset 99'
{ residual && node Relu y z leak=1 && outputs z; } | is_refused 'its attribute `leak`' 99
{ input x float 2 && node Add x,b a && node Relu a b && outputs b; } | is_refused 'has a cycle'
{ node Identity a a && outputs a; } | is_refused 'has a cycle'
{ node Relu ghost y && outputs y; } | is_refused 'reads `ghost`, which nothing defines'
{ input x float 2 && node Relu x x && outputs x; } | is_refused '`x` is defined twice'
{ input x string 2 && node Identity x y && outputs y; } | is_refused 'the input `x` holds string'
{ input x float 2 && weight w 3 && node Add x,w y && outputs y; } |
  is_refused "node \`/y\` (Add, opset 17): \`+\` can't broadcast [2] with [3]"
{ echo 'initializer { name: "w" data_type: 1 dims: 3 float_data: 1 }' && outputs w; } |
  is_refused 'should have 3 elements of float'

graph=$(node Relu x y && outputs y)
for _ in {1..34}; do graph=$(node If c y "then_branch={ $graph }" && outputs y); done
is_refused 'nested too deeply' <<<"$graph"
{ input x float 2 && echo 'node { op_type: "F" domain: "my" input: "x" output: "y" }' && outputs y; } |
  model endless.onnx 17 'opset_import { domain: "my" version: 1 } functions { name: "F" domain: "my" input: "x" output: "y"
    opset_import { domain: "my" version: 1 } node { op_type: "F" domain: "my" input: "x" output: "y" } }'
refuses 1 interpret endless.onnx
says '`F` calls itself'

head -c 40 residual.onnx >cut.onnx
refuses 1 interpret cut.onnx
says 'cut.onnx: the file is truncated'
echo '<html>Not found</html>' >page.onnx
refuses 1 interpret page.onnx
says 'not an ONNX model'
echo 'version https://git-lfs.github.com/spec/v1' >pointer.onnx
refuses 1 interpret pointer.onnx
says 'Git LFS pointer'

# Two float16 weights, 1.5 and -2, after a byte that misaligns them.
external() {
  {
    input x float 2
    echo "initializer { name: \"w\" data_type: 10 dims: 2 data_location: EXTERNAL
      external_data { key: \"location\" value: \"$1\" } external_data { key: \"offset\" value: \"${2:-1}\" } }"
    node Cast w wide to=1
    node Mul x,wide y
    outputs y
  } | model inside/model.onnx
}
mkdir inside
printf '\x00\x00\x3e\x00\xc0' | tee outside.bin >inside/data.bin
ln -s ../outside.bin inside/link.bin
external data.bin
prints $'1.5\n-4' interpret inside/model.onnx -i x.csv -o -
sluice emit inside/model.onnx -o model --target generic --depfile model.d
holds model.d inside/data.bin
refuses 2 interpret inside/model.onnx -i x.csv -o csv:inside/data.bin
says 'this command reads it'
holds model.h model_embedded_weights
for location in ../outside.bin "$PWD/outside.bin" link.bin; do
  external "$location"
  refuses 1 interpret inside/model.onnx -i x.csv
  says "outside the model's folder"
done
external missing.bin
refuses 1 interpret inside/model.onnx -i x.csv
says 'inside/missing.bin: No such file'
external data.bin 4294967297
refuses 1 interpret inside/model.onnx -i x.csv
says 'data.bin is truncated'

# Names stay text, and -w replaces a weight by its own.
{
  input 'x*/\"{y}' float 'two words' && weight 'a.b' 1 && weight 'a_b' 1
  node Add 'x*/\"{y},a.b' 'if' && node Mul 'if,a_b' 'Add\nfn' && node Abs 'Add\nfn' 0/out:0
  outputs 0/out:0
} | model names.onnx
echo 3 >three.csv
prints $'12\n15' interpret names.onnx -i 'x*/"{y}=x.csv' -w a.b=three.csv -w a_b=three.csv -o 0/out:0=-
sluice emit names.onnx --target generic -o names
"$CC" -std=c99 -Wall -Werror -fsyntax-only names.c

# `import` replaces only what it wrote itself, as it left it.
{ input x float 2 && node Relu x y && outputs y; } | model again.onnx
for _ in 1 2; do sluice import again.onnx -o again >/dev/null; done
for file in again/again.*; do
  cp "$file" kept
  if [[ $file == *.slc ]]; then echo '# My change' >>"$file"; else checkpoint "$file" 'mine=[1]:[1.0]'; fi
  refuses 1 sluice import again.onnx -o again
  says "$file exists and won't be overwritten"
  mv kept "$file"
done
# Release 0.1.0 wrote neither the last line nor any metadata.
sed -i '$d' again/again.slc
checkpoint again/again.safetensors 'old=[1]:[1.0]'
sluice import again.onnx -o again >/dev/null
