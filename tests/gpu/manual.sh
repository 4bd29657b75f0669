#!/usr/bin/env bash
# Runs the examples of docs/gpu.md.
# shellcheck source=tests/gpu/common.sh
source "$(dirname "$0")/common.sh"
needs_opencl
SLUICE_INCLUDE=$root bash "$root/tests/command/manual.sh" docs/gpu.md
