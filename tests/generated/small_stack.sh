#!/usr/bin/env bash
# Large temporaries live in the workspace: a wide GRU is prepared and run on a stack of 64 kB.
# shellcheck source=tests/generated/common.sh
source "$(dirname "$0")/common.sh"

build_cells gru 512 512 2 1
(ulimit -s 64 && exec -c ./cells 3 8)
