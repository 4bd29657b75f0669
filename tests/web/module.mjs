// node module.mjs MODULE: calls the entries of module.sh's model.
import assert from "node:assert/strict";
import { pathToFileURL } from "node:url";

const { compile, instantiate, load } = await import(pathToFileURL(process.argv[2]));
const floats = (...values) => Float32Array.from(values);
const holds = ({ data, shape }, values, extents) =>
  assert.deepEqual([Array.from(data), shape], [values, extents]);
const refuses = (status, message, call) => assert.throws(call, { name: "SluiceError", status, message });

const model = await load({ weights: { decay: floats(0.5) } }), { positive, pick } = model.entries;
const x = floats(8, 0, 0, 1), h0 = floats(0, 4);
holds(model.run({ x, h0 }).y, [8, 4, 2, 2], [2, 2]);
holds(model.run({ x: { data: x, shape: [1, 4] }, h0: floats(0) }).last, [2], [1]);

// Streams keep their own states, also while the memory grows and others come and go.
const first = model.stream({ h0 }), second = model.stream({ h0: floats(16) });
holds(first.push({ x: floats(8, 0) }).y, [8, 2], [2, 1]);
assert.equal(model.run({ x: new Float32Array(1 << 20).fill(1), h0 }).last.data[1], 2);
holds(first.push({ x: floats() }).y, [], [2, 0]);
first.resetRow(0, { h0 });
holds(first.push({ x: floats(1, 1) }).y, [1, 2], [2, 1]);
first.close();
refuses("BAD_STATE", /closed/, () => first.flush());
model.stream({ h0 }).push({ x });
holds(second.push({ x: floats(0, 0) }).y, [8, 4], [1, 2]);
holds(second.flush().y, [], [1, 0]);
holds(second.query().last, [4], [1]);
refuses("BAD_STATE", /has ended/, () => second.push({ x }));
second.reset({ h0: floats(2) });
holds(second.push({ x: floats(0) }).y, [1], [1, 1]);

// The data decides this size, whether the first bound is too small or too large.
const mixed = { ["__proto__"]: Float64Array.of(4, -1, 9) };
for (const dims of [{}, { length: 3 }])
  holds(positive.run(mixed, { dims }).constructor, [4, 9, 2, 3], [2, 2]);

const at = (index, ...table) => pick.run({ table: Int32Array.from(table), index: BigInt64Array.of(index) });
holds(at(1n, 0, 7).class, [7], []);
refuses("BAD_INDEX", /index 2 is out of range at .*calls.slc:\d+.* below 2/, () => at(2n, 0, 7));
refuses("FAILED", /start with "0", s'il vous plaît/, () => at(0n, 1, 7));
refuses("BAD_DIMENSION", /requires .* S = 3/, () => at(0n, 0, 1, 2));
refuses("BAD_DIMENSION", /S is 8, but may be at most 6/, () => at(0n, ...new Array(8).fill(0)));
refuses("BAD_ARGUMENT", /`h0` is missing/, () => model.run({ x }));
refuses("BAD_ARGUMENT", /`z` isn't taken/, () => model.run({ x, h0, z: x }));
refuses("BAD_ARGUMENT", /must be a Float32Array/, () => model.run({ x: [1, 2], h0 }));
refuses("BAD_ARGUMENT", /has 3 elements/, () => model.run({ x: floats(1, 2, 3), h0 }));
refuses("BAD_ARGUMENT", /no dimension `C`/, () => model.run({ x, h0 }, { dims: { C: 1 } }));
refuses("BAD_DIMENSION", /nothing determines `B`/, () => model.stream());
refuses("UNSUPPORTED", /--stream/, () => pick.stream());
const module = await compile();
refuses("BAD_ARGUMENT", /no weights are built in/, () => instantiate(module));
