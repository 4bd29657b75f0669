# shellcheck shell=bash
# What the command's tests share. Sourcing it puts `sluice` on the PATH and enters an empty folder.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
build=${SLUICE_BUILD:-$root/build}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/work" "$scratch/tmp"
cd "$scratch/work"
export PATH="$build:$PATH" TMPDIR="$scratch/tmp" CC=${CC:-cc}
export SLUICE_CACHE="$scratch/cache"

export backends compiled_backends
backends=$(sluice --version | sed -n 's/^back ends: //p')
compiled_backends=${backends/interp/}

fail() {
  echo "FAILED at line ${BASH_LINENO[-2]}: $*" >&2
  exit 1
}

# prints EXPECTED COMMAND...: it succeeds, with exactly this on standard output.
prints() {
  local expected=$1 actual
  shift
  actual=$("$@") || fail "$* exited with $?"
  [[ $actual == "$expected" ]] || fail "$* printed"$'\n'"$actual"$'\n'"instead of"$'\n'"$expected"
}

# holds FILE TEXT...: the file contains each text.
holds() {
  local file=$1 text
  shift
  for text; do
    grep -qF -- "$text" "$file" || fail "no '$text' in:"$'\n'"$(cat "$file")"
  done
}

# refuses STATUS COMMAND...: it exits so, with one error and no results, and changes no file.
# `says TEXT...` then checks the message.
refuses() {
  local expected=$1 status=0 before
  shift
  before=$(find . "$TMPDIR" -type f -exec cksum {} + -o -print | sort)
  "$@" >"$scratch/stdout" 2>"$scratch/stderr" || status=$?
  [[ $status == "$expected" ]] || fail "$* exited with $status, not $expected: $(cat "$scratch/stderr")"
  [[ $(grep -c 'error: ' "$scratch/stderr") == 1 ]] || fail "not one error: $(cat "$scratch/stderr")"
  [[ ! -s $scratch/stdout ]] || fail "$* printed results"
  [[ $before == "$(find . "$TMPDIR" -type f -exec cksum {} + -o -print | sort)" ]] ||
    fail "$* changed files"
}

says() {
  holds "$scratch/stderr" "$@"
}

# agree A.csv B.csv: the same numbers, up to float32's rounding.
agree() {
  [[ -s $1 ]] || fail "$1 is empty"
  paste -d ' ' <(tr ',' '\n' <"$1") <(tr ',' '\n' <"$2") | awk '
    NF != 2 || /nan|inf/ || ($1 - $2) ^ 2 > 1e-10 * (1 + $2 ^ 2) { print "element " NR ": " $0; exit 1 }
  ' >&2 || fail "$1 and $2 differ"
}

# table ROWS COLUMNS: a CSV of varied numbers.
table() {
  awk -v rows="$1" -v columns="$2" 'BEGIN {
    for (i = 0; i < rows * columns; i++) printf "%.4f%s", sin(i * i), (i + 1) % columns ? "," : "\n"
  }'
}

# A centred convolution, so that a stream is delayed and has a tail, then a gated recurrence.
write_filter_model() {
  cat >filter.slc <<'MODEL'
use std.nn (Conv1d, Linear)
const width = 5
dim B, T
conv = Conv1d(3, width, 3, padding="same")
gate = Linear(width, width)
entry forward(x: f32[B, T, 3]) -> (y: f32[B, T, width], last: f32[B, width]) {
  y, last = recur u in conv(x) over T from h = 0 with final {
    z = sigmoid(gate(u))
    next (1 - z) * h + z * u
  }
}
MODEL
}

write_lookup_model() {
  cat >lookup.slc <<'MODEL'
use std.nn (Embedding)
const vocabulary = 5
dim B, T
embedding = Embedding(vocabulary, 2)
entry forward(tokens: i64[B, T]) -> (y: f32[B, T, 2]) {
  y = embedding(tokens)
}
MODEL
}

# checkpoint FILE NAME=LIST...: a file of named f32 tensors, made by a model that returns them.
# A LIST is a literal of the language, preceded by its shape: 'w=[2]:[0.5, 1.5]'.
checkpoint() {
  local file=$1 tensor results='' body=''
  shift
  for tensor; do
    local name=${tensor%%=*} value=${tensor#*=}
    results+="${results:+, }$name: f32${value%%:*}"
    body+="  $name = reshape(stack(${value#*:}), ${value%%:*})"$'\n'
  done
  printf 'entry forward() -> (%s) {\n%s}\n' "$results" "$body" |
    sluice run - --backend interp -o "$file"
}

# A network that learns from its generator, with two kinds of buffer. `show` gives what it holds.
write_learner_model() {
  cat >learner.slc <<'MODEL'
use std.losses (mse_loss)
use std.nn (Linear)
use std.optim (SGD, cosine_decay)
use std.random
const rate = 0.05
const width = 6
const noise = 0.0
dim N
first, second = Linear(2, width), Linear(width, 1)
level = buffer([])
marks = buffer([64], 0, i64)
optimizer = SGD(rate=cosine_decay(rate), momentum=0.9)

fn predict(x, key = none) = second(random.dropout(tanh(first(x)), noise, key))[:, 0]

entry sample(key: i64) -> (x: f32[N, 2], y: f32[N]) {
  x = random.normal(key, [N, 2])
  y = x[:, 0] - 0.5 * x[:, 1]
}

entry loss(key: i64, x: f32[N, 2], y: f32[N], example: i64[N]) -> (loss: f32, next.level, next.marks) {
  return mse_loss(predict(x, key), y), mean(y), index_add(marks, example % 64, example + 1)
}

entry evaluate(x: f32[N, 2], y: f32[N]) -> (loss: f32, close: f32) {
  return mse_loss(predict(x), y), mean(abs(predict(x) - y) < 0.3)
}

entry show() -> (front: f32[3 * width], back: f32[width + 1], buffers: f32[65]) {
  front = concat([reshape(first.weight, [2 * width]), first.bias])
  back = concat([second.weight[0], second.bias])
  buffers = concat([level[none], f32(marks)])
}
MODEL
}

# unpack RUN: the learner's RUN.safetensors as RUN.front.csv, RUN.back.csv and RUN.buffers.csv.
unpack() {
  sluice run learner.slc -e show --backend interp -w "$1.safetensors" -o "front=$1.front.csv" \
    -o "back=$1.back.csv" -o "buffers=$1.buffers.csv"
}

# timeless RUN: the run's metrics without their seconds.
timeless() {
  cut -d , -f 1,3- "$1.metrics.csv"
}

# quietly COMMAND...: it succeeds, and what it printed is left for `says` and `result`.
quietly() {
  "$@" >"$scratch/stdout" 2>"$scratch/stderr" || fail "$* exited with $?: $(cat "$scratch/stderr")"
}

# result NAME CONDITION: the trainer printed such a result, as in `result step '== 20'`.
result() {
  awk -v name="$1" '$1 == name && $2 '"$2"' { met = 1 } END { exit !met }' "$scratch/stdout" ||
    fail "$1 is not $2 in: $(cat "$scratch/stdout")"
}
