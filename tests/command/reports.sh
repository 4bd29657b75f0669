#!/usr/bin/env bash
# The commands that report on a model: dump, opt, explain, check and bench.
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/common.sh"

write_filter_model
write_lookup_model
table 6 3 >x.csv
cat >mixed.slc <<'MODEL'
dim B, T
w = param([4], 0.5)
entry forward(x: f32[B, T, 4]) -> (y: f32[B, T, 4]) {
  y = recur x_t in x over T from h = 0 { next tanh(w * h) + x_t }
}
entry backwards(x: f32[B, T, 4]) -> (y: f32[B, T, 4]) {
  y = recur x_t in x over T reverse from h = 0 { next w * h + x_t }
}
MODEL

# Dumped IR is a model too, and means the same after any pass.
sluice run filter.slc --backend interp --random-weights -i x.csv -o y=wanted.csv
sluice dump filter.slc >loaded.ir
sluice dump filter.slc --after scan >scanned.ir
sluice opt - --passes simplify,hoist,scan <loaded.ir >optimized.ir
holds loaded.ir ' recur '
for file in scanned.ir optimized.ir; do
  holds $file ' scan '
done
for file in loaded.ir scanned.ir optimized.ir; do
  sluice run $file --backend interp --random-weights -i x.csv -o y=got.csv
  agree got.csv wanted.csv
done
prints "$(cat loaded.ir)" sluice opt loaded.ir
refuses 2 sluice dump loaded.ir -D width=2
sluice dump mixed.slc | sluice dump - -e backwards >one.ir
prints 1 grep -c '^function' one.ir

sluice dump filter.slc --all >all.txt
holds all.txt '# as loaded' '# after scan' '# after lower'
sluice dump mixed.slc -e forward --all >all.txt
! grep -q '# after scan' all.txt || fail "a pass that changed nothing is shown"
sluice dump filter.slc --format dot >graph.dot
holds graph.dot digraph
sluice dump "$root/models/recurrent/lstm.slc" --format dot --after lower >fused.dot
holds fused.dot label=kernel "~"

sluice explain filter.slc --dim B=2 --dim T=10 >explained.txt
holds explained.txt 'filter.slc:7: y, last = recur' '    scan: ' 'parameters: 80 in 4 tensors' \
  'at B = 2, T = 10' FLOPs 'workspace bytes' 'streams along T'
sluice explain filter.slc --stream T >explained.txt
holds explained.txt 'state bytes'
grep -qE 'positions of delay +1$' explained.txt || fail "no delay in $(cat explained.txt)"
sluice explain mixed.slc >explained.txt
holds explained.txt tanh "doesn't stream along T" '    mixed.slc:7: '

for backend in $compiled_backends; do
  sluice check filter.slc --backend "$backend" --threads 2 >checked.txt
  holds checked.txt 'B = 3, T = 37' 'against the interpreter' '2 threads, against one' \
    'pushes of 3, 0, 1, 17, 2'
done
sluice check filter.slc -i x.csv >checked.txt
holds checked.txt 'B = 1, T = 6'
sluice check - <mixed.slc >checked.txt
holds checked.txt 'forward at' 'backwards at' "doesn't stream"
# Random tokens are valid, however small the table, and random sizes meet the requirements.
sluice check lookup.slc -D vocabulary=2 >checked.txt
printf 'dim T\nentry forward(x: f32[T]) -> (y: f32[T]) {\n  require T %% 8 == 0\n  y = exp(x)\n}\n' >eights.slc
sluice check eights.slc >checked.txt
holds checked.txt 'T = 40'
# No float32 code is as exact as this.
status=0
sluice check filter.slc --tolerance 1e-12 >checked.txt 2>&1 || status=$?
[[ $status == 3 ]] || fail "a failed check exits with $status"
holds checked.txt FAILED 'y['

sluice bench filter.slc --dim B=2 --seconds 0.01 >timed.txt
holds timed.txt 'B = 2, T = 1024' 'per call: median'
sluice bench filter.slc --dim B=2 --seconds 0.01 --profile >profile.txt
holds profile.txt "GFLOP/s of multiply-adds" filter.slc:
sluice bench lookup.slc --stream T --chunk 4 --dim T=64 --threads 1 --seconds 0.01 --json >timed.json
holds timed.json '"dimensions": {"B": 1, "T": 64}' '"chunk": 4' '"calls_per_sample": 16' '"threads": 1'
sed -E 's/.*"min_seconds": ([^,]*), "median_seconds": ([^,]*),.*/\1 \2/' timed.json |
  awk '!($1 > 0 && $1 <= $2) { exit 1 }' || fail "no times in $(cat timed.json)"
holds timed.json '"frame_pushes": null'

# The default stream of 1024 positions would have no frame.
printf '%s\n' 'dim N' 'entry forward(x: f32[N]) -> (y) { y = sum(windows(x, 0, 2048, 1024), 1) }' >frames.slc
sluice bench frames.slc --stream N --chunk 64 --seconds 0.01 >timed.txt
holds timed.txt 'N = 32768' 'complete a frame (31): median' 'complete no frame (481): median'
sluice bench frames.slc --stream N --chunk 512 --dim N=4096 --seconds 0.01 --json >timed.json
holds timed.json '"frame_pushes": {"count": 3,' '"other_pushes": {"count": 5,'
