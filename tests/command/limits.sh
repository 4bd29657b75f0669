#!/usr/bin/env bash
# Just past a limit of docs/limits.md comes an error that names it. Those on a source's size, its
# nesting and its steps are tested with the front end, and those on imports in their own folders.
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/common.sh"

# is_refused TEXT COMMAND FLAGS...: the model on standard input.
is_refused() {
  cat >model.slc
  refuses 1 sluice "$2" model.slc "${@:3}"
  says "$1"
}
interpreted=(run --backend interp)

echo 'entry f(x: f32[2 ** 28, 2 ** 27]) -> (y) { y = x }' | is_refused 'is too large' dump
echo 'entry f() -> (y) { y = sum(exp(f32(arange(2 ** 37)))) }' | is_refused 'not enough memory' "${interpreted[@]}"
echo 'w = param([2 ** 22 + 1]); entry f(i: i64) -> (y) { y = w[i] }' |
  is_refused 'at most 16 MiB' emit --random-weights --target generic -o model

printf 'dim T\nentry f(x: i64[T]) -> (y) { y = x }\n' >echo.slc
refuses 2 sluice dump echo.slc --dim T=2147483648
says 'to 2147483647'

printf '\x93NUMPY\1\0\x76\0%-117s\n\0\0\0\0' \
  "{'descr': '<f4', 'fortran_order': False, 'shape': ($(printf '1,%.0s' {1..17}))}" >deep.npy
is_refused 'more than 16 dimensions' "${interpreted[@]}" -i deep.npy <echo.slc
printf '\x01\xe1\xf5\x05\0\0\0\0{}' >long.safetensors
is_refused 'longer than 100000000 bytes' "${interpreted[@]}" -i long.safetensors <echo.slc

tokenizer=$root/tests/fuzz/seeds/tokenizer/small.json
echo ab >short.txt
sed 's/"a": 0/"a": 4194304/' "$tokenizer" >large.json
is_refused 'more than 4194304 tokens' "${interpreted[@]}" --tokenizer large.json -i short.txt <echo.slc
truncate -s $(((128 << 20) + 1)) "$scratch/long.txt"
is_refused 'longer than 128 MiB' "${interpreted[@]}" --tokenizer "$tokenizer" -i "$scratch/long.txt" <echo.slc
