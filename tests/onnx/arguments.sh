#!/usr/bin/env bash
# Inputs and outputs may be left out, and an attribute is honoured or refused by name.
# shellcheck source=tests/onnx/common.sh
source "$(dirname "$0")/common.sh"

seq 0 5 >x.csv

# graph [OPSET]: the nodes on standard input, from that x to y.
graph() {
  { input x float 6 && cat && outputs y; } | model graph.onnx "${1:-18}"
}

# A part of a Split that has no name still takes its share.
node Split x y,z, num_outputs=3 | graph
computes '0 1' -i x.csv
node Split x ,y, | graph 13
computes '2 3' -i x.csv
{ integers lengths 3 1,2,3 && node Split x,lengths y,,; } | graph
computes 0 -i x.csv
{ integers two 1 2 && node TopK x,two ,y; } | graph
computes '5 4' -i x.csv
{ constant no bool '' 0 && node Dropout x,,no y,; } | graph
computes '0 1 2 3 4 5' -i x.csv

# is_refused TEXT [OPSET]
is_refused() {
  graph "${2:-18}"
  refuses 1 interpret graph.onnx -i x.csv
  says "$1"
}

# shaped EXTENTS: x in that shape, as `in`.
shaped() {
  integers shape "$(tr ',' '\n' <<<"$1" | wc -l)" "$1" && node Reshape x,shape in
}

node Split x y,z num_outputs=3 | is_refused '`num_outputs` is 3'
{ integers lengths 3 1,2,3 && node Split x,lengths y,z; } | is_refused "don't fit 2 outputs"
node Gelu x y approximate=sigmoid | is_refused '`approximate` must be' 20
node LpNormalization x y p=3 | is_refused '`p` must be'
{ shaped 1,6 && node BatchNormalization in,x,x,x,x y is_test=0; } | is_refused '`is_test`' 6
{ shaped 1,6,1,1 && node DepthToSpace in y blocksize=1 mode=RDC; } | is_refused '`mode` must be'
{ shaped 1,6 && integers t 1 0 && node NegativeLogLikelihoodLoss in,t y reduction=max; } | is_refused '`reduction` must be'
for operator in Conv ConvTranspose; do
  { shaped 1,1,6 && weight w 1,1,3 && node $operator in,w y 'kernel_shape=[2]'; } | is_refused '`kernel_shape` is [2]'
done
{ shaped 6,1,1 && weight w 1,1,1 && node RNN in,w,w y hidden_size=2; } | is_refused '`hidden_size` is 2'

twice=$(constant scale float 1 2 && integers size 1 3)
{ echo "$twice" && node Resize x,,scale y nearest_mode=even; } | is_refused '`nearest_mode` must be'
{ echo "$twice" && node Resize x,,scale,size y; } | is_refused 'exactly one of `scales` and `sizes`'
{ constant scales float 2 1,2 && node Resize x,,scales y; } | is_refused 'must have 1 elements'
{ echo "$twice" && node Resize x,,scale y coordinate_transformation_mode=tf_crop_and_resize; } | is_refused 'needs a `roi`'
