#!/usr/bin/env bash
# Generating text, with the command and with an executable.
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/common.sh"

# Each token is most likely followed by the next in the vocabulary.
cat >cycle.slc <<'MODEL'
use std.generation (sample_token)
use std.pretrained (accept_config)
use std.random (fold_key)
accept_config("cycle")
const vocab_size = 256
const ballast = 1
dim P, N
gain = param([1])
zero = param([ballast])
entry generate(prompt: i64[P], temperature: f32, top_k: i64, key: i64) -> (tokens: i64[N]) {
  tokens = recur n in arange(N) over N from token = prompt[-1] {
    logits = gain * one_hot((token + 1) % vocab_size, vocab_size) + zero[token % ballast]
    next sample_token(fold_key(key, n), logits, temperature, top_k)
  }
}
MODEL
mkdir cycle
checkpoint cycle/model.safetensors 'gain=[1]:[1.0]' 'zero=[1]:[0.0]'
echo '{"model_type": "cycle", "vocab_size": 8, "eos_token_id": 7}' >cycle/config.json
cat >cycle/tokenizer.json <<'JSON'
{"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false},
 "added_tokens": [{"id": 7, "content": "<end>"}],
 "model": {"type": "BPE", "merges": ["a b"],
           "vocab": {"a": 0, "b": 1, "ab": 2, "Ġ": 3, "Ã": 4, "©": 5, "!": 6}}}
JSON

command=(sluice generate cycle.slc -w cycle)
for backend in $backends; do
  prints ' é!' "${command[@]}" --backend "$backend" --prompt bab
done
command+=(--backend interp)
sluice build cycle.slc -w cycle --target native -o built

generates() {
  prints "$1" "${command[@]}" "${@:2}"
  prints "$1" ./built "${@:2}"
}
generates 'bab é!' --prompt bab --echo
generates ' é!<end>ab' --prompt bab --no-stop -n 7
generates $' \xef\xbf\xbd' --prompt bab -n 2
generates '1 2 7' --prompt 'bab<end>' -n 0 --echo --ids
generates ' é!' --prompt bab --top-k 1 --seed 5
generates ' ' --prompt bab --stop 'é!' --stop '!'
generates '3 4 5 6' --prompt bab --stop 'é!' --ids
generates 'bab é!<end>' --prompt bab --stop ab --stop 'é?' --echo --no-stop
generates ' é!' --prompt bab --stop '!?'
printf '\xef\xbb\xbfbab' >prompt.txt
generates ' é!' --prompt-file prompt.txt
prints ' é!' ./built --prompt-file - <prompt.txt
quietly ./built --prompt bab --timing
says 'prompt: 2 tokens' 'decoding: 4 tokens'

sampled=(--prompt a --temperature 2 --no-stop -n 30 --ids)
generates "$(./built "${sampled[@]}" --seed 1)" "${sampled[@]}" --seed 1
[[ $(./built "${sampled[@]}" --seed 1) != $(./built "${sampled[@]}" --seed 2) ]] || fail "the seed has no effect"

echo '{"eos_token_id": [7, 6], "do_sample": true}' >cycle/generation_config.json
prints ' é' "${command[@]}" --prompt bab
prints ' é' ./built -w cycle --prompt bab

# A text file that is given as a tensor goes through the tokenizer too.
printf 'dim T\nentry forward(x: i64[T]) -> (y) { y = x }\n' >same.slc
same=(sluice run same.slc --backend interp -i prompt.txt)
prints 'y: i64[2] = 1 2' "${same[@]}" --tokenizer cycle/tokenizer.json
prints 'y: i64[6] = 239 187 191 98 97 98' "${same[@]}" --tokenizer bytes

