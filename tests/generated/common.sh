# shellcheck shell=bash
# What the tests of generated code share, beyond the command's helpers.
# shellcheck source=tests/command/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../command/common.sh"

export here=$root/tests/generated zoo=$root/models/recurrent forms=c
if [[ $backends == *llvm* ]]; then forms+=' obj'; fi
strict=(-O2 -Wall -Wextra -Werror)

needs() {
  local tool
  for tool; do
    command -v "$tool" >/dev/null || { echo "Skipped: there is no $tool." && exit 77; }
  done
}

# compile FORM NAME MODEL FLAGS...: NAME.h and NAME.o, by way of `c` or straight to `obj`. The
# target is this processor unless the flags name another. $CFLAGS go to the C compiler.
compile() {
  local form=$1 name=$2 extra
  shift 2
  read -ra extra <<<"${CFLAGS:-}"
  sluice emit --target native --to "$form" -o "$name" "$@"
  if [[ $form == c ]]; then "$CC" "${strict[@]}" "${extra[@]}" -c "$name.c"; fi
}

# link_program NAME ARGUMENTS...: the program of tests/generated/NAME.c.
link_program() {
  local name=$1 extra
  shift
  read -ra extra <<<"${CFLAGS:-}"
  "$CC" "${strict[@]}" "${extra[@]}" -I. -I"$root" "$here/$name.c" "$@" -pthread -lm -o "$name"
}

# build_cells MODEL INPUTS HIDDEN LAYERS DIRECTIONS: the program of cells.c, for `gru` or `lstm`.
build_cells() {
  local gates=3 bidirectional=false
  if [[ $1 == lstm ]]; then gates=4; fi
  if (($5 == 2)); then bidirectional=true; fi
  compile c model "$zoo/$1.slc" -D input_size="$2" -D hidden_size="$3" -D num_layers="$4" \
    -D bidirectional=$bidirectional
  link_program cells -DGATES=$gates -DINPUTS="$2" -DHIDDEN="$3" -DLAYERS="$4" -DDIRECTIONS="$5" model.o
}
