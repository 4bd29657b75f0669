#!/usr/bin/env bash
# examples/cmake_project, built for Windows with MinGW and run under Wine, and the pool beside it.
# shellcheck source=tests/processors/common.sh
source "$(dirname "$0")/common.sh"
choose_processor portable-mingw

cmake --install "$build" --prefix "$PWD/installed" >/dev/null
cp -R "$root/examples/cmake_project" project
cmake -S project -B out -DCMAKE_SYSTEM_NAME=Windows -DCMAKE_SYSTEM_PROCESSOR=AMD64 \
  -DCMAKE_C_COMPILER="${compiler[0]}" -DCMAKE_PREFIX_PATH="$PWD/installed" >log 2>&1 || fail "$(cat log)"
cmake --build out >log 2>&1 || fail "$(cat log)"
prints '4 6 4.5 3.375' bash -c 'wine out/follow.exe 2>/dev/null | tr -d "\r"'

"${compiler[@]}" -O2 -Wall -Wextra -Werror -I"$root/runtime/core" "$here/pool.c" \
  "$root/runtime/core/sluice_threads.c" -o pool.exe
wine pool.exe || fail "the pool exited with $?"
