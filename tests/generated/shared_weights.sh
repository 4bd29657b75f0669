#!/usr/bin/env bash
# Eight threads share one model's weights and one pool, and ThreadSanitizer finds no race.
# shellcheck source=tests/generated/common.sh
source "$(dirname "$0")/common.sh"

CFLAGS='-O0 -fsanitize=thread'
# The sanitizer doesn't start under every kernel's layout of memory.
echo 'int main(void) { return 0; }' >probe.c
{ "$CC" -fsanitize=thread probe.c -o probe && ./probe; } || exit 77

write_filter_model
compile c model filter.slc -D width=64 --random-weights --stream T --target generic
link_program shared_weights model.o "$root/runtime/core/sluice_threads.c"
./shared_weights
