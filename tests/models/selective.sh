#!/usr/bin/env bash
# The losses of classifiers that may abstain have the gradients of their values.
# shellcheck source=tests/models/common.sh
source "$(dirname "$0")/common.sh"

for model in entropy_loss gambler selectivenet; do
  differentiates "$root/models/selective/$model.slc" --dim N=6
done
