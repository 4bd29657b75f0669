#!/usr/bin/env bash
# No character in a folder's name breaks the emitted C, a build or the dependency file.
# shellcheck source=tests/generated/common.sh
source "$(dirname "$0")/common.sh"
needs make

compilers=("$CC")
if command -v clang >/dev/null; then compilers+=(clang); fi
echo 0,1,99999 >rows.csv
top=$PWD

# remade_after FILE COMMAND...: the command finds the target up to date, until the file changes.
remade_after() {
  local status=0
  "${@:2}" || fail "the target is out of date in $folder"
  touch -d tomorrow "$1"
  "${@:2}" 2>/dev/null || status=$?
  touch -d yesterday "$1"
  [[ $status == 1 ]] || fail "a change of $1 gave the status $status"
}

ninja_is_done() {
  [[ $(ninja -n) == *'no work to do'* ]]
}

# shellcheck disable=SC2016
for name in 'a"b' 'a\b' 'a\n' 'a:b' 'a;b' 'a b#c$d' $'a\nb\tc' 'a*' 'a=b' 'a|b' 'a%b' 'a\ [b];' 'a\source,é??'; do
  folder=$top/$name
  mkdir "$folder"
  echo 'table = param([100000], 7)' >"$folder/table.slc"
  echo $'use table (table)\nentry forward(rows: i64[3]) -> (y) { y = table[rows] }' >"$folder/model.slc"
  flags=(--random-weights --target native)
  sluice emit "$folder/model.slc" "${flags[@]}" -o "$folder/model" --depfile model.d
  for compiler in "${compilers[@]}"; do
    "$compiler" -Wno-trigraphs -c "$folder/model.c" -o model.o
    (($(wc -c <model.o) > 400000)) || fail "$compiler left the weights out"
  done
  goal=() # Make's default goal is never one with a `%`.
  if [[ $name == *%* ]]; then goal=("$folder/model.c"); fi
  printf '%%.c:\n\tfalse\ninclude model.d\n' >Makefile
  remade_after "$folder/table.slc" make -rq "${goal[@]}"

  # A project that lies in the folder, and names its files from there.
  if command -v ninja >/dev/null; then
    cd "$folder"
    printf 'rule emit\n command = sluice emit $in %s -o $out --depfile model.d\n depfile = model.d\n' \
      "${flags[*]}" >build.ninja
    echo 'build model.c: emit model.slc' >>build.ninja
    quietly ninja
    remade_after table.slc ninja_is_done
    cd "$top"
  fi
  rm -rf last
  mv "$folder" last
done

# `build` compiles in a folder of its own, under $TMPDIR.
mkdir 't"m\p:;'
TMPDIR=$PWD/'t"m\p:;' sluice build last/model.slc "${flags[@]}" -o built
prints $'7\n7\n7' ./built -i rows.csv -o -
