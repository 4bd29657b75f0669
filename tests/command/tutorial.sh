#!/usr/bin/env bash
# Runs the examples of docs/tutorial.md, among the files of examples/pytorch.
example=$(cd "$(dirname "$0")/../../examples/pytorch" && pwd)
exec bash "$(dirname "$0")/manual.sh" docs/tutorial.md "$example"/*.*
