#!/usr/bin/env bash
# The GRU and the LSTM follow PyTorch's conventions: for gates, biases, layers and directions.
# shellcheck source=tests/generated/common.sh
source "$(dirname "$0")/common.sh"

for cell in gru lstm; do
  build_cells $cell 7 19 2 2
  ./cells 1 3
  ./cells 5 31
done
