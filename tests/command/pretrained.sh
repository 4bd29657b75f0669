#!/usr/bin/env bash
# The zoo's language models read a Hugging Face folder as transformers does, or refuse it.
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/common.sh"

printf '%s\n' 2 0 1 >tokens.csv

# store FILE NAME=FACTOR...: multiples of one table. The weights that it lacks are drawn.
store() {
  local file=$1 tensor header='' data='' end=0 value
  shift
  for tensor; do
    header+="${header:+,}\"${tensor%=*}\":{\"dtype\":\"U8\",\"shape\":[3,4],\"data_offsets\":[$end,$((end + 12))]}"
    end=$((end + 12))
    for value in 3 1 4 1 5 9 2 6 5 3 5 8; do data+=$(printf '\\x%02x' $((value * ${tensor#*=}))); done
  done
  printf '\0\2\0\0\0\0\0\0%-512s%b' "{$header}" "$data" >"$file"
}

# heads MODEL EMBEDDINGS LAYERS COUNT SETTINGS
heads() {
  local embeddings=$2 layers=$3 count=$4 model=$root/models/$1.slc
  local run=(sluice run "$model" -e forward --backend interp -i tokens.csv --random-weights -w folder)
  mkdir -p folder
  echo "{\"vocab_size\": 3, \"tie_word_embeddings\": true, \"$count\": 1, $5}" >folder/config.json
  store folder/model.safetensors "$embeddings=1"
  "${run[@]}" -o tied.csv
  awk -F , '{ printf "%.9g,%.9g,%.9g\n", 2 * $1, 2 * $2, 2 * $3 }' tied.csv >doubled.csv

  store folder/model.safetensors lm_head.weight=1
  "${run[@]}" -o got.csv
  cmp got.csv tied.csv
  store folder/model.safetensors "$embeddings=1" lm_head.weight=2
  "${run[@]}" -o got.csv
  agree got.csv doubled.csv

  # A copy that is equal stays tied, and so has no gradient of its own.
  store folder/model.safetensors "$embeddings=1" lm_head.weight=1
  "${run[@]}" --vjp tied.csv -o gradients.safetensors
  if grep -qaF grad.lm_head gradients.safetensors; then fail "$1 has untied an equal head"; fi

  local extra
  for extra in lm_head.bias "$layers.0.adapter.weight" "base_model.$layers.0.lora_A" "$layers.1.x"; do
    store folder/model.safetensors "$embeddings=1" "$extra=1"
    refuses 1 "${run[@]}"
    says 'no place for' "$extra"
  done
  "${run[@]}" -D "$count=1" -o got.csv
  cmp got.csv tied.csv
  store folder/model.safetensors "$embeddings=1" "$layers.0.adapter.weight=1"
  refuses 1 "${run[@]}" -D "$count=1"
}
decoder='"hidden_size": 4, "intermediate_size": 2, "num_attention_heads": 2, "num_key_value_heads": 1'
heads attention/llama model.embed_tokens.weight model.layers num_hidden_layers "$decoder"
heads conditional/mixtral model.embed_tokens.weight model.layers num_hidden_layers "$decoder"
heads recurrent/mamba backbone.embeddings.weight backbone.layers num_hidden_layers '"hidden_size": 4'
heads attention/gpt2 wte.weight h n_layer '"n_embd": 4, "n_head": 2, "n_positions": 4'

# Stored masks and other tasks' heads don't change the logits. An executable checks what it is given.
gpt2=("$root/models/attention/gpt2.slc" -e forward)
sluice build "${gpt2[@]}" --config folder/config.json -o built
built=(./built -i tokens.csv --random-weights -w folder)
store folder/model.safetensors wte.weight=1 h.0.attn.bias=1 score.weight=1
"${built[@]}" -o got.csv
agree got.csv tied.csv
store folder/model.safetensors wte.weight=1 lm_head.bias=1
refuses 1 "${built[@]}"
says lm_head.bias
store folder/model.safetensors wte.weight=1 lm_head.weight=2
refuses 1 "${built[@]}"
says lm_head.weight differ

# absent MODEL CONSTANT=VALUE...: in an empty config, the constants have transformers' defaults.
echo '{}' >empty.json
absent() {
  local setting
  {
    echo "use $1 as zoo"
    for setting in "${@:2}"; do echo "require zoo.${setting/=/ == }, \"$setting\""; done
    echo 'entry show() -> (y: f32) { y = 1 }'
  } >absent.slc
  prints 'y: f32 = 1' sluice run absent.slc -I "$root/models" -e show --config empty.json --backend interp
}
absent attention.llama vocab_size=32000 hidden_size=4096 intermediate_size=11008 num_hidden_layers=32 \
  num_attention_heads=32 num_key_value_heads=32 head_dim=128 max_position_embeddings=2048 \
  rms_norm_eps=1e-6 rope_theta=10000 tie_word_embeddings=false
absent conditional.mixtral vocab_size=32000 hidden_size=4096 intermediate_size=14336 num_hidden_layers=32 \
  num_attention_heads=32 num_key_value_heads=8 head_dim=128 num_local_experts=8 num_experts_per_tok=2 \
  rms_norm_eps=1e-5 rope_theta=1000000 tie_word_embeddings=false
absent recurrent.mamba vocab_size=50280 hidden_size=768 intermediate_size=1536 state_size=16 conv_kernel=4 \
  time_step_rank=48 num_hidden_layers=32 layer_norm_epsilon=1e-5 tie_word_embeddings=true
absent attention.gpt2 vocab_size=50257 n_positions=1024 n_embd=768 n_inner=3072 n_layer=12 n_head=12 \
  layer_norm_epsilon=1e-5 tie_word_embeddings=true

echo '{"model_type": "mixtral", "num_hidden_layers": 1, "sliding_window": 4}' >window.json
refuses 1 sluice dump "$root/models/conditional/mixtral.slc" --config window.json
says sliding_window

# With a head of zeros the token 0 always comes, and it ends Mamba's texts unless the config denies that.
store folder/model.safetensors backbone.embeddings.weight=1 lm_head.weight=0
generate=(sluice generate "$root/models/recurrent/mamba.slc" -w folder --random-weights --backend interp
  --tokenizer bytes --prompt $'\x01' -n 2 --echo --ids)
small='"vocab_size": 3, "hidden_size": 4, "num_hidden_layers": 1'
echo "{$small}" >folder/config.json
prints 1 "${generate[@]}"
sluice build "$root/models/recurrent/mamba.slc" -e generate -w folder --random-weights --tokenizer bytes \
  --target generic -o writer
prints 1 ./writer --prompt $'\x01' -n 2 --echo --ids
echo "{$small, \"eos_token_id\": null}" | iconv -t UTF-16 >folder/config.json
prints '1 0 0' "${generate[@]}"

# A model that puts its own head on one of the zoo's keeps the name for it.
cat >own.slc <<'MODEL'
use attention.gpt2 (transformer) with vocab_size=3, n_embd=4, n_head=2, n_layer=1, n_positions=4
use std.nn (Linear)
lm_head = Linear(4, 3, bias=false)
entry own(tokens: i64[1, 3]) -> (logits) { logits = lm_head(transformer(tokens)) }
MODEL
store own.safetensors wte.weight=1 lm_head.weight=2
sluice run own.slc -e own -w own.safetensors --random-weights --backend interp -i tokens.csv -o got.csv
agree got.csv doubled.csv
