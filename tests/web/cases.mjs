// node cases.mjs FOLDER...: builds each reference case as WebAssembly, and runs it whole and streamed.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { checkCases, mapValues, product } from "../reference/cases.mjs";

const resized = (shape, axis, length) => shape.map((extent, i) => (i === axis ? length : extent));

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

await checkCases(async (settings, scratch) => {
  const { flags, inputs, expected } = settings, stem = join(scratch, "model");
  execFileSync("sluice", ["build", ...flags, "--target", "wasm", "-o", stem]);
  const model = await (await import(pathToFileURL(`${stem}.mjs`))).load();
  compare(model.run(inputs), expected, settings, "whole");
  for (const chunk of settings.stream ? [1, 5] : [])
    compare(runStreamed(model, inputs, expected, chunk), expected, settings, `chunks of ${chunk}`);
});
