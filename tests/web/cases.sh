#!/usr/bin/env bash
# Runs some reference cases as WebAssembly, whole and streamed.
# shellcheck source=tests/web/common.sh
source "$(dirname "$0")/common.sh"

cd "$root"
node tests/web/cases.mjs tests/reference/{lstm,mingru,linear-attention}