# An executable has a tokenizer's code only if it was built with one.
sluice build same.slc --target generic --tokenizer cycle/tokenizer.json -o tokenizing
prints 'y: i64[2] = 1 2' ./tokenizing -i prompt.txt
sluice build same.slc --target generic -o plain
(($(wc -c <tokenizing) - $(wc -c <plain) > 300000)) || fail "the plain executable isn't much smaller"
prints 'y: i64[6] = 239 187 191 98 97 98' ./plain -i prompt.txt
refuses 1 ./plain -i prompt.txt --tokenizer cycle/tokenizer.json
says 'built without a tokenizer'

# The entry still takes tensors.
echo 2 >two.csv
prints 'tokens: i64[3] = 3 4 5' ./built -i prompt=prompt.txt -i top_k=two.csv -i key=two.csv \
  -i temperature=csv:<(echo 0) --dim N=3

refuses 2 "${command[@]}"
says 'give either --prompt'
refuses 2 ./built --prompt a --temperature -1
says '--temperature takes a number from 0 up'
refuses 2 ./built --prompt a --top-p 0.5
says 'no argument `top_p` or `sampling`'
refuses 2 ./built --prompt a --stop ''
refuses 2 ./built --prompt a --capacity 4
says 'no cache'
refuses 2 ./built --prompt a -i two.csv
refuses 1 ./built --prompt $'a\xff'
says 'the prompt is not UTF-8, from byte 2'
refuses 1 ./built --prompt-file /dev/null
says 'no tokens'
refuses 1 sluice generate cycle.slc -w cycle/model.safetensors --prompt a
says 'there is no tokenizer'
write_lookup_model
refuses 1 sluice generate lookup.slc -e forward --random-weights --prompt a
says "can't generate text"

# Large weights follow the program in its file.
checkpoint gain.safetensors 'gain=[1]:[1.0]'
sluice build cycle.slc -D ballast=4200000 -w gain.safetensors --random-weights --tokenizer bytes \
  --target native -o large
prints bcd ./large --prompt a -n 3
truncate -s -1 large
refuses 1 ./large --prompt a
says 'the weights at the end of ./large are gone'

# A setting under which transformers would give other tokens is refused, unless it has no effect.
echo '{"num_beams": 1, "min_length": 1, "repetition_penalty": 1.0, "suppress_tokens": [],
  "token_healing": false, "forced_eos_token_id": null, "top_p": 0.5}' >cycle/generation_config.json
prints ' é!' "${command[@]}" --prompt bab
for setting in repetition_penalty:1.2 no_repeat_ngram_size:2 'suppress_tokens:[3]' min_length:9 \
  num_beams:4 'bad_words_ids:[[3, 4]]' forced_eos_token_id:0; do
  echo "{\"${setting%:*}\": ${setting#*:}}" >cycle/generation_config.json
  refuses 1 "${command[@]}" --prompt bab
  says "\`${setting%:*}\`" cycle/generation_config.json
done
refuses 1 ./built -w cycle --prompt bab
says forced_eos_token_id
refuses 1 sluice build cycle.slc -w cycle/model.safetensors -o refused
says forced_eos_token_id
rm cycle/generation_config.json
echo '{"model_type": "cycle", "vocab_size": 8, "num_beams": 4}' >cycle/config.json
refuses 1 "${command[@]}" --prompt bab
says '`num_beams` in cycle/config.json'

# These logits never change, so only the penalty moves on from the token 0. With a penalty of 2 and
# the prompt "0 1", they go from 8 7 6 5 to 4 3.5 6 5. Shifted by -13, they go to -10 -12 -7 -8.
cat >steady.slc <<'MODEL'
use std.generation (generate_tokens)
const repetition_penalty = 1.0
const shift = 0.0
dim P, N, T
entry generate(prompt: i64[P]) -> (tokens: i64[N]) {
  body = stream(fn(text: i64[1, T]) = f32(text)[..., none], T)
  head = fn(features) = 8 - f32(arange(4)) + shift + 0 * features
  tokens = generate_tokens(0, body, head, prompt, N, 0.0, 0, repetition_penalty)
}
MODEL
mkdir steady
checkpoint steady/model.safetensors 'unused=[1]:[0.0]'
echo '{"repetition_penalty": 2}' >steady/generation_config.json
printf '\0\1' >start.txt
steady=(--tokenizer bytes --prompt-file start.txt -n 4 --ids)
for backend in $backends; do
  prints '2 3 0 0' sluice generate steady.slc -w steady "${steady[@]}" --backend "$backend"
