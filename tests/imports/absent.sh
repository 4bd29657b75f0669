#!/usr/bin/env bash
# A build without libclang says what to install.
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/../command/common.sh"

refuses 3 sluice dump "$root/bench/models/activation_c.slc"
says activation.h libclang-19-dev
