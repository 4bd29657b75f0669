#!/usr/bin/env bash
# Runs the examples of docs/command.md, or the given page, in order. A `slc` or `c` block is the
# file that its first line names, if any; a `sh` block must succeed, and a `console` block must
# also print what it shows. A `python` block must be part of the file that its first line names.
# Further arguments are files for the examples to start with.
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/common.sh"

if (($# > 1)); then cp "${@:2}" .; fi

is_excerpt() {
  [[ $(cat "$1") == *"$(tail -n +2 "$scratch/block")"* ]]
}

run_block() {
  case $1 in
  slc) cp "$scratch/block" "$(sed -n '1s/^# //p' "$scratch/block")" ;;
  c) cp "$scratch/block" "$(sed -n '1s|^// ||p' "$scratch/block" | grep . || echo excerpt)" ;;
  python) is_excerpt "$(sed -n '1s/^# //p' "$scratch/block")" || fail "out of date: $(cat "$scratch/block")" ;;
  sh) bash -e "$scratch/block" >/dev/null || fail "this failed: $(cat "$scratch/block")" ;;
  console) prints "$(grep -v '^\$ ' "$scratch/block")" bash -ec "$(sed -n 's/^\$ //p' "$scratch/block")" ;;
  pycon) ;; # The tests in python/ run these.
  text) ;; # output that differs from run to run
  *) fail "a block of the unknown kind '$1'" ;;
  esac
}

kind='' count=0
while IFS= read -r -u 3 line; do
  if [[ $line == '```' ]]; then
    run_block "$kind"
    count=$((count + 1))
  elif [[ $line == '```'* ]]; then
    kind=${line#'```'}
    : >"$scratch/block"
  else
    printf '%s\n' "$line" >>"$scratch/block"
  fi
done 3<"$root/${1:-docs/command.md}"
((count > 0)) || fail "no examples were found"
