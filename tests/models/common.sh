# shellcheck shell=bash
# What the zoo's tests share, beyond the command's helpers.
# shellcheck source=tests/command/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../command/common.sh"

# passes MODEL FLAGS...: `sluice check` finds no fault in models/MODEL.slc.
passes() {
  sluice check "$root/models/$1.slc" --threads 1 "${@:2}" >checked.txt 2>&1 ||
    fail "$*"$'\n'"$(cat checked.txt)"
}

# holds_for MODEL FLAGS...: every one of its `verdicts` is 1.
holds_for() {
  sluice run "$@" --threads 1 -o verdicts=verdicts.csv
  [[ $(sort -u verdicts.csv) == 1 ]] || fail "$* gave the verdicts $(paste -sd ' ' verdicts.csv)"
}

# differentiates MODEL FLAGS...: its gradients match differences, which `check` only shows for custom ones.
differentiates() {
  quietly sluice check "$@" --backend interp
  holds "$scratch/stdout" 'ok     gradients: interpreted, against differences'
}
