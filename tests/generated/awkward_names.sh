#!/usr/bin/env bash
# Users' names become distinct, legal identifiers, and stay text wherever they are quoted.
# shellcheck source=tests/generated/common.sh
source "$(dirname "$0")/common.sh"

needs c++

mkdir 'odd*'
cat >'odd*/model.slc' <<'MODEL'
dim signed
names = ["a.b", "a_b", "0", "int", "main", "expf", "x*/y", "/*??/", "\"é\\", "%s%n"]
weights = [param([3], 2 ** i) as name for i, name in enumerate(names)]

entry forward(int: f32[signed, 3], main: f32[3], expf: f32[3], class: f32[3], class_1: f32[3])
    -> (NULL: f32[signed, 3], size_t: f32[3]) {
  NULL = int * sum(weights) + exp(expf)         # */ #error out of the comment /* ??/
  size_t = main - class * class_1               # a line that C would continue \
}
entry main(x: f32[3]) -> (errno: f32[3]) { errno = x + weights[0] }
entry forward_args(x: f32[3]) -> (model_forward: f32[3]) { model_forward = x + weights[1] }
entry prepare(x: f32[3]) -> (y: f32[3]) { y = x + weights[2] }
MODEL

for target in generic native; do
  CFLAGS='-std=c99 -pedantic' compile c model 'odd*/model.slc' --random-weights --target $target
  link_program awkward_names model.o
  ./awkward_names
done
holds model.h 'int: f32[signed, 3]' 'NULL: f32[signed, 3]'
c++ -Wall -Wextra -Werror -fsyntax-only -x c++ model.h
