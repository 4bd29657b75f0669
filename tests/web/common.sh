# shellcheck shell=bash
# What the tests of WebAssembly share.
# shellcheck source=tests/command/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../command/common.sh"

for tool in clang wasm-ld node; do
  command -v "$tool" >/dev/null || { echo "Skipped: there is no $tool." && exit 77; }
done
