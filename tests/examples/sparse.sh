#!/usr/bin/env bash
# Two of the sparse examples show what their README says, and the others compile.
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/../command/common.sh"
examples=$root/examples/sparse

sluice run "$examples/hopfield.slc" -o table=hopfield.csv
prints 0,1,0 bash -c 'cut -d , -f 2- hopfield.csv | sort -u'

sluice run "$examples/mdp.slc" -o table=mdp.csv
awk -F , '!($2 > 0 && $2 < $3 && $3 < 0.5 && $4 < $1) { exit 1 } END { exit NR != 5 }' mdp.csv ||
  fail "the sparse policies gave $(cat mdp.csv)"

for name in attention optnet lasso; do sluice dump "$examples/$name.slc" --after prepare >/dev/null; done
