#!/usr/bin/env bash
# Built executables and libraries, and emitted source, give what `run` does.
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/common.sh"

write_filter_model
write_lookup_model
table 9 3 >x.csv
sluice run filter.slc --backend interp --random-weights --seed 1 -i x.csv -o y=one.csv
sluice run filter.slc --backend interp --random-weights --seed 2 -i x.csv -o y=two.csv

for backend in $compiled_backends; do
  sluice build filter.slc --backend "$backend" --random-weights --seed 1 --stream T -o filter
  for form in '' '--threads 1' '--stream T --chunk 4'; do
    env -i ./filter -i x.csv -o y=got.csv $form
    agree got.csv one.csv
  done
  ./filter -i x.csv -o y=got.csv --random-weights --seed 2
  agree got.csv two.csv
  if command -v readelf >/dev/null; then
    needed=$(readelf -d filter | grep NEEDED | grep -vE '\[(lib[cm]\.so|ld-linux)' || true)
    [[ -z $needed ]] || fail "the executable needs $needed"
  fi
done
./filter --help >help.txt
holds help.txt 'usage: filter' 'forward(x: f32[B, T, 3]) -> (y: f32[B, T, 5], last: f32[B, 5])' \
  'streams along T' --threads
refuses 2 ./filter x.csv
says 'filter: error:'
refuses 2 ./filter -i x.csv -D width=3

# Without embedded weights, they come at run time.
sluice build lookup.slc -o lookup
table 5 2 >rows.csv
printf '4\n0\n' >tokens.csv
printf '4\n5\n' >wrong.csv
./lookup -w embedding.weight=rows.csv -i tokens.csv -o got.csv
agree got.csv <(sed -n 5p rows.csv; sed -n 1p rows.csv)
refuses 1 ./lookup -i tokens.csv -o got.csv
says '`embedding.weight`'
refuses 1 ./lookup -w embedding.weight=rows.csv -i wrong.csv -o got.csv
says 'index 5 ' 'below 5' lookup.slc:6
refuses 2 ./lookup --random-weights -i tokens.csv --stream T
says 'not built with --stream T'

cat >user.c <<'SOURCE'
#include "lookup.h"
#include <stdio.h>
#include <stdlib.h>

int main(void) {
    int64_t tokens[] = {4, 0};
    float y[4];
    lookup_forward_dims dims = {.B = 1, .T = 2};
    lookup_forward_args args = {.tokens = tokens, .y = y};
    lookup_context context = {.size = sizeof context};
    if (lookup_forward_workspace_size(&dims, &context.workspace_size)) return 1;
    context.workspace = malloc(context.workspace_size + 1);
    if (lookup_forward(lookup_embedded_weights(), &dims, &args, &context)) return 1;
    printf("%.9g,%.9g\n%.9g,%.9g\n", y[0], y[1], y[2], y[3]);
    return 0;
}
SOURCE
# uses_product FOLDER VOCABULARY CC_ARGUMENTS...
uses_product() {
  local folder=$1 vocabulary=$2
  shift 2
  "$CC" -I "$folder" user.c "$@" -lm -o user
  LD_LIBRARY_PATH=$folder ./user >got.csv
  sluice run lookup.slc -D vocabulary="$vocabulary" --backend interp --random-weights -i tokens.csv -o wanted.csv
  agree got.csv wanted.csv
}
mkdir static shared small large generic
for backend in $compiled_backends; do
  sluice build lookup.slc --backend "$backend" --random-weights --static -o static/liblookup.a
  uses_product static 5 static/liblookup.a
  sluice build lookup.slc --backend "$backend" --random-weights --shared -o shared/liblookup.so
  uses_product shared 5 -L shared -llookup
done

sluice emit lookup.slc --random-weights -o small/lookup
prints $'lookup.c\nlookup.h' ls small
uses_product small 5 small/lookup.c
sluice emit lookup.slc --random-weights -D vocabulary=40000 -o large/lookup.c
prints $'lookup.c\nlookup.c.weights\nlookup.h' ls large
uses_product large 40000 large/lookup.c
sluice emit lookup.slc --random-weights -D vocabulary=40000 --target generic -o generic/lookup
prints $'lookup.c\nlookup.h' ls generic
uses_product generic 40000 generic/lookup.c

if [[ $backends == *llvm* ]]; then
  mkdir object
  sluice emit lookup.slc --random-weights --to obj -o object/lookup
  uses_product object 5 object/lookup.o
  sluice emit lookup.slc --to llvm --triple thumbv7em-none-eabihf --cpu cortex-m4 -o object/lookup.ll
  holds object/lookup.ll thumbv7em @lookup_forward
  CC=false sluice run lookup.slc --random-weights -i tokens.csv -o got.csv
  agree got.csv wanted.csv
else
  refuses 3 sluice emit lookup.slc --to obj -o lookup
  says LLVM
fi

sluice emit lookup.slc --prefix words -o other
holds other.h words_forward
prints '' ls -A "$TMPDIR"
