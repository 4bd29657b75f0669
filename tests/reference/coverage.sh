#!/usr/bin/env bash
# Every model of the zoo has a reference case. The tasks only make data, so they need none.
set -euo pipefail
cd "$(dirname "$0")/../.."

status=0
for model in models/*/*.slc; do
  if [[ $model == models/tasks/* ]] || ! grep -q '^entry ' "$model"; then continue; fi
  grep -qF "\"$model\"" tests/reference/*/case.json || { echo "$model has no case" && status=1; }
done
exit $status
