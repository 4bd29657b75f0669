#!/usr/bin/env bash
# The forecaster and the table of perplexities, at small sizes and on made-up data.
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/../command/common.sh"

# Twenty months of twelve hours, in which one channel repeats daily.
awk 'BEGIN { print "date,level"; for (i = 0; i < 240; i++) print "day " i "," 50 + 9 * sin(i * atan2(0, -1) / 12) }' >readings.csv
awk -v out=. -v context=24 -v month=12 -f "$root/examples/forecast/split.awk" readings.csv
prints $'144\n72' awk 'FNR == 1 && NR > 1 { print NR - 1 } END { print FNR }' training.csv test.csv

for layer in aaren transformer; do
  model=("$root/examples/forecast/model.slc" -D "layer=$layer" -D channels=1 -D context=24 -D horizon=4
    -D lags=4 -D width=8 -D depth=1 -D rate=0.03 --backend interp)
  quietly sluice train "${model[@]}" -i training.csv --dim B=1 --steps 100 -o $layer.safetensors
  sluice run "${model[@]}" -e test -w $layer.safetensors -i test.csv -o model=model.csv -o repeating=day.csv
  # Forecasting the mean has a squared error of 1.
  paste model.csv day.csv | awk 'NR == 1 { exit !($1 ~ /^0/ && $1 < 0.3 && $2 < 1e-6) }' ||
    fail "$layer's errors, and those of repeating: $(paste model.csv day.csv)"
done

# A cache that holds a whole passage gives the full perplexity, and a smaller one doesn't.
mkdir folder
checkpoint folder/model.safetensors 'unused=[1]:[0.0]'
for config in '"gpt2", "n_embd": 4, "n_head": 2, "n_layer": 1' \
  '"llama", "hidden_size": 4, "intermediate_size": 4, "num_attention_heads": 2, "num_hidden_layers": 1'; do
  echo "{\"model_type\": $config, \"vocab_size\": 128}" >folder/config.json
  SIZES='2 12' PASSAGES=2 LENGTH=12 SLUICE_BUILD=$build "$root/examples/cache_perplexity/table" folder \
    "$root/tests/examples/sonnet.txt" --random-weights --tokenizer bytes --backend interp >table.txt 2>/dev/null
  row() { sed -n "s/^| $1 | //p" table.txt; }
  [[ $(row full) == [1-9]* && $(row 12) == "$(row full)" ]] || fail "$(cat table.txt)"
done
[[ $(row 2) != "$(row full)" ]] || fail "the policies changed nothing: $(cat table.txt)"
