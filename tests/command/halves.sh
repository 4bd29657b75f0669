#!/usr/bin/env bash
# Weights that are stored as F16 or BF16 stay that way, and give what their float32 values do.
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/common.sh"

# A tied table, whose rows fill the last panel in neither precision.
cat >tied.slc <<'MODEL'
dim T
table = param([90, 64])
entry forward(tokens: i64[T]) -> (y: f32[T, 90]) { y = (table[tokens] * table[0]) @ table.T }
MODEL
printf '3\n89\n0\n' >tokens.csv

# write_table TYPE EXPONENT_BITS: TYPE.safetensors, with zeros and subnormals; and its values, as TYPE.csv.
write_table() {
  local header="{\"table\":{\"dtype\":\"$1\",\"shape\":[90,64],\"data_offsets\":[0,11520]}}"
  printf '\x50\0\0\0\0\0\0\0%-80s' "$header" >"$1.safetensors"
  printf '%b' "$(awk -v bits="$2" -v csv="$1.csv" 'BEGIN {
    unit = 2 ^ (15 - bits); bias = 2 ^ (bits - 1) - 1
    for (i = 0; i < 90 * 64; i++) {
      sign = i % 3 == 0; fraction = i * i * 37 % unit; exponent = i % 11 ? bias - 2 - i % 4 : 0
      word = sign * 32768 + exponent * unit + fraction
      printf "\\x%02x\\x%02x", word % 256, int(word / 256)
      value = exponent ? (1 + fraction / unit) * 2 ^ (exponent - bias) : fraction / unit * 2 ^ (1 - bias)
      printf "%.17g%s", sign ? -value : value, (i + 1) % 64 ? "," : "\n" >csv
    }
  }')" >>"$1.safetensors"
}
write_table F16 5
write_table BF16 8

weights_size() {
  sluice emit tied.slc --target native -o sized "$@"
  sed -n 's/^#define SIZED_WEIGHTS_SIZE //p' sized.h
}

for type in F16 BF16; do
  sluice run tied.slc -i tokens.csv -w "table=$type.csv" --backend interp -o wanted.csv
  for backend in $backends; do
    sluice run tied.slc -i tokens.csv -w "$type.safetensors" --backend "$backend" -o got.csv
    agree got.csv wanted.csv
  done
  sluice build tied.slc -w "$type.safetensors" --target native -o built
  ./built -i tokens.csv -o got.csv
  agree got.csv wanted.csv
  (($(weights_size -w "$type.safetensors") * 19 < $(weights_size) * 10)) || fail "$type was widened"
done

sluice build tied.slc -w F16.safetensors --target generic -o generic
./generic -i tokens.csv -w F16.safetensors -o wanted.csv
./generic -i tokens.csv -o got.csv
agree got.csv wanted.csv
quietly sluice check tied.slc -w F16.safetensors --dim T=2

# A later file may replace a weight with a wider one, but compiled code takes no other type.
sluice run tied.slc -i tokens.csv -w BF16.safetensors -w table=F16.csv --backend interp -o got.csv
agree got.csv wanted.csv
refuses 1 ./built -i tokens.csv -w F16.safetensors
says "\`table\` is f16 in F16.safetensors, but the model is compiled for bf16"
refuses 1 ./built -i tokens.csv --random-weights
says 'compiled for bf16'
