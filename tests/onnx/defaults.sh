#!/usr/bin/env bash
# An input's default holds until something overrides it, and so does that of a function's attribute.
# shellcheck source=tests/onnx/common.sh
source "$(dirname "$0")/common.sh"

echo 1 >x.csv
echo 5 >five.csv
checkpoint both.safetensors 'x=[1]:[1.0]' 'b=[1]:[5.0]'

# The default is a weight if it has an axis, and otherwise a number in the text.
for extent in 1 ''; do
  { input x float 1 && input b float $extent && constant b float "$extent" 100 && node Add x,b y && outputs y; } |
    model graph.onnx
  computes 101 -i x.csv
  computes 6 -i x=x.csv -i b=five.csv
  computes 6 -i x.csv -D b=5
  computes 6 -i x.csv -w b=five.csv
done

{ input x float 1 && input b float 1 && constant b float 1 100 && node Add x,b y && outputs y; } | model graph.onnx
computes 6 -i both.safetensors

# Where it is too late to take the input, it is refused.
refuses 1 interpret graph.onnx -i safetensors:- <both.safetensors
says 'gives the input `b`' '-D b=...'
quietly sluice build graph.onnx -o adder
prints 101 ./adder -i x.csv -o -
refuses 1 ./adder -i both.safetensors
says 'gives the input `b`'

# An input that decides a shape.
{ input x float 1 && input n int64 1 && integers n 1 2 && node Expand x,n y && outputs y; } | model graph.onnx
computes '1 1' -i x.csv
computes '1 1 1 1 1' -i x=x.csv -i n=five.csv

# State starts as its default.
{
  input x float 1 && input h float 1 && constant h float 1 100
  node Add x,h h_next && node Neg h_next y && outputs y h_next
} | model graph.onnx
printf '1\n2\n' >steps.csv
computes '-101 -103' -i steps.csv --state h=h_next
computes '-6 -8' -i x=steps.csv -i h=five.csv --state h=h_next --show-state

# The default slope is 0.5. Older onnx.proto files have no field for it, so the function is written
# as bytes: field 25 of the model, with a LeakyRelu whose `alpha` is its attribute `s`.
{
  input x float 1 && node Neg x low
  echo 'node { op_type: "F" domain: "my" input: "low" output: "half" }'
  echo 'node { op_type: "F" domain: "my" input: "half" output: "y" attribute { name: "s" type: FLOAT f: 0.25 } }'
  outputs y
} | model graph.onnx 17 'opset_import { domain: "my" version: 1 }'
printf '%b' '\xca\x01C\x0a\x01F\x22\x01x\x2a\x01y\x3a\x21\x0a\x01x\x12\x01y\x22\x09LeakyRelu\x2a\x0e\x0a\x05alpha\xa0\x01\x01\xaa\x01\x01s' \
  '\x4a\x04\x0a\x00\x10\x11\x52\x02my\x5a\x0b\x0a\x01s\x15\x00\x00\x00\x3f\xa0\x01\x01' >>graph.onnx
computes -0.125 -i x.csv
