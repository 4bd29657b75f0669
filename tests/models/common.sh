# shellcheck shell=bash
# What the zoo's tests share, beyond the command's helpers.
# shellcheck source=tests/command/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../command/common.sh"

# passes MODEL FLAGS...: `sluice check` finds no fault in models/MODEL.slc.
passes() {
  sluice check "$root/models/$1.slc" --threads 1 "${@:2}" >checked.txt 2>&1 ||
    fail "$*"$'\n'"$(cat checked.txt)"
}
