#!/usr/bin/env bash
# A folder chooses the zoo's model, which follows its config as transformers does, or refuses it.
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/common.sh"

mkdir folder
printf '%s\n' 2 0 1 3 1 2 >tokens.csv
run=(sluice run folder --backend interp -i tokens.csv)

# from_case NAME: the folder has the config and the weights of that reference case.
from_case() {
  cp "$root/tests/reference/$1/config.json" folder
  cp "$root/tests/reference/$1/weights.safetensors" folder/model.safetensors
}

for case in llama3 qwen2 qwen3 mistral gemma3 lfm2 qwen3-5 rwkv7-lm; do
  from_case $case
  model=$(sed -n 's/.*"model": "\(.*\)".*/\1/p' "$root/tests/reference/$case/case.json")
  "${run[@]}" -o chosen.csv
  sluice run "$root/$model" -w folder --backend interp -i tokens.csv -o named.csv
  cmp chosen.csv named.csv

  # Each token that is generated is the likeliest after those before it.
  sluice generate folder --backend interp --tokenizer bytes --prompt $'\x03\x04' -n 7 --echo --ids \
    --no-stop | tr ' ' '\n' >all.csv
  sluice run folder --backend interp -i all.csv -o logits.csv
  prints "$(tail -n +3 all.csv)" awk -F , 'NR > 1 && NR < 9 {
    best = 1
    for (i = 2; i <= NF; i++) if ($i > $best) best = i
    print best - 1
  }' logits.csv
done

# A multimodal wrapper nests the settings, among them the token that ends a text.
from_case qwen3-5
"${run[@]}" -o plain.csv
generate=(sluice generate folder --backend interp --tokenizer bytes --prompt $'\x03' -n 1 --ids --echo)
read -r _ first < <("${generate[@]}")
text=$(sed "1s/{/{\"eos_token_id\": $first,/" folder/config.json)
wrap() {
  echo "{\"model_type\": \"qwen3_5\", \"vision_config\": {\"rope_theta\": 3}, $1 \"text_config\": $text}" \
    >folder/config.json
}
wrap ''
"${run[@]}" -o wrapped.csv
cmp plain.csv wrapped.csv
prints 3 "${generate[@]}"
wrap '"rms_norm_eps": 0.5,'
refuses 1 "${run[@]}"
says rms_norm_eps contradicts

echo '{"model_type": "bert"}' >folder/config.json
refuses 1 "${run[@]}"
says "\`bert\`, which the zoo lacks" qwen3_5 mamba2
rm folder/config.json
refuses 1 "${run[@]}"
says 'folder is a folder' model_type

# configure TYPE SETTINGS: a small model's config, in a folder whose weights are drawn.
checkpoint folder/model.safetensors 'unused=[1]:[0.0]'
configure() {
  echo "{\"model_type\": \"$1\", \"vocab_size\": 4, \"hidden_size\": 8, \"intermediate_size\": 4,
    \"num_hidden_layers\": 1, \"num_attention_heads\": 2, \"num_key_value_heads\": 1${2:+, $2}}" \
    >folder/config.json
}

# alike TYPE SETTINGS OTHER_SETTINGS: both mean the same.
alike() {
  configure "$1" "$2"
  quietly "${run[@]}" --random-weights -o one.csv
  configure "$1" "$3"
  quietly "${run[@]}" --random-weights -o other.csv
  cmp one.csv other.csv
}
alike llama '' '"use_bfloat16": false, "notes": {"rope_theta": 3, "bound": -Infinity, "text": "\" NaN"}'
alike llama '"rope_theta": 50, "rope_scaling": {"type": "linear", "factor": 2}' \
  '"rope_parameters": {"rope_theta": 50, "rope_type": "linear", "factor": 2}'
alike qwen2 '' '"sliding_window": 2, "max_window_layers": 0'
alike mamba '' '"time_step_rank": "auto"'
alike mamba2 '"head_dim": 2' '"head_dim": 2, "time_step_limit": [0.0, Infinity]'

refused() {
  configure "$1" "$2"
  refuses 1 "${run[@]}" --random-weights
  says "$3"
}
refused qwen3 '"quantization_config": {"quant_method": "fp8"}' quantization_config
refused qwen2 '"is_causal": false' is_causal
refused llama '"rope_scaling": {"rope_type": "dynamic", "factor": 2}' dynamic
refused llama '"rope_theta": 5, "rope_parameters": {"rope_theta": 6}' rope_theta
refused gemma3_text '"final_logit_softcapping": 30' final_logit_softcapping
refused lfm2 '"layer_types": ["sliding_attention"]' sliding_attention
refused mamba2 '"head_dim": 2, "time_step_limit": [0.0, 0.1]' time_step_limit
refused gpt2 '"n_layer": 1' hidden_size

# Mistral has no window if the setting is null, and the usual one if it is absent. An executable knows that too.
configure mistral '"sliding_window": null'
sluice build "$root/models/attention/mistral.slc" --config folder/config.json -e forward --target generic -o built
quietly ./built -w folder --random-weights -i tokens.csv
configure mistral
refuses 1 ./built -w folder --random-weights -i tokens.csv
says sliding_window 4096
