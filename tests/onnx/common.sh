# shellcheck shell=bash
# Writes ONNX models for the tests. Each function but `model` prints a piece of protobuf's text form.
# shellcheck source=tests/command/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../command/common.sh"

# model FILE [OPSET [FIELDS]]: of the graph on standard input.
model() {
  printf 'ir_version: 8 opset_import { version: %s } %s graph { %s }' "${2:-17}" "${3:-}" "$(cat)" |
    "${PROTOC:-protoc-c}" --encode=onnx.ModelProto "-I${ONNX_PROTO_FOLDER:-/usr/include/onnx}" onnx.proto >"$1"
}

declare -A data_types=([float]=1 [uint8]=2 [int8]=3 [uint16]=4 [int16]=5 [int32]=6 [int64]=7 [string]=8 [bool]=9
  [float16]=10 [double]=11 [uint32]=12 [uint64]=13 [bfloat16]=16 [uint4]=21 [int4]=22)

# input NAME TYPE EXTENT...: an extent is a number, a name or ?.
input() {
  local name=$1 type=$2 extent
  shift 2
  printf 'input { name: "%s" type { tensor_type { elem_type: %s shape {' "$name" "${data_types[$type]}"
  for extent; do
    case $extent in
    [0-9]*) printf ' dim { dim_value: %s }' "$extent" ;;
    '?') printf ' dim {}' ;;
    *) printf ' dim { dim_param: "%s" }' "$extent" ;;
    esac
  done
  echo ' } } } }'
}

outputs() {
  printf 'output { name: "%s" } ' "$@"
}

# weight NAME EXTENTS: varied floats, which depend on the name.
weight() {
  awk -v name="$1" -v extents="$2" -v seed="$(cksum <<<"$1" | cut -c 1-3)" 'BEGIN {
    printf "initializer { name: \"%s\" data_type: 1 dims: [%s]", name, extents
    count = 1
    for (i = split(extents, list, ","); i > 0; i--) count *= list[i]
    for (i = 0; i < count; i++) printf " float_data: %.3f", sin((i + seed) ^ 2) / 2
    print " }"
  }'
}

# integers NAME EXTENTS VALUES
integers() {
  constant "$1" int64 "$2" "$3"
}

# constant NAME TYPE EXTENTS VALUES
constant() {
  local field=int32
  [[ $2 != float && $2 != double && $2 != int64 ]] || field=$2
  echo "initializer { name: \"$1\" data_type: ${data_types[$2]} dims: [$3] ${field}_data: [$4] }"
}

# node OPERATOR INPUTS OUTPUTS [NAME=VALUE...]: a value is 3, 0.5, [1,2], ["a"], {graph} or a word.
node() {
  local attribute value
  printf 'node { name: "/%s" op_type: "%s" output: ["%s"]' "${3%%,*}" "$1" "${3//,/\",\"}"
  [[ -z $2 ]] || printf ' input: ["%s"]' "${2//,/\",\"}"
  shift 3
  for attribute; do
    value=${attribute#*=}
    case $value in
    '{'*) value="type: GRAPH g $value" ;;
    '["'*) value="type: STRINGS strings: $value" ;;
    '['*) value="type: INTS ints: $value" ;;
    *[0-9].[0-9]*) value="type: FLOAT f: $value" ;;
    [-0-9]*) value="type: INT i: $value" ;;
    *) value="type: STRING s: \"$value\"" ;;
    esac
    printf ' attribute { name: "%s" %s }' "${attribute%%=*}" "$value"
  done
  echo ' }'
}

interpret() {
  sluice run --backend interp "$@"
}

# computes ELEMENTS FLAGS...: graph.onnx gives exactly these as y, interpreted and compiled.
computes() {
  local wanted=$1 backend got
  shift
  for backend in interp c; do
    got=$(sluice run graph.onnx --backend "$backend" "$@" -o y=- | tr ',' '\n' | paste -sd ' ')
    [[ $got == "$wanted" ]] || fail "the $backend back end gives $got, not $wanted"
  done
}

# graph TYPE ELEMENTS: the nodes on standard input, from a vector x of these elements to y.
graph() {
  tr ' ' '\n' <<<"$2" >x.csv
  { input x "$1" "$(wc -l <x.csv)" && cat && outputs y; } | model graph.onnx 18
}

# gives TYPE ELEMENTS RESULT
gives() {
  graph "$1" "$2"
  computes "$3" -i x.csv
}

# means MODEL RESULT FLAGS...: the model gives what the source on standard input does. That gets the
# model's weights, and its text is left in imported/.
means() {
  local name=${1%.onnx} result=$2
  shift 2
  cat >meaning.slc
  sluice import "$name.onnx" -o imported >/dev/null
  quietly interpret meaning.slc -w "imported/$name.safetensors" "$@" -o "$result=wanted.csv"
  interpret "$name.onnx" "$@" -o "$result=got.csv"
  agree got.csv wanted.csv
}

# streams MODEL RESULT FLAGS...: along T, to the numbers that `means` left.
streams() {
  local model=$1 result=$2
  shift 2
  sluice run "$model" --stream T --chunk 3 --threads 1 "$@" -o "$result=streamed.csv"
  agree streamed.csv wanted.csv
}
