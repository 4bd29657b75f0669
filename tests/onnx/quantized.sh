#!/usr/bin/env bash
# The quantised operators that ONNX's own tests leave out. ONNX Runtime 1.32 gives the same results.
# shellcheck source=tests/onnx/common.sh
source "$(dirname "$0")/common.sh"

domains='opset_import { domain: "com.microsoft" version: 1 }'

# maps TYPE EXTENTS ELEMENTS RESULT: the nodes on standard input, from x of that shape to a flat y.
maps() {
  tr ' ' '\n' <<<"$3" >x.csv
  {
    input flat "$1" "$(wc -l <x.csv)"
    integers extents "$(tr ',' '\n' <<<"$2" | wc -l)" "$2" && integers all 1 -1
    node Reshape flat,extents x && cat && node Reshape result,all y && outputs y
  } | model graph.onnx 21 "$domains"
  computes "$4" -i x.csv
}

# microsoft OPERATOR INPUTS [NAME=VALUE...]
microsoft() {
  node "$1" "$2" result "${@:3}" | sed 's/^node {/& domain: "com.microsoft"/'
}

settings() {
  constant half float '' 0.5 && constant quarter float '' 0.25 && constant two float '' 2
  constant ten uint8 '' 10 && constant none uint8 '' 0
}

# Ties go to the even level, and each type saturates at its own ends.
for row in 'int8 -129 -1 0 1 126' 'uint8 -1 -1 0 1 254' 'int16 -32769 -1 0 1 32766' 'uint16 -1 -1 0 1 65534' \
  'int4 -9 -1 0 1 6' 'uint4 -1 -1 0 1 14'; do
  {
    constant one float '' 1 && constant zero "${row%% *}" '' 1
    node QuantizeLinear x,one,zero levels && node DequantizeLinear levels,one,zero result
  } | maps float 5 '-1e6 -1.2 0.5 0.6 1e6' "${row#* }"
done
{ settings && node QuantizeLinear x,half result output_dtype=3; } | maps float 3 '-100 1.25 0.75' '-128 2 2'
{ constant s float 2 1,0.5 && constant z int8 2 0,-3 && microsoft QuantizeLinear x,s,z axis=0; } |
  maps float 2,2 '1 2 3 4' '1 2 3 5'

# Five levels of 4 bits take three bytes, and the last block is short: -8 7 | -1 2 | 3.
for data in 'int32_data: [120, 47, 3]' 'raw_data: "\x78\x2f\x03"'; do
  { echo "initializer { name: \"w\" data_type: 22 dims: 5 $data }" &&
    node DequantizeLinear w,x result axis=0 block_size=2; } | maps float 3 '1 10 100' '-8 7 -10 20 300'
done
{ input x float 3 && constant w int4 5 1,2,3,4,5 && node DequantizeLinear w,x y && outputs y; } | model bad.onnx 21
refuses 1 interpret bad.onnx
says 'should have 5 elements of int4, but has 5 bytes'
{ input x float 2 && constant w int8 5 1,2,3,4,5 && node DequantizeLinear w,x y axis=0 block_size=2 && outputs y; } |
  model bad.onnx 21
refuses 1 interpret bad.onnx
says "don't fit i8[5] in blocks of 2"

node DynamicQuantizeLinear x levels,result,zero | maps float 2 '0 0' 1

# Pairs of these products overflow 16 bits.
matrix() {
  settings && constant w int8 4,2 127,-128,127,-128,127,1,127,2 && constant scales float 2 1,0.5
  constant zeros int8 2 0,1
}
{ matrix && node MatMulInteger x,w,none,zeros result; } | maps uint8 1,4 '255 255 255 255' '129540 -65535'
{ matrix && constant bias float 2 1,2 && microsoft MatMulIntegerToFloat x,w,half,scales,ten,zeros,bias; } |
  maps uint8 1,4 '11 12 13 14' '636 -93.75'
{ matrix && microsoft DynamicQuantizeMatMul x,w,scales; } | maps float 1,4 '-10 500 1.2 0' '62484 -31359'
{ matrix && constant c int32 2 10,20 && microsoft QGemm x,half,ten,w,scales,zeros,c alpha=2.0 transA=1; } |
  maps uint8 4,1 '11 12 13 14' '1280 -181.5'
{ matrix && microsoft QGemm x,quarter,ten,w,scales,zeros,,two,ten; } | maps uint8 1,4 '11 12 13 14' '169 0'

# Padding stands for zero, which is the level 10.
{
  settings && constant w int8 2,1,3 1,2,3,-1,0,1 && constant scales float 2 1,0.5 && constant zeros int8 2 0,0
  constant b int32 2 4,0 && node QLinearConv x,half,ten,w,scales,zeros,quarter,ten,b result 'pads=[1,1]'
} | maps uint8 1,1,3 '11 12 14' '34 52 38 12 13 8'

