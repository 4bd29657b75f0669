#!/usr/bin/env bash
# The ES module of `build --target wasm`: its calls, its errors and its types.
# shellcheck source=tests/web/common.sh
source "$(dirname "$0")/common.sh"

cat >calls.slc <<'MODEL'
dim B, T, N, S <= 6
decay = param([1], 0.5)

entry forward(x: f32[B, T], h0: f32[B]) -> (y: f32[B, T], last: f32[B]) {
  y, last = recur x_t in x over T from h = h0 with final { next decay[0] * h + x_t }
}
entry positive(__proto__: f64[N]) -> (constructor) {
  kept = __proto__[__proto__ > 0]
  constructor = stack([kept, sqrt(kept)])
}
entry pick(table: i32[S], index: i64) -> (class: i32) {
  require S % 2 == 0
  class = ensure(table[index], table[0] == 0, "the table must start with \"0\", s'il vous plaît")
}
MODEL
cat >doubled.slc <<'MODEL'
use "twice.h" as c
entry forward(x: f32[3]) -> (y: f32[3]) { y = c.twice(x) }
MODEL
echo 'float twice(float x);' >twice.h
echo 'float twice(float x) { return 2 * x; }' >twice.c

sluice build calls.slc --target wasm --stream T -o 'a "b" #1.wasm'
node "$root/tests/web/module.mjs" 'a "b" #1.mjs'

if sluice explain doubled.slc >/dev/null 2>&1; then # Headers need libclang.
  sluice build doubled.slc --target wasm --link twice.c -o doubled
  prints 2,4,6 node --input-type=module -e 'import { load } from "./doubled.mjs";
    console.log((await load()).run({ x: Float32Array.of(1, 2, 3) }).y.data.join());'
fi

echo '// mine' >mine.mjs
refuses 1 sluice build calls.slc --target wasm -o mine
refuses 2 sluice build calls.slc --target wasm --shared -o other
says '--target wasm and --shared exclude each other'
WASM_CC=absent refuses 3 sluice build calls.slc --target wasm -o other
says 'WebAssembly needs Clang and wasm-ld'

command -v tsc >/dev/null || exit 0
mv 'a "b" #1.d.mts' calls.d.mts
cat >user.mts <<'END'
import { load } from "./calls.mjs";
const model = await load({ weights: { decay: new Float32Array(1) } });
const stream = model.stream({ h0: new Float32Array(1) });
const y: Float32Array = stream.push({ x: new Float32Array(4) }).y.data;
// @ts-expect-error: the index is an i64.
model.entries.pick.run({ table: new Int32Array(2), index: new Int32Array(1) });
// @ts-expect-error: this entry doesn't stream.
model.entries.pick.stream();
END
tsc --noEmit --strict --skipDefaultLibCheck --target es2022 --module node16 user.mts
