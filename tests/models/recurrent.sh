#!/usr/bin/env bash
# The linear recurrences: streamed against whole, and gradients against differences. Their cases in
# tests/reference run the compiled code.
# shellcheck source=tests/models/common.sh
source "$(dirname "$0")/common.sh"

interpreted=(--stream T --dim B=2 --dim T=9 --backend interp)

passes recurrent/deltanet -D hidden_size=6 -D num_heads=2 -D allow_neg_eigval=true "${interpreted[@]}"
passes recurrent/gated_deltanet -D hidden_size=4 -D num_heads=2 -D head_dim=3 "${interpreted[@]}"
passes recurrent/mamba2 -e forward -D vocab_size=9 -D hidden_size=4 -D head_dim=2 -D state_size=3 \
  -D num_hidden_layers=2 "${interpreted[@]}"
passes recurrent/mlstm -D hidden_size=8 -D num_heads=2 "${interpreted[@]}"
passes recurrent/slstm -D embedding_dim=6 -D num_heads=2 -D conv1d_kernel_size=0 "${interpreted[@]}"
passes recurrent/rwkv7 -e later -D hidden_size=6 -D head_dim=3 -D decay_low_rank_dim=2 \
  -D a_low_rank_dim=2 -D v_low_rank_dim=2 -D gate_low_rank_dim=2 "${interpreted[@]}"
passes recurrent/rglru -D hidden_size=6 -D num_attention_heads=2 "${interpreted[@]}"
passes recurrent/hmm -e forward -D num_states=3 -D vocab_size=5 "${interpreted[@]}"

# CTC's decoder merges repeats, and keeps those that a blank parts.
cat >spell.slc <<'MODEL'
use recurrent.ctc (best_labels)
entry forward() -> (verdicts) {
  labels = best_labels(one_hot(i64([[2, 2, 0, 2, 1, 1, 0]]), 3))
  verdicts = i64(labels[0] == i64([2, 0, 0, 2, 1, 0, 0]))
}
MODEL
holds_for spell.slc --backend interp
passes recurrent/ctc -e decode -D hidden_size=4 -D vocab_size=3 "${interpreted[@]}"

# A complex state is two coupled carries of one scan.
for model in lru s5; do
  passes "recurrent/$model" -D d_model=3 -D d_state=4 "${interpreted[@]}"
  quietly sluice explain "$root/models/recurrent/$model.slc"
  holds "$scratch/stdout" 'scan: became a scan' 'hoist: moved in front of the loop'
  sluice dump "$root/models/recurrent/$model.slc" --after scan >scanned.ir
  ! grep '= recur' scanned.ir || fail "$model keeps a loop"
done