levels='0 10 13 200'
{ settings && microsoft QLinearAdd x,half,ten,ten,two,,half,ten; } | maps uint8 4 "$levels" '40 50 53 240'
{ settings && microsoft QLinearMul x,half,ten,x,half,ten,quarter; } | maps uint8 4 "$levels" '100 0 9 255'
{ settings && constant fine float '' 0.01 && microsoft QLinearSigmoid x,half,ten,fine,ten; } |
  maps uint8 4 "$levels" '11 60 92 110'
{ settings && microsoft QLinearLeakyRelu x,half,ten,quarter,ten alpha=0.2; } | maps uint8 4 "$levels" '6 10 16 255'
{ settings && constant fine float '' 0.00390625 && microsoft QLinearSoftmax x,half,ten,fine,none axis=1 opset=11; } |
  maps uint8 1,2,2 '10 10 10 0' '85 85 85 1'
{ settings && microsoft QLinearConcat half,ten,x,half,ten,x,two,none axis=0; } | maps uint8 2 '3 70' '3 70 22 255'
{ settings && constant c bool 2 1,0 && microsoft QLinearWhere c,x,half,ten,x,two,none,half,ten; } |
  maps uint8 2 '3 7' '3 38'
{ settings && microsoft QLinearAveragePool x,half,ten,quarter,ten kernel_shape=[2] strides=[2]; } |
  maps uint8 1,1,4 '10 13 0 100' '13 90'
{ settings && microsoft QLinearGlobalAveragePool x,half,ten,quarter,ten channels_last=1; } |
  maps uint8 1,2,2 '10 13 20 100' '20 103'

# repeated COUNT TEXT
repeated() {
  for ((i = 0; i < $1; i++)); do echo "$2"; done | paste -sd ,
}

# blocks BITS BYTE: one column of two blocks, whose levels repeat those in the byte.
blocks() {
  constant w uint8 "1,2,$((2 * $1))" "$(repeated $((4 * $1 - 1)) "$2"),0" && constant s float 1,2 1,0.5
}
row=$(seq -s ' ' 20)
shape=(K=20 N=1 block_size=16)
{ blocks 4 161 && microsoft MatMulNBits x,w,s "${shape[@]}"; } | maps float 1,20 "$row" -392
{ blocks 4 161 && constant z uint8 1,1 33 && microsoft MatMulNBits x,w,s,z "${shape[@]}"; } |
  maps float 1,20 "$row" 782
{ blocks 4 161 && constant z float 1,2 1,2 && constant b float 1 3 && microsoft MatMulNBits x,w,s,z,,b "${shape[@]}"; } |
  maps float 1,20 "$row" 785
{ blocks 2 228 && microsoft MatMulNBits x,w,s bits=2 "${shape[@]}"; } | maps float 1,20 "$row" -64
{ blocks 8 130 && microsoft MatMulNBits x,w,s bits=8 "${shape[@]}"; } | maps float 1,20 "$row" 346

# The weights stay as they were packed.
sluice import graph.onnx -o imported >/dev/null
holds imported/graph.slc 'w = buffer([1, 2, 16], 0, u8)'

# Two rows of 16 levels, packed in bytes and as uint4. Only their first two columns are shown.
lookup() {
  constant table "$1" "2,$2" "$(repeated 8 161),$(repeated 8 35)" && constant s float 2,1 1,0.5
  microsoft GatherBlockQuantized table,x,s block_size=16 | sed 's/result/rows/g'
  integers columns 2 0,1 && node Gather rows,columns result axis=1
}
lookup uint8 8 | maps int64 3 '0 -1 2' '-7 2 -2.5 -3 0 0'
lookup uint4 16 | maps int64 3 '0 -1 2' '1 10 1.5 1 0 0'

{
  input flat float 6 && integers extents 3 2,1,3 && integers all 1 -1 && node Reshape flat,extents x
  constant w int8 1,3,8 "$(seq -s , -92 8 92)" && constant r int8 1,2,8 "$(seq -s , 75 -10 -75)"
  constant s float 1 0.01 && constant z int8 1 0
  microsoft DynamicQuantizeLSTM x,w,r,,,,,,s,z,s,z hidden_size=2 && node Reshape result,all y && outputs y
} | model graph.onnx 21 "$domains"
printf '%s\n' 0.5 -1 0.3 1.1 0.75 -0.5 >x.csv
printf '%s\n' -0.038502935 -0.041272193 -0.032919884 -0.03586532 >wanted.csv
for backend in interp c; do
  sluice run graph.onnx --backend "$backend" -i x.csv -o y=got.csv
  agree got.csv wanted.csv
done
