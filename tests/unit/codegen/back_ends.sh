#!/usr/bin/env bash
# back_ends.sh WRITER PLATFORM FORM EMULATOR COMPILER [FLAGS...]
# Compiles the self-checking module without warnings and runs it. EMULATOR is `env` for none.
set -euo pipefail
writer=$1 platform=$2 form=$3 emulator=$4
shift 4
for tool in "${emulator%% *}" "$1"; do
    command -v "$tool" >/dev/null || { echo "skipped: no $tool"; exit 77; }
done
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

"$writer" "$platform" "$form"
cat >main.c <<'END'
#include "probe.h"
#include <stdio.h>
#include <string.h>
const char *probe_check(const probe_weights *weights);
int main(void) {
    const probe_parameter *first = probe_parameters();
    const char *failure = probe_check(probe_embedded_weights());
    if (strcmp(first->name, "x*/y \"?\?/") || first->rank != 1 || first->shape[0] != 48)
        failure = "the parameter table";
    if (*failure) printf("wrong: %s\n", failure);
    return *failure != 0;
}
END
allowed='probe_|__cpu_|_GLOBAL_OFFSET_|__stack_chk' startup=()
if [[ $emulator == qemu-system-arm* ]]; then
    # The compiler's own library has the arithmetic in 64 bits.
    allowed+='|__aeabi_'
    board=$(dirname "$0")/../../../examples/microcontroller
    sed 's/LENGTH = [0-9]*K/LENGTH = 512K/' "$board/memory.ld" >memory.ld
    startup=(--specs=rdimon.specs -nostartfiles '-Wl,--gc-sections,--no-enum-size-warning,-z,noexecstack' -T memory.ld "$board/startup.c")
fi
if [[ -f probe.c ]]; then
    "$@" -O2 -Wall -Wextra -Wpedantic -Werror -c probe.c
    if "$@" -Ofast -fsyntax-only probe.c 2>refusal; then
        echo "fast-math was accepted"
        exit 1
    fi
    grep -q 'without -ffast-math' refusal
fi
if [[ $platform != generic ]] && nm -u probe.o | grep -vE "$allowed"; then
    echo "the code needs a library"
    exit 1
fi
"$@" "${startup[@]}" main.c probe.o -lm -o probe
$emulator ./probe </dev/null
