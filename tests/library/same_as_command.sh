#!/usr/bin/env bash
# The library gives the command's numbers, reports and files, and itself prints nothing.
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/../command/common.sh"

client=$build/tests/library/library_client
write_filter_model
table 20 3 >x.csv

for backend in $compiled_backends; do
  sluice run filter.slc --random-weights --backend "$backend" -i x.csv -o y=y.npy
  tr , '\n' <x.csv | "$client" run filter.slc 20 random-weights "backend=$backend" >library.bin
  [[ $(wc -c <library.bin) == 400 ]] || fail "the result has the wrong size"
  tail -c 400 y.npy | cmp - library.bin || fail "the library's bits differ on $backend"
done

prints "$(sluice explain filter.slc --stream T)" "$client" explain filter.slc stream=T

mkdir command library
sluice emit filter.slc -o command/filter --random-weights --stream T --vjp --target sse2
"$client" emit filter.slc library/filter random-weights stream=T vjp target=sse2
diff -r command library || fail "the emitted files differ"

"$client" build filter.slc built random-weights target=native
./built -i x.csv -o y=built.csv
sluice run filter.slc --random-weights -i x.csv -o y=run.csv
agree built.csv run.csv

onnx=$root/tests/fuzz/seeds/onnx/layers.onnx
if sluice explain "$onnx" >onnx.txt 2>/dev/null; then
  prints "$(cat onnx.txt)" "$client" explain "$onnx"
fi
sluice dump filter.slc >filter.ir
prints "$(sluice explain filter.ir)" "$client" explain filter.ir

# What the C compiler prints is part of the error's report.
printf '#!/bin/sh\necho "out of ink" >&2\nexit 1\n' >broken-cc
chmod +x broken-cc
status=0
CC=./broken-cc "$client" build filter.slc unbuilt >report 2>printed || status=$?
[[ $status == 3 && ! -s printed ]] || fail "status $status, and on standard error: $(cat printed)"
holds report 'failed with status 1' 'out of ink'

if "$client" emit filter.slc filter depfile=filter.slc >report; then fail "the model was overwritten"; fi
holds report "filter.slc won't be overwritten"
