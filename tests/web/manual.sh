#!/usr/bin/env bash
# Runs the examples of docs/webassembly.md.
# shellcheck source=tests/web/common.sh
source "$(dirname "$0")/common.sh"

blocks() {
  awk -v kind="$1" '/^```/ { inside = $0 == "```" kind; next } inside' "$root/docs/webassembly.md"
}

blocks slc >leaky.slc
blocks sh | bash -e
{ blocks js && echo 'console.log(y.data.join(), stream.push({ x: Float32Array.of(0) }).y.data[0]);'; } >page.mjs
prints '8,4,2,2 1' node page.mjs
