#!/usr/bin/env bash
# usage: shakespeare.sh GENERATE SLUICE MODEL_AND_FLAGS...
set -euo pipefail
generate=$1 sluice=$2
shift 2
here=$(dirname -- "${BASH_SOURCE[0]}")

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# The expected loss is that of the same network and weights in PyTorch, in float64.
nats=$("$sluice" run "$@" -e score -i "$here/sonnet.txt" -o nats_per_character=-)
awk -v nats="$nats" 'BEGIN { exit !(nats > 1.531110 && nats < 1.531130) }' ||
    fail "the sonnet costs $nats nats per character, not 1.531120"

text=$("$generate" --length 300 --seed 1)
[[ $text == "$("$generate" --length 300 --seed 1)" ]] || fail "one seed gave two texts"
[[ $text != "$("$generate" --length 300 --seed 2)" ]] || fail "two seeds gave one text"

# The whole-sequence form must find the streaming form's own text likely.
nats=$(printf %s "$text" | "$sluice" run "$@" -e score -i text:- -o nats_per_character=-)
awk -v nats="$nats" 'BEGIN { exit !(nats > 0 && nats < 1.5) }' ||
    fail "generated text costs $nats nats per character"

# A prompt that takes several long pushes leads where single bytes did.
greedy=$("$generate" --prompt KING --temperature 0 --length 116)
resumed=$("$generate" --prompt "${greedy:0:70}" --temperature 0 --length 50)
[[ $greedy == "$resumed" ]] || fail "'$greedy' was resumed as '$resumed'"

for mistake in --prompt= --length=-1 --seed=1x --temperature=nan --colour=red; do
    status=0
    "$generate" "${mistake%=*}" "${mistake#*=}" >/dev/null 2>&1 || status=$?
    ((status == 2)) || fail "$mistake gave status $status, not 2"
done
