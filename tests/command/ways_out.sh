#!/usr/bin/env bash
# Every way out gives the same numbers, on each back end and however the weights are stored.
# shellcheck source=tests/generated/common.sh
source "$(dirname "$0")/../generated/common.sh"

# Only `a` is large enough to be quantised, and `c` is too small to stay in halves.
cat >model.slc <<'MODEL'
a, b, c = param([130, 128]), param([40, 130]), param([4, 40])
entry forward(x: f32[128]) -> (y: f32[4]) { y = c @ tanh(b @ tanh(a @ x)) }
MODEL
table 1 128 >x.csv

# write_weights TYPE BYTES EXPONENT_BITS: TYPE.safetensors. With so few digits, many weights lie half
# way between two quantised levels, and many pairs of them have the bits of a float32 NaN.
write_weights() {
  local header='' start=0 end tensor name rows columns
  for tensor in 'a 130 128' 'b 40 130' 'c 4 40'; do
    read -r name rows columns <<<"$tensor"
    end=$((start + rows * columns * $2))
    header+=",\"$name\":{\"dtype\":\"$1\",\"shape\":[$rows,$columns],\"data_offsets\":[$start,$end]}"
    start=$end
  done
  printf '\xf8\0\0\0\0\0\0\0%-248s' "{${header#,}}" >"$1.safetensors"
  printf '%b' "$(awk -v count=$((end / $2)) -v bytes="$2" -v bits="$3" 'BEGIN {
    unit = 2 ^ (15 - bits); bias = 2 ^ (bits - 1) - 1; seed = 1
    for (i = 0; i < count; i++) {
      seed = seed * 75 % 65537
      word = seed % 2 * 32768 + (bias - 4 - int(seed / 2) % 3) * unit + int(seed / 8) % 16 * unit / 16
      printf "%s\\x%02x\\x%02x", bytes == 4 ? "\\x00\\x00" : "", word % 256, int(word / 256)
    }
  }')" >>"$1.safetensors"
}
write_weights F32 4 8
write_weights F16 2 5
write_weights BF16 2 8

# gives WAY COMMAND...: it prints the wanted numbers.
gives() {
  "${@:2}" <x.csv | tr , '\n' >"$1.csv"
  agree "$1.csv" wanted.csv
}

# user WAY CODE...: a program that is linked with the code gives them. So does one that prepares the
# weights itself, which differs only in that.
user() {
  local way=$1 mode
  shift
  for mode in EMBEDS PREPARES; do
    "$CC" -D$mode -I. -I"$root" "$here/ways_out.c" "$@" -lm -o user
    gives "$storage-$way-$mode" ./user "$file"
  done
}

check_builds() {
  local backend=$1
  gives "$storage-run-$backend" sluice run "${flags[@]}" --backend "$backend" -i x.csv -o -
  sluice build "${flags[@]}" --backend "$backend" -o built
  gives "$storage-executable-$backend" ./built -i x.csv -o -
  gives "$storage-executable-$backend-given" ./built -w "$file" -i x.csv -o -
  sluice build "${flags[@]}" --backend "$backend" --shared -o libmodel.so
  user "shared-$backend" "$PWD/libmodel.so"
  sluice build "${flags[@]}" --backend "$backend" --static -o libmodel.a
  user "static-$backend" libmodel.a
}

check_emitted() {
  local target
  for target in native generic; do
    compile c model "${flags[@]}" --target $target
    user "c-$target" model.o
  done
  [[ $backends == *llvm* ]] || return 0
  compile obj model "${flags[@]}"
  user object model.o
  sluice emit "${flags[@]}" --to llvm -o model
  command -v llc-19 >/dev/null || return 0
  llc-19 -filetype=obj -relocation-model=pic model.ll -o model.o
  user ir model.o
}

for storage in F32 F16 BF16 F32-int8 BF16-int8; do
  file=${storage%-*}.safetensors
  flags=(model.slc -w "$file" --target native)
  if [[ $storage == *int8 ]]; then flags+=(--quantize int8); fi
  sluice run "${flags[@]}" --backend interp -i x.csv -o - | tr , '\n' >wanted.csv
  for backend in $compiled_backends; do check_builds "$backend"; done
  check_emitted
  cp wanted.csv "$storage.csv"
done

# The three files hold the same values, and quantising them is a small change.
agree F16.csv F32.csv
agree BF16-int8.csv F32-int8.csv
paste F32.csv F32-int8.csv | awk '$1 == $2 || ($1 - $2) ^ 2 > 1e-4 { exit 1 }' || fail "$(paste F32*8.csv F32.csv)"
