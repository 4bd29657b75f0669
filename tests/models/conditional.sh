#!/usr/bin/env bash
# Routed and pruned models as compiled code. tests/gates/ counts what they skip.
# shellcheck source=tests/models/common.sh
source "$(dirname "$0")/common.sh"

small=(-D input_size=8 -D hidden_size=12 -e forward)
passes conditional/moe "${small[@]}" -D num_experts=5 --dim N=11

interpreted=(--backend interp --dim B=2 --dim T=5)
passes conditional/mixtral -D vocab_size=9 -D hidden_size=4 -D intermediate_size=3 -D num_hidden_layers=1 \
  -D num_attention_heads=2 -D num_local_experts=3 "${interpreted[@]}"
passes conditional/mixture_of_depths -D hidden_size=4 -D num_heads=2 -D capacity=2 "${interpreted[@]}"
passes conditional/rims -D input_size=3 -D num_units=3 -D unit_size=2 -D top_k=2 "${interpreted[@]}"
passes conditional/routing_network -D width=3 -D num_modules=3 --backend interp --dim N=5
passes pruning/head_pruning -D model_size=4 -D num_heads=2 -e forward "${interpreted[@]}"
# Its gradient is meant to differ from its slope.
passes pruning/straight_through -D input_size=3 -D gater_size=3 -D hidden_size=3 -e forward --backend interp
holds checked.txt 'differ gradients'


# More experts take no more functions: `prepare` only has a call for each weight.
for count in 8 64; do
  sluice emit "$root/models/conditional/moe.slc" "${small[@]}" -D num_experts=$count --target generic -o moe$count
done
(($(grep -c '^static' moe64.c) <= $(grep -c '^static' moe8.c) + 2)) || fail "64 experts take more functions than 8"

# A build prunes by the weights that it is given, and then refuses those that open a closed gate.
cat >gated.slc <<'END'
dim N
gate, weight = param([4]), param([4, 4])
entry forward(x: f32[N, 4]) -> (y: f32[N, 4]) { y = (x * gate) @ weight }
END
echo 0,2,0,1 >closed.csv
echo 0,1,0,0 >narrower.csv
echo 1,1,0,1 >opened.csv
printf '%s\n' 1,0,0,0 0,1,0,0 0,0,1,0 0,0,0,1 >identity.csv
echo 1,2,3,4 >x.csv
sluice explain gated.slc -w gate=closed.csv -w weight=identity.csv | grep -q 'keeps 2 of 4 inputs' ||
  fail "the closed inputs stay"
sluice build gated.slc --target generic -w gate=closed.csv -w weight=identity.csv -o gated
prints 0,4,0,4 ./gated -i x.csv -o y=-
prints 0,2,0,0 ./gated -i x.csv -w gate=narrower.csv -w weight=identity.csv -o y=-
if ./gated -i x.csv -w gate=opened.csv -w weight=identity.csv 2>refusal; then fail "an opened gate was ignored"; fi
grep -q 'open a gate that was closed' refusal || fail "the refusal says: $(cat refusal)"

# One row skips a rectifier's zeros, and several rows don't, with the same bits.
cat >wide.slc <<'END'
use std.activations (relu)
use std.nn (Linear)
dim N
net = [Linear(4, 520), relu, Linear(520, 520), tanh]
entry forward(x: f32[N, 4]) -> (y) { y = net(x)[0] }
END
sluice explain wide.slc | grep -q 'rectifiers: a single row' || fail "the zeros aren't skipped"
prints "$(sluice run wide.slc --random-weights -i x.csv --disable rectifiers -o y=-)" \
  sluice run wide.slc --random-weights -i x.csv -o y=-
