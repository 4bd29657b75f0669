#!/usr/bin/env bash
# A Hugging Face folder's config.json sets constants, and is never ignored.
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/common.sh"

cat >model.slc <<'MODEL'
use std.pretrained (accept_config)
accept_config("toy", fixed=[("activation", "relu", "ramp")], ignored=["*_dropout"])
const width = 3
const scale = config_value("*scale", 2.0, absent=1.0)
w = param([width])
entry forward() -> (y: f32[width]) { y = scale * w }
MODEL
mkdir toy
checkpoint toy/model.safetensors 'w=[2]:[1.0, 2.0]'
config() {
  echo "{\"model_type\": \"toy\", \"width\": 2${1:+, $1}}" >toy/config.json
}
run=(sluice run model.slc --backend interp -w toy)

config '"scale": 3, "activation": "ramp", "mlp_dropout": 0.1, "window": null, "eos_token_id": [1, 2]'
prints 'y: f32[2] = 3 6' "${run[@]}"
prints 'y: f32[2] = 5 10' "${run[@]}" -D scale=5
by_file=(sluice run model.slc --backend interp -w toy/model.safetensors)
prints 'y: f32[2] = 3 6' "${by_file[@]}"
(cd toy && prints 'y: f32[2] = 3 6' sluice run ../model.slc --backend interp -w model.safetensors)
cp toy/model.safetensors toy/alone.safetensors
prints 'y: f32[2] = 2 4' sluice run model.slc --backend interp -w toy/alone.safetensors -D width=2
# A model that isn't written for configs can borrow the file, and takes the constants that it has.
grep -v accept_config model.slc >borrower.slc
prints 'y: f32[2] = 3 6' sluice run borrower.slc --backend interp -w toy/model.safetensors
refuses 1 sluice run borrower.slc --backend interp -w toy
sluice emit model.slc -w toy -o emitted --depfile emitted.d
holds emitted.d toy/config.json
config '"rotary": {"scale": 0.5}'
prints 'y: f32[2] = 0.5 1' "${run[@]}"
config
prints 'y: f32[2] = 1 2' "${run[@]}"
printf '\xef\xbb\xbf{"width": 2,\r\n"scale": 4e0}\r\n' >other.json
prints 'y: f32[2] = 4 8' "${run[@]}" --config other.json

refused() {
  config "$1"
  refuses 1 "${run[@]}"
  says "${@:2}"
  refuses 1 "${by_file[@]}"
  says "${@:2}"
}
refused '"activation": "gelu"' "sets \`activation\` to gelu, but this model only has relu"
refused '"window": 8, "quantization": {"bits": 4}' "can't honour \`window\`, \`quantization.bits\` in toy/config.json"
refused '"scale": "auto"' "toy/config.json sets \`scale\` to auto, but it must be a number"
refused '"scale": 3, "rotary": {"scale": 4}' "sets \`scale\` to 3, but the model is compiled for 4"
refused '"scale" 3' 'toy/config.json is not valid JSON' 'line 1'
echo '{"model_type": "other", "width": "wide"}' >toy/config.json
refuses 1 "${run[@]}"
says "the config is for the architecture \`other\`, but this model is \`toy\`"

# An executable takes another checkpoint only if that asks for what was compiled.
config '"scale": 3'
sluice build model.slc --config toy/config.json --target native -o built
config '"scale": 3.0, "mlp_dropout": 0.5'
prints 'y: f32[2] = 3 6' ./built -w toy
config '"scale": 4'
refuses 1 ./built -w toy
says "sets \`scale\` to 4, but the model is compiled for 3"
refuses 1 ./built -w toy/model.safetensors
says "sets \`scale\` to 4, but the model is compiled for 3"
config
refuses 1 ./built -w toy
says "has no \`*scale\`, which then is 1"

mv toy/model.safetensors toy/part-1.safetensors
echo '{"weight_map": {"w": "part-1.safetensors"}}' >toy/model.safetensors.index.json
prints 'y: f32[2] = 1 2' "${run[@]}"
rm toy/part-1.safetensors
refuses 1 "${run[@]}"
says 'toy/model.safetensors.index.json' 'the shard part-1.safetensors' 'missing'
rm toy/model.safetensors.index.json
refuses 1 "${run[@]}"
says 'toy is a folder, but has no model.safetensors'

# The zoo's models know their own configs, and what a setting means when it is left out.
echo '{"model_type": "llama", "hidden_size": 8, "num_attention_heads": 2, "num_hidden_layers": 1,
  "rope_parameters": {"rope_theta": 500.0, "rope_type": "default"}}' >llama.json
llama=(sluice dump "$root/models/attention/llama.slc" -e forward)
prints "$("${llama[@]}" -D hidden_size=8 -D num_attention_heads=2 -D num_hidden_layers=1 -D rope_theta=500 \
  -D vocab_size=32000 -D intermediate_size=11008 \
  -D num_key_value_heads=2 -D rms_norm_eps=1e-6 -D tie_word_embeddings=false)" "${llama[@]}" --config llama.json
sed -i 's/"default"/"longrope", "factor": 2/' llama.json
refuses 1 "${llama[@]}" --config llama.json
says longrope
for model in attention/gpt2 recurrent/mamba; do
  refuses 1 sluice dump "$root/models/$model.slc" --config llama.json
  says "for the architecture \`llama\`"
done
