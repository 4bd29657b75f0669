#!/usr/bin/env bash
# scripts/check-includes finds each kind of include that the table forbids.
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/common.sh"

mkdir docs
cp "$root/docs/architecture.md" docs

# check FOLDER HEADER: a tree whose only source is in the folder, and includes the header.
check() {
  local status=0
  mkdir -p "$1"
  echo "#include $2" >"$1/file.c"
  "$root/scripts/check-includes" . 2>"$scratch/stderr" || status=$?
  rm "$1/file.c"
  return $status
}

check passes/normal '"support/text.h"'
check runtime/run '"runtime/core/sluice_pool.h"'
check driver '"compiler/load.h"'
check support '<sys/stat.h>'
for forbidden in 'support "ir/types/size.h"' 'passes/cpu "codegen/c.h"' 'runtime/run "ir/types/size.h"' \
  'runtime/core "support/text.h"' 'ir <driver/path.h>' 'ir "../driver/path.h"' \
  'driver "passes/pipeline.h"' 'driver/commands "codegen/c.h"' 'driver "frontend/frontend.h"' \
  'ir "runtime/run/model.h"' 'runtime/files "runtime/run/model.h"' 'unlisted <math.h>'; do
  if check "${forbidden% *}" "${forbidden#* }"; then fail "this passed: $forbidden"; fi
  says "${forbidden% *}/file.c:1: "
done
