#!/usr/bin/env bash
# The neural processes pass `check`, and a query's state doesn't grow with the context.
# shellcheck source=tests/models/common.sh
source "$(dirname "$0")/common.sh"

small=(-D d_model=4 -D nhead=2 -D dim_feedforward=3 -D emb_depth=2 -D num_layers=2 --backend interp)
latents=(-D num_latents=3)

passes neural_process/cnp -D dim_hid=4 -e forward --stream N --dim N=7 --backend interp
passes neural_process/tnp "${small[@]}" -e forward --stream M --dim M=7
passes neural_process/lbanp "${small[@]}" "${latents[@]}" -e forward --stream M --dim M=7
passes neural_process/lbanp "${small[@]}" "${latents[@]}" -D bound_std=true -e loss

# state_of N: what `explain` says of the state that LBANP keeps for its queries.
state_of() {
  sluice explain "$root/models/neural_process/lbanp.slc" -D num_layers=1 -e forward --stream M \
    --dim B=1 --dim M=1 --dim "N=$1" | grep -i '^ *state'
}
prints "$(state_of 10)" state_of 100000

passes neural_process/cmab -D d_model=4 -D nhead=2 -D dim_feedforward=3 -D num_latents_per_layer=2 \
  --backend interp --stream N --dim N=9 --dim L=3
constant_memory=("${small[@]}" "${latents[@]}" -D num_latents_per_layer=2)
passes neural_process/cmanp "${constant_memory[@]}" -e forward --stream N --dim N=9
joint=("${constant_memory[@]}" -D dim_y=2 -D prj_dim=3 -D prj_depth=2 -D num_std_layers=1 -D bound_std=true)
passes neural_process/cmanp_and "${joint[@]}" -e loss --dim M=2

# Scoring block by block through a stream is scoring each block with a longer context.
cat >blocks.slc <<'MODEL'
use std.random
use neural_process.cmanp_and (features, log_density, log_likelihood) with block_size=2
dim B, N >= 1, M >= 1
entry compare() -> (streamed: f32, direct: f32) {
  x, y = random.normal(i64(1), [B, N + M, 1]), random.normal(i64(2), [B, N + M, 2])
  streamed = log_likelihood(x[:, :N], y[:, :N], x[:, N:], y[:, N:])
  direct = mean(sum([log_density(features(x[:, :a], y[:, :a], x[:, a:b]), y[:, a:b])
                     for a, b in [(3, 5), (5, 7), (7, 8)]])) / M
}
MODEL
sluice run blocks.slc -e compare "${joint[@]}" --random-weights --dim B=2 --dim N=3 --dim M=5 \
  -o streamed=streamed.csv -o direct=direct.csv
agree streamed.csv direct.csv
