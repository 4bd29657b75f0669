#!/usr/bin/env bash
# Sizes that the data decides: the command and an executable find their bounds, and hide their counts.
# shellcheck source=tests/onnx/common.sh
source "$(dirname "$0")/common.sh"

positive=$(constant zero float '' 0 && node Greater x,zero mask)
{ echo "$positive" && node Compress x,mask y; } | gives float '3 -1 0 2' '3 2'
{ echo "$positive" && node NonZero mask y; } | gives float '3 -1 0 2' '0 3'
node Unique x y,first,runs,counts sorted=0 | gives int64 '5 1 5 2 1' '5 1 2'
node Unique x values,first,runs,y | gives int64 '5 1 5 2 5' '1 1 3'

# `x[mask] = -x[mask]`, as exporters write it, is a select: it has no bound, and so it streams.
{
  input x float T && echo "$positive" && node NonZero mask columns && node Transpose columns rows
  node GatherND x,rows chosen && node Neg chosen changed && node ScatterND x,rows,changed y && outputs y
} | model graph.onnx 18
printf '3\n-1\n2\n' >x.csv
computes '-3 -1 -2' -i x.csv --stream T --chunk 1

# A predicted length, which nothing bounds, then work on a sequence of that length.
{
  input x int64 T && integers zero '' 0 && integers one '' 1 && node ReduceSum x total keepdims=0
  node Range zero,total,one frames && node CumSum frames,zero y && outputs y
} | model graph.onnx 18
printf '2\n3\n' >x.csv
computes '0 1 3 6 10' -i x.csv
sluice build graph.onnx -o speak
echo 5000 >long.csv
[[ $(./speak -i long.csv -o y=- | tail -n 1) == 12497500 ]] || fail "the executable's bound didn't grow"
sluice check graph.onnx -i x.csv >/dev/null
sluice emit graph.onnx -o model
holds model.h count_length

# PyTorch's atan2 at the origin.
{ node Div x,x slope && node Atan slope angle && node Ceil angle y; } | gives float '0 2' '0 1'

cat >loss.slc <<'MODEL'
w = param([], 1.0)
entry loss(x: i64[1]) -> (loss) { loss = w * sum(f32(arange(size_from(x[0])))) }
MODEL
refuses 1 sluice train loss.slc -i long.csv --steps 1 -o run.safetensors
says 'needs its `most`'