done
prints '2 3 0 0' sluice generate steady.slc -w steady "${steady[@]}" --backend interp -D shift=-13
prints '0 0 0 0' sluice generate steady.slc -w steady "${steady[@]}" --backend interp -D repetition_penalty=1
sluice build steady.slc -w steady --target native -o penalized
prints '2 3 0 0' ./penalized "${steady[@]}"
echo '{"repetition_penalty": 3}' >steady/generation_config.json
refuses 1 ./penalized -w steady "${steady[@]}"
says 'sets `repetition_penalty` to 3, but the model is compiled for 2'

# An entry that takes `sampling` gets every option, and an executable holds its folder's settings.
sed 's/(generate_tokens)/(continue_prompt, sampling_size)/; /^const repetition/d
  s/i64\[P\])/i64[P], sampling: f32[sampling_size], key: i64)/
  s/generate_tokens(.*/continue_prompt(key, body, head, prompt, N, sampling)/' steady.slc >sampler.slc
echo '{"repetition_penalty": 2, "temperature": 9, "top_p": 0.01, "stop_strings": ["\u0003\u0001"]}' \
  >steady/generation_config.json
command=(sluice generate sampler.slc -w steady --backend interp --tokenizer bytes)
sluice build sampler.slc -w steady --tokenizer bytes --target native -o built
start=(--prompt-file start.txt --ids)
generates '2 3 0 0' "${start[@]}" -n 4
generates '2 3 0 0' "${start[@]}" -n 4 --sample
generates '0 0 0 0' "${start[@]}" -n 4 --repetition-penalty 1
# drawn FLAGS...: the tokens that occur in a long sample. Their shares are 64%, 24%, 9% and 3%.
drawn() { ./built "${start[@]}" -n 400 --no-stop --repetition-penalty 1 "$@" | tr ' ' '\n' | sort -u | xargs; }
prints '0 1 2 3' drawn --temperature 1
prints '0 1' drawn --top-p 0.7
prints '0' drawn --top-p 0.7 --top-k 2
prints '0 1 2' drawn --min-p 0.1
prints '0 1 2' drawn --sample --top-p 0.7
[[ $(./built "${start[@]}" -n 400 --sample --top-p 1) == *' 3 1' ]] || fail "the config's stop string is ignored"
refuses 2 ./built "${start[@]}" --top-p 1.5
says '--top-p takes a number from 0 to 1'
echo '{"typical_p": 0.5}' >steady/generation_config.json
refuses 1 "${command[@]}" "${start[@]}" --sample
says '`typical_p`'

# This tokenizer drops the space before a text's first word, but not before the first new one. It
# holds byte tokens back until their run ends, and a stop string among them still counts at once.
cat >pieces.json <<'JSON'
{"pre_tokenizer": {"type": "Metaspace", "replacement": "▁"},
 "decoder": {"type": "Sequence", "decoders": [{"type": "ByteFallback"}, {"type": "Metaspace", "replacement": "▁"}]},
 "model": {"type": "Unigram", "vocab": [["▁a", -1], ["▁b", -1], ["<0x21>", -1], ["<0x3F>", -1], ["c", -1]]}}
JSON
pieces=(sluice generate cycle.slc -w cycle/model.safetensors --backend interp --tokenizer pieces.json --prompt a -n 4)
echo '{"model_type": "cycle", "vocab_size": 8}' >cycle/config.json
prints ' b!?c' "${pieces[@]}"
prints 'a b!?c' "${pieces[@]}" --echo
prints '1 2' "${pieces[@]}" --stop 'b!' --ids
