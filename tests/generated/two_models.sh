#!/usr/bin/env bash
# Two models share a program, as objects or as shared libraries, and C++ can call them.
# shellcheck source=tests/generated/common.sh
source "$(dirname "$0")/common.sh"

needs nm c++

# The same model twice, so that every private name would clash.
cat >model.slc <<'MODEL'
const rate = 1.0
dim T
gain = param([1], rate)
entry forward(x: f32[T]) -> (y: f32[T]) {
  y = recur x_t in x over T from h = 0 { next 0.5 * h + gain[0] * exp(x_t) }
}
MODEL
cat >user.cpp <<'SOURCE'
#include "left.h"
#include "right.h"
#include "left.h"
#include "runtime/core/sluice_threads.h"
#include <cstdio>
#include <vector>

int main() {
    const sluice_pool *pool = sluice_threads_create(2);
    std::vector<char> workspace(1 << 16);
    std::vector<float> x(2), y(2), z(2);
    left_context first{sizeof first, workspace.data(), workspace.size(), pool, nullptr};
    right_context second{sizeof second, workspace.data(), workspace.size(), pool, nullptr};
    left_forward_dims left_dims{2};
    right_forward_dims right_dims{2};
    left_forward_args left_args{x.data(), y.data()};
    right_forward_args right_args{x.data(), z.data()};
    if (left_forward(left_embedded_weights(), &left_dims, &left_args, &first) != LEFT_OK ||
        right_forward(right_embedded_weights(), &right_dims, &right_args, &second) != RIGHT_OK)
        return 1;
    sluice_threads_destroy(pool);
    std::printf("%g %g\n", y[1], z[1]);
}
SOURCE
"$CC" -O2 -c "$root/runtime/core/sluice_threads.c"

# only_prefixed PREFIX: every line of the input starts with it, and there are some.
only_prefixed() {
  cat >names.txt
  [[ -s names.txt ]] || fail "there are no names"
  ! grep -v "^$1" names.txt || fail "these names lack the prefix $1"
}

macros_of() {
  "$CC" -E -dM -x c - | cut -d ' ' -f 2 | sort
}

for backend in $compiled_backends; do
  flags=(model.slc --backend "$backend" --random-weights --stream T --target native)
  for kind in static shared; do
    suffix=$([[ $kind == static ]] && echo a || echo so)
    sluice build "${flags[@]}" -D rate=2 --$kind -o "libleft.$suffix"
    sluice build "${flags[@]}" -D rate=10 --$kind -o "libright.$suffix"
    [[ -f user.o ]] || c++ -std=c++11 -pedantic -Wall -Wextra -Werror -I"$root" -c user.cpp
    c++ user.o "./libleft.$suffix" "./libright.$suffix" sluice_threads.o -pthread -o user
    LD_LIBRARY_PATH=. prints '3 15' ./user
  done
  nm -g --defined-only libleft.a | awk 'NF == 3 { print $3 }' | only_prefixed left_
  nm -D --defined-only libleft.so | awk '{ print $3 }' | only_prefixed left_
done
comm -13 <(grep '^#include' left.h | macros_of) <(macros_of <left.h) |
  grep -vx SLUICE_POOL_VERSION | only_prefixed LEFT_
