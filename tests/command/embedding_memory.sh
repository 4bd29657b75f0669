#!/usr/bin/env bash
# Each way of embedding weights takes a small multiple of their size, beyond what it takes without.
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/common.sh"

cat >peak.c <<'C'
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
int main(int argc, char **argv) {
    int status = argc;
    struct rusage usage;
    if (!fork()) return execvp(argv[1], argv + 1);
    wait(&status);
    getrusage(RUSAGE_CHILDREN, &usage);
    printf("%ld\n", usage.ru_maxrss / 1024);
    return status != 0;
}
C
[[ $(uname) == Linux ]] || exit 77 # Others count memory in other units.
"$CC" peak.c -o peak

mebibytes=32
cat >deep.slc <<'MODEL'
use std.nn (Linear)
layers = [Linear(512, 512) for _ in range(32)]
entry forward(x: f32[1, 512]) -> (y: f32[1, 512]) { y = layers(x) }
MODEL

# is_frugal ARGUMENT...
is_frugal() {
  local without with
  without=$(./peak sluice "$@" deep.slc --target native)
  with=$(./peak sluice "$@" deep.slc --target native --random-weights)
  ((2 * (with - without) < 7 * mebibytes)) || fail "$* takes $with MiB, and $without without weights"
}

is_frugal emit -o deep
for backend in $compiled_backends; do
  is_frugal build --backend "$backend" --shared -o libdeep.so
  is_frugal build --backend "$backend" -o deep
done
if [[ $compiled_backends == *llvm* ]]; then
  is_frugal emit --to obj -o deep
  is_frugal emit --to llvm -o deep
fi
