#!/usr/bin/env bash
# Runs the examples of docs/tutorial.md, among the files of examples/pytorch.
example=$(cd "$(dirname "$0")/../../examples/pytorch" && pwd)
awk '/^# denoiser.slc/ { on = 1; next } /^```/ { on = 0 } on' "$example/../../docs/tutorial.md" |
  diff - "$example/denoiser.slc" || exit 1
exec bash "$(dirname "$0")/manual.sh" docs/tutorial.md "$example"/*.*
