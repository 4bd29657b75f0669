#!/usr/bin/env bash
# Stands in for a Windows compiler: model.c goes through Clang as MSVC's command line and ABI have
# it, and MinGW compiles the rest and links. Its arguments are MinGW's.
set -euo pipefail
rest=()
for argument; do [[ $argument == model.c ]] || rest+=("$argument"); done
mkdir -p headers
# These are all that emitted code takes from the C library, whose own headers need Microsoft's kit.
printf '#define INFINITY __builtin_inff()\n#define NAN __builtin_nanf("")\n' >headers/math.h
clang --driver-mode=cl --target=x86_64-pc-windows-msvc /O2 /std:c11 /W4 /WX /GS- /Zl \
  /clang:-ffreestanding /Iheaders /c model.c /Fomodel.obj
x86_64-w64-mingw32-gcc "${rest[@]}" model.obj -Wl,--defsym,__chkstk=___chkstk_ms
