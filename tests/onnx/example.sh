#!/usr/bin/env bash
# Runs the commands of examples/voice_activity, on a stand-in with the real model's inputs and
# outputs. It hears speech in a chunk that is loud, or that follows a loud one.
# shellcheck source=tests/onnx/common.sh
source "$(dirname "$0")/common.sh"

cp "$root"/examples/voice_activity/* .
{
  input input float batch sequence && input state float batch 1 && input sr int64
  node Abs input size
  node ReduceMean size stateN 'axes=[1]'
  node Max state,stateN output
  outputs output stateN
} | model silero_vad_16k_op15.onnx

{
  printf 'RIFF\0\0\0\0WAVELIST\1\0\0\0x\0fmt \x10\0\0\0\1\0\1\0\x80\x3e\0\0\0\x7d\0\0\2\0\x10\0data\0\0\0\0'
  head -c 10240 /dev/zero
  head -c 10240 /dev/zero | tr '\0' '\220'
  head -c 10000 /dev/zero
} >speech.wav
awk '/^```/ { inside = !inside; next } inside' README.md >commands.sh
prints '0.32 0.67' bash -e commands.sh
! nm -u mark_speech | grep -E 'alloc|free' || fail "the program allocates"
