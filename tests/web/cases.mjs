// node cases.mjs FOLDER...: builds each reference case as WebAssembly, and runs it whole and
// streamed. It runs in the project's root, with `sluice` on the PATH.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { pathToFileURL } from "node:url";

const ARRAYS = {
  F32: Float32Array, F64: Float64Array, I64: BigInt64Array, I32: Int32Array, U8: Uint8Array,
  BOOL: Uint8Array,
};
const product = (shape) => shape.reduce((count, extent) => count * extent, 1);
const resized = (shape, axis, length) => shape.map((extent, i) => (i === axis ? length : extent));
const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([name, value]) => [name, change(value, name)]));

function readTensors(path) {
  const file = readFileSync(path), start = 8 + Number(file.readBigUInt64LE());
  const { __metadata__, ...header } = JSON.parse(file.subarray(8, start));
  return mapValues(header, ({ dtype, shape, data_offsets: [first, end] }) => ({
    data: new ARRAYS[dtype](new Uint8Array(file.subarray(start + first, start + end)).buffer),
    shape,
  }));
}

// The positions from `first` to `end` along the axis.
function slice({ data, shape }, axis, first, end) {
  const inner = product(shape.slice(axis + 1)), length = shape[axis];
  const position = (index) => Math.floor(index / inner) % length;
  return {
    data: data.filter((_, index) => position(index) >= first && position(index) < end),
    shape: resized(shape, axis, Math.min(end, length) - first),
  };
}

// Joins the pieces along the axis where they differ from the whole.
function concatenate(pieces, shape) {
  const axis = shape.findIndex((extent, i) => pieces.some((piece) => piece.shape[i] !== extent));
  const runs = product(shape.slice(0, axis)), values = [];
  for (let run = 0; run < runs; run++)
    for (const { data } of pieces)
      values.push(data.subarray((run * data.length) / runs, ((run + 1) * data.length) / runs));
  const length = pieces.reduce((total, piece) => total + piece.shape[axis], 0);
  return { data: values.flatMap((part) => Array.from(part)), shape: resized(shape, axis, length) };
}

function runStreamed(entry, inputs, expected, chunk) {
  const axes = Object.fromEntries(entry.inputs.map((input) => [input.name, input.streamedAxis]));
  const those = (test) => Object.fromEntries(Object.entries(inputs).filter(([name]) => test(axes[name])));
  const pushed = those((axis) => axis >= 0), whole = those((axis) => axis < 0);
  const [name] = Object.keys(pushed), length = pushed[name].shape[axes[name]];
  const piece = (first, end) => mapValues(pushed, (tensor, key) => slice(tensor, axes[key], first, end));
  const stream = entry.stream({ ...whole, ...piece(0, 0) }, { capacity: length }), pieces = [];
  for (let first = 0; first < length; first += chunk) pieces.push(stream.push(piece(first, first + chunk)));
  pieces.push(stream.flush());
  const joined = (_, key) => expected[key] && concatenate(pieces.map((each) => each[key]), expected[key].shape);
  return { ...mapValues(pieces[0], joined), ...stream.query(whole) };
}

function compare(results, expected, { atol, rtol }, form) {
  for (const [name, { data, shape }] of Object.entries(expected)) {
    assert.deepEqual(results[name].shape, shape, `${form}: the shape of ${name}`);
    const isFloat = data instanceof Float32Array || data instanceof Float64Array;
    data.forEach((wanted, i) => {
      const got = results[name].data[i];
      const isClose = isFloat && isFinite(wanted) && Math.abs(got - wanted) <= atol + rtol * Math.abs(wanted);
      assert(isClose || Object.is(got, wanted), `${form}: ${name}[${i}] is ${got}, not ${wanted}`);
    });
  }
}

async function check(folder, stem) {
  const settings = JSON.parse(readFileSync(join(folder, "case.json")));
  const own = join(folder, settings.model), weights = join(folder, "weights.safetensors");
  execFileSync("sluice", [
    "build", existsSync(own) ? own : settings.model, "--target", "wasm", "-e", settings.entry, "-o", stem,
    ...Object.entries(settings.defines ?? {}).flatMap(([key, value]) => ["-D", `${key}=${JSON.stringify(value)}`]),
    ...(existsSync(weights) ? ["-w", weights] : []),
    ...(settings.stream ? ["--stream", settings.stream] : []),
  ]);
  const model = await (await import(pathToFileURL(`${stem}.mjs`))).load();
  const inputs = readTensors(join(folder, "inputs.safetensors"));
  const expected = readTensors(join(folder, "expected.safetensors"));
  compare(model.run(inputs), expected, settings, "whole");
  for (const chunk of settings.stream ? [1, 5] : [])
    compare(runStreamed(model, inputs, expected, chunk), expected, settings, `chunks of ${chunk}`);
}

const scratch = mkdtempSync(join(tmpdir(), "sluice-cases-"));
for (const [number, folder] of process.argv.slice(2).entries()) {
  try {
    await check(folder, join(scratch, `case${number}`));
    console.log(`ok ${basename(folder)}`);
  } catch (error) {
    console.log(`FAILED ${basename(folder)}: ${error.message}`);
    process.exitCode = 1;
  }
}
rmSync(scratch, { recursive: true });
