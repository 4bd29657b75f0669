#!/usr/bin/env bash
# std.tree keeps its promises at every size and branching factor, and the tree models pass `check`.
# shellcheck source=tests/models/common.sh
source "$(dirname "$0")/common.sh"

# Leaf i is row i of the identity and a node is the sum of its children, so a node shows its leaves.
cat >promises.slc <<'MODEL'
use std.random
use std.tree (build_tree, mean_of_children, read_path, search_tree, tree_depth)
const branching = 2

fn total(children, real) = sum(where(real[..., none], children, 0), -2)
fn near(x, y) = all(abs(x - y) < 1e-9)

fn promises(count) {
  tree = build_tree(eye(count)[none], total, branching)
  depth = tree_depth(count, branching)
  # Search i follows the child that holds leaf i.
  path = read_path(tree, search_tree(tree, fn(x, real) = sum(x * eye(count)[:, none], -1), count))
  passed = where((path.real and not path.taken)[..., none], path.tokens, 0)

  # A policy that weighs children by their leaves draws each leaf's bottom node equally often.
  draws = 40 * count
  fn by_size(x, real) = sum(x, -1) / sum(x, [-2, -1])[..., none]
  drawn = search_tree(tree, by_size, draws, random.uniform(i64(count), [1, draws, depth]))
  bundle = sum(read_path(tree, drawn).tokens[0, :, -1], 1)
  shares = mean(bundle / sum(bundle, -1, keepdims=true), 0)

  return [branching ** depth < max(count, 2) <= branching ** (depth + 1),
          near(sum(passed, [2, 3]), 1),                       # each leaf is read exactly once
          near(sum(passed[0, :, -1], 1) * eye(count), eye(count)), # the wanted one, by itself
          all(abs(shares * count - 1) < 0.6)]
}

# With `detach`, a node's gradient goes to the aggregator by way of that node alone.
fn gradients(count, detach) {
  fn weight(leaves, gain) =
    sum(build_tree(leaves, fn(x, real) = gain * total(x, real), branching, detach).nodes)
  depth = tree_depth(count, branching)
  _, d_leaves, d_gain = grad(weight, ones([count, 1]), 1.0)
  if detach { return [near(d_leaves, 1), near(d_gain, count * depth)] }
  return [near(d_leaves, depth + 1), near(d_gain, count * depth * (depth + 1) // 2)]
}

entry verdicts() -> (kept) {
  rows = [promises(count) + gradients(count, true) + gradients(count, false)
          for count in [1, 2, 3, 5, 9, 10, 17]]
  kept = stack([stack([i64(one) for one in row]) for row in rows])
}
MODEL
for branching in 2 3 5; do
  sluice run promises.slc -D branching=$branching --backend interp -o kept=kept.csv
  prints 1,1,1,1,1,1,1,1 sort -u kept.csv
done

cat >lookup.slc <<'MODEL'
use std.tree (build_tree, tree_attention)
const branching = 3
dim B, N >= 1, M
entry forward(q: f32[B, M, 8], tokens: f32[B, N, 8]) -> (y, node, log_probability, entropy) {
  tree = build_tree(tokens, branching=branching)
  found = tree_attention(q, tree, tree, 2)
  return found.output, found.node, found.log_probability, found.entropy
}
entry plain(q: f32[B, M, 8], tokens: f32[B, N, 8]) -> (y) { y = forward(q, tokens)[0] }
MODEL
quietly sluice check lookup.slc -e forward --backend interp --dim B=2 --dim N=29 --dim M=5 --stream M
table 29 8 >tokens.csv
table 40 8 | tail -5 >q.csv
lookup=(sluice run lookup.slc -e plain -D branching=2 -i q=q.csv -i tokens=tokens.csv --threads 1)
"${lookup[@]}" --backend interp -o y=wanted.csv
"${lookup[@]}" -o y=compiled.csv
agree compiled.csv wanted.csv

# A query's work grows with the depth: under a million leaves there are 13 levels.
sluice explain lookup.slc -e forward --stream M --dim B=1 --dim M=1 --dim N=1000000 >explained.txt
prints 1 awk '/FLOPs in a push/ { print ($NF < 20000) }' explained.txt
refuses 1 sluice explain lookup.slc -D branching=1
says 'at least 2 children'

small=(-D d_model=4 -D nhead=2 -D dim_feedforward=3 -D emb_depth=2 -D num_layers=1 --backend interp)
passes tree/retreever "${small[@]}" -D bptt=true -D branch_factor=3 -D sort_by=1 -e forward \
  --dim N=11 --stream M
passes tree/retreever_copy "${small[@]}" -e loss --dim N=6 --dim K=2
for model in cross_attention perceiver_io; do
  passes "tree/$model" "${small[@]}" -e forward --stream M
  passes "tree/${model}_copy" "${small[@]}" -e loss
done
