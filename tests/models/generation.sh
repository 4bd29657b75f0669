#!/usr/bin/env bash
# The language models generate what their whole-sequence form predicts, until their cache is full.
# shellcheck source=tests/models/common.sh
source "$(dirname "$0")/common.sh"

gpt2=(attention/gpt2 -D n_embd=6 -D n_head=2 -D n_layer=2 -D n_positions=10)
llama=(attention/llama -D hidden_size=8 -D intermediate_size=5 -D num_hidden_layers=2
  -D num_attention_heads=4 -D num_key_value_heads=2 -D tie_word_embeddings=false)
mamba=(recurrent/mamba -D hidden_size=4 -D state_size=3 -D num_hidden_layers=2)

generate() {
  sluice generate "$root/models/$1.slc" -D vocab_size=128 --random-weights --tokenizer bytes --ids \
    --threads 1 --backend interp "${@:2}"
}

# follows_forward MODEL FLAGS...: each sampled token is one of the three likeliest after those before it.
follows_forward() {
  generate "$@" --prompt 'Hi!' -n 8 --echo --top-k 3 --temperature 100 | tr ' ' '\n' >all.csv
  head -n 10 all.csv >tokens.csv
  sluice run "$root/models/$1.slc" "${@:2}" -D vocab_size=128 --random-weights --backend interp \
    -i tokens.csv -o logits.csv
  paste -d , <(tail -n +4 all.csv) <(tail -n +3 logits.csv) | awk -F , '{
    for (i = 2; i <= NF; i++) above[NR] += $i > $($1 + 2)
    if (above[NR] > 2) wrong = 1
  } END { exit wrong || NR != 8 }' || fail "$* generated $(cat all.csv)"
}
follows_forward "${gpt2[@]}"
follows_forward "${llama[@]}"
follows_forward "${llama[@]}" -D cache_policy=tova -D cache_size=3
follows_forward "${mamba[@]}"
follows_forward recurrent/mamba2 "${mamba[@]:1}" -D head_dim=2

sampled=("${llama[@]}" --prompt a -n 20 --temperature 0.5)
prints "$(generate "${sampled[@]}")" generate "${sampled[@]}" --backend "${compiled_backends%% *}"
passes "${gpt2[@]}" -D vocab_size=9 -e generate --dim N=6 --dim C=8 --backend interp

# fills COUNT MESSAGE MODEL FLAGS...: that many tokens come before the error.
fills() {
  local status=0
  generate "${@:3}" --prompt 'Hi!' >printed.txt 2>error.txt || status=$?
  [[ $status == 1 && $(wc -w <printed.txt) == "$1" ]] || fail "status $status after $(cat printed.txt)"
  holds error.txt "$2"
}
fills 8 'the stream is full' "${gpt2[@]}"
fills 3 'the cache is full' "${llama[@]}" --capacity 5
