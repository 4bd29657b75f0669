#!/usr/bin/env bash
# The installed library, after its tree has been moved: its exports, its example and its manual.
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/../command/common.sh"

"${CMAKE:-cmake}" --install "$build" --prefix "$PWD/installed" >/dev/null
prefix=$PWD/moved
mv installed "$prefix"

nm -D --defined-only "$prefix/lib/libsluice.so" | awk '{ print $3 }' | sort >exported
grep -oE '\bsluice_[a-z_]+\(' "$prefix/include/sluice.h" | tr -d '(' | sort -u >declared
diff declared exported || fail "the library doesn't export just what its header declares"

"$CC" -std=c99 -Wall -Wextra -pedantic -Werror -fsyntax-only "$prefix/include/sluice.h"
if command -v c++ >/dev/null; then
  c++ -x c++ -Wall -Wextra -pedantic -Werror -fsyntax-only "$prefix/include/sluice.h"
fi

manual=$root/tests/command/manual.sh
CMAKE_PREFIX_PATH=$prefix bash "$manual" examples/library/README.md "$root"/examples/library/*
export PKG_CONFIG_PATH=$prefix/lib/pkgconfig LD_LIBRARY_PATH=$prefix/lib
bash "$manual" docs/library.md

# The standard library is found from the shared library, wherever the program is.
# shellcheck disable=SC2046
"$CC" "$root/tests/library/client.c" $(pkg-config --cflags --libs sluice) -o client
write_filter_model
./client explain filter.slc >report
holds report 'forward(x: f32[B, T, 3])'
