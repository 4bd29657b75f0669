#!/usr/bin/env bash
# run.sh FILE: does what the comments of a model, or of IR, ask for. These run a command, in the
# project's folder and with %s for the file:
#
#   # OPT: PASSES ARGUMENTS   `sluice opt`; the entry must give the same numbers before and after
#   # RUN: ARGUMENTS          `sluice`, which must succeed
#   # REFUSED: ARGUMENTS      `sluice`, which must find a fault in the model
#   # SIZES: B=2 T=7          the dimensions at which later OPT lines compare numbers
#
# These check the last command's output, with extended regular expressions:
#
#   # HAS: PATTERN            a line matches, after the line that the last HAS found
#   # NOT: PATTERN            none does, from there to the next HAS or the end
#   # COUNT: N PATTERN        N lines of the whole output match
#   # SAME: PATTERN           it matches the same texts as in the output of the command before
#   # UNCHANGED:              the passes left the IR as it was
file=$(realpath "$1")
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/../command/common.sh"

sizes='B=2 T=7' number=0 commands=0 position=0 forbidden=()
: >output

fail() {
  printf '%s\n%s:%d: %s\n' "$(cut -c 1-200 output)" "$file" "$number" "$*" >&2
  exit 1
}

in_project() {
  (cd "$root" && sluice "${@/#%s/$file}")
}

# Moves on to this line of the output, over lines that must not match a pending NOT.
advance_to() {
  local pattern
  for pattern in "${forbidden[@]}"; do
    if awk -v from="$position" -v to="$1" 'NR > from && NR < to' output | grep -E -- "$pattern" >found; then
      fail "'$pattern' must not match before here: $(cat found)"
    fi
  done
  position=$1 forbidden=()
}

finish_command() {
  advance_to $(($(wc -l <output) + 1))
}

# run_command STATUS ARGUMENTS...
run_command() {
  local status=0
  finish_command
  mv output previous
  position=0 commands=$((commands + 1))
  in_project "${@:2}" >output 2>&1 || status=$?
  [[ $status == "$1" ]] || fail "the command exited with $status"
}

# Draws the entry's arguments, with a model that returns a random weight for each.
draw_inputs() {
  local size
  {
    for size in $sizes; do echo "const $size"; done
    grep -m 1 '^  take ' before.ir | grep -oE '%\w+ : f32\[[^]]*\]' |
      sed -E 's/%(\w+) : f32(.*)/drawn_\1 = param(\2, normal(0, 1))/' | tee drawn
    echo "entry forward() -> ($(sed -E 's/drawn_(\w+).*/\1/' drawn | paste -sd ,)) {"
    sed -E 's/drawn_(\w+).*/\1 = drawn_\1/' drawn
    echo '}'
  } | sluice run - --backend interp --random-weights -o inputs.safetensors
}

# Every word of the results' file, as a float. The header's words are equal in both files.
numbers_of() {
  sluice run "$1" --backend interp --random-weights -i inputs.safetensors -o results.safetensors
  od -An -v -f -w4 results.safetensors
}

compare_numbers() {
  draw_inputs
  numbers_of before.ir >before
  cp output after.ir
  numbers_of after.ir >after
  paste before after | awk '
    NF != 2 || /nan/ || ($1 "" != $2 "" && (/inf/ || ($1 - $2) ^ 2 > 1e-12 * $1 ^ 2 + 1e-24)) { print; exit 1 }
  ' >found || fail "a result changed: $(cat found)"
}

has() {
  local line
  line=$(tail -n +$((position + 1)) output | grep -nE -- "$1" | sed -n '1s/:.*//p') ||
    fail "no line after line $position matches '$1'"
  advance_to $((position + line))
}

while IFS= read -r -u 3 line; do
  number=$((number + 1))
  [[ $line =~ ^\ *#\ ([A-Z]+):\ ?(.*) ]] || continue
  directive=${BASH_REMATCH[1]} text=${BASH_REMATCH[2]}
  read -ra words <<<"$text"
  case $directive in
  OPT)
    run_command 0 opt --passes "${words[@]}"
    in_project opt "${words[@]:1}" >before.ir
    compare_numbers
    ;;
  RUN) run_command 0 "${words[@]}" ;;
  REFUSED) run_command 1 "${words[@]}" ;;
  SIZES) sizes=$text ;;
  HAS) has "$text" ;;
  NOT) forbidden+=("$text") ;;
  COUNT)
    count=$(grep -cE -- "${text#* }" output || true)
    [[ $count == "${words[0]}" ]] || fail "$count lines match '${text#* }', not ${words[0]}"
    ;;
  SAME)
    wanted=$(grep -oE -- "$text" previous) || fail "'$text' isn't in the output before"
    [[ $(grep -oE -- "$text" output) == "$wanted" ]] || fail "the output before had $wanted"
    ;;
  UNCHANGED) diff before.ir output >found || fail "the IR changed: $(cat found)" ;;
  *) fail "unknown directive $directive" ;;
  esac
done 3<"$file"
finish_command
((commands > 0)) || fail "the file runs no command"
