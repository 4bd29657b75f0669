#!/usr/bin/env bash
# usage: training.sh SLUICE
# Each example that trains learns something in a moment, at a small size.
set -euo pipefail
sluice=$1
here=$(dirname -- "${BASH_SOURCE[0]}")
examples=$here/../../examples
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# below LIMIT WHAT VALUE
below() {
    awk -v limit="$1" -v value="$3" 'BEGIN { exit !(value ~ /^[0-9]/ && value + 0 < limit) }' && return
    echo "FAILED: $2 is '$3', not below $1" >&2
    exit 1
}

validation_loss() { "$sluice" train "$@" | awk '$1 == "validation_loss" { print $2 }'; }

# Guessing a byte costs 5.5 nats. The weights must fit the model that the quickstart runs.
"$sluice" train "$examples/shakespeare/train.slc" -D small=true -D dropout_rate=0.1 -D depth=1 \
    -D warmup=1 -i "$here/sonnet.txt" --dim B=4 --dim T=32 --steps 40 -o "$scratch/text.safetensors"
below 3 "the sonnet's loss" "$("$sluice" run "$examples/shakespeare/model.slc" -D depth=1 -e score \
    -w "$scratch/text.safetensors" -i "$here/sonnet.txt" -o nats_per_character=-)"

below 2 "the Gated DeltaNet's loss" "$(validation_loss "$examples/shakespeare/deltanet.slc" -D depth=1 \
    -D width=32 -D heads=2 -D warmup=1 -D rate=0.02 -i "$here/sonnet.txt" --validation-input "$here/sonnet.txt" \
    --dim B=4 --dim T=32 --steps 40 -o "$scratch/deltanet.safetensors")"

# Guessing a symbol costs 2.6.
below 1 "the loss of copying" "$(validation_loss "$examples/selective_copy/model.slc" -D length=6 \
    -D count=2 -D depth=2 -D dim=32 -D inner_size=64 -D warmup=10 -D rate=0.01 --steps 300 \
    -o "$scratch/copy.safetensors")"

# Two images, a dark one and a bright one.
{
    printf '\0\0\10\3\0\0\0\2\0\0\0\34\0\0\0\34'
    head -c 784 /dev/zero
    printf 'z%.0s' {1..784}
} >"$scratch/images.idx"
printf '%s\n' 3 7 >"$scratch/labels.csv"
echo 1 >"$scratch/coverage.csv"
for method in plain entropy sat; do
    model=("$examples/selective_fashion/model.slc" -D "method=$method" -D channels=4 -D width=16
        -D examples=2 -D plain_epochs=100
        -i "images=$scratch/images.idx" -i "labels=$scratch/labels.csv")
    "$sluice" train "${model[@]}" --dim N=2 --steps 200 -o "$scratch/$method.safetensors"
    below 0.01 "the risk with $method" "$("$sluice" run "${model[@]}" -e risk \
        -w "$scratch/$method.safetensors" -i "coverage=$scratch/coverage.csv" -o by_response=-)"
done

below 0.5 "the gated classifier's loss" "$(validation_loss "$examples/l0_fashion/model.slc" -D width=12 \
    -D rate=0.03 -i "images=$scratch/images.idx" -i "labels=$scratch/labels.csv" --dim N=2 --steps 200 \
    --validation-input "images=$scratch/images.idx" --validation-input "labels=$scratch/labels.csv" \
    -o "$scratch/l0.safetensors")"

# Predicting zeros costs about 1.2.
below 0.6 "the mixture's loss" "$(validation_loss "$examples/routing/moe.slc" -D num_experts=4 \
    --dim N=64 --steps 300 -o "$scratch/moe.safetensors")"
for model in routing/act routing/polytropon routing/phatgoose scaling_law/model; do
    "$sluice" opt "$examples/$model.slc" --passes simplify >/dev/null
done
