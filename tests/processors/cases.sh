#!/usr/bin/env bash
# cases.sh PROCESSOR FOLDER...: runs those reference cases, from the project's root, on an emulated
# processor or system.
# shellcheck source=tests/processors/common.sh
source "$(dirname "$0")/common.sh"
choose_processor "$1"
command -v node >/dev/null || { echo "Skipped: there is no node." && exit 77; }

cd "$root"
TARGET=$target GUEST="$(printf '%q ' "${compiler[@]}" -O2 -I"$here" -I.) guest.c model.c -lm -o $program
  timeout 120 $(printf '%q ' "${emulator[@]}") ./$program" node "$here/cases.mjs" "${@:2}"
