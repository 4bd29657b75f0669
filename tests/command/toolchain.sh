#!/usr/bin/env bash
# The C compiler, awkward paths, and an installed tree.
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/common.sh"

write_filter_model
table 6 3 >x.csv
sluice run filter.slc --backend interp --random-weights -i x.csv -o y=wanted.csv
echo precious >out.npz
echo precious >out

for compiler in false /no/such/compiler true; do
  CC=$compiler refuses 3 sluice run filter.slc --backend c --random-weights -i x.csv -o out.npz
  CC=$compiler refuses 3 sluice build filter.slc -o out
done
CC=false refuses 3 sluice build filter.slc -o out
says '`false` failed'
AR=false refuses 3 sluice build filter.slc --static -o out
CC=false sluice emit filter.slc -o emitted

# $CC may carry flags, and what the compiler prints stays out of the results.
odd="a folder's \$(name); é"
mkdir "$odd" "$odd/tmp"
printf '#!/bin/sh\necho chatter\nexec "%s" "$@"\n' "$CC" >"$odd/my cc"
chmod +x "$odd/my cc"
for compiler in "$CC -DUNUSED" "$PWD/$odd/my cc"; do
  CC=$compiler sluice run filter.slc --backend c --random-weights -i x.csv -o y=- >got.csv
  agree got.csv wanted.csv
done

cp filter.slc "$odd/my model.slc"
cp x.csv "$odd/my input.csv"
TMPDIR="$PWD/$odd/tmp" sluice build "$odd/my model.slc" --random-weights -o "$odd/my program"
"$odd/my program" -i "x=$odd/my input.csv" -o "y=$odd/my output.csv"
agree "$odd/my output.csv" wanted.csv
prints '' ls -A "$odd/tmp"
sluice emit "$odd/my model.slc" -o "$odd/my model"
holds "$odd/my model.h" my_model_forward
"$CC" -c "$odd/my model.c" -o model.o

# An installed tree works after a move, and through a link.
"${CMAKE:-cmake}" --install "$build" --prefix "$PWD/installed" >/dev/null
mv installed "$odd/moved"
ln -s "$odd/moved/bin/sluice" linked
./linked build filter.slc --random-weights -o program
./program -i x.csv -o y=got.csv
agree got.csv wanted.csv
