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
