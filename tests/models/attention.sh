#!/usr/bin/env bash
# The attention and state-space models: streamed against whole, gradients against differences, and
# one of each kind compiled against interpreted.
# shellcheck source=tests/models/common.sh
source "$(dirname "$0")/common.sh"

streamed=(-e forward --stream T --dim B=2 --dim T=11)
interpreted=("${streamed[@]}" --backend interp)
gpt2=(attention/gpt2 -D vocab_size=9 -D n_embd=6 -D n_head=2 -D n_layer=2)
llama=(attention/llama -D vocab_size=9 -D hidden_size=6 -D intermediate_size=5 -D head_dim=4
  -D num_hidden_layers=2 -D num_attention_heads=4 -D num_key_value_heads=2)
dmc=(attention/dmc -D hidden_size=8 -D num_heads=2 -D offset=0.0 -D window=3)

for policy in full:0 window:3 tova:3 h2o:4 dmc:11; do
  cache=(-D "cache_policy=${policy%:*}" -D "cache_size=${policy#*:}")
  passes "${gpt2[@]}" "${cache[@]}" "${interpreted[@]}"
  passes "${llama[@]}" "${cache[@]}" "${interpreted[@]}"
done
passes attention/h2o -D hidden_size=8 -D num_heads=2 -D heavy_size=2 -D recent_size=2 "${interpreted[@]}"
passes "${dmc[@]}" -D cache_size=11 "${interpreted[@]}"
table 11 8 >x.csv
refuses 1 sluice run "$root/models/${dmc[0]}.slc" "${dmc[@]:1}" -D cache_size=2 --random-weights -i x.csv --stream T
says "the cache is full: a head needs more than 2 slots"
passes "${dmc[@]}" -e train --dim T=11 --backend interp
passes attention/linear_attention -D num_heads=2 -D key_size=3 -D value_size=5 "${interpreted[@]}"
passes recurrent/mamba -D vocab_size=9 -D hidden_size=4 -D state_size=3 -D num_hidden_layers=2 "${interpreted[@]}"

passes attention/aaren -D d_model=6 -D num_heads=2 "${streamed[@]}"
passes attention/tova -D hidden_size=8 -D num_heads=4 -D num_kv_heads=2 -D cache_size=3 "${streamed[@]}"
passes recurrent/s4d -D d_model=3 -D d_state=4 "${streamed[@]}"
