// Calls a model's WebAssembly through the generated interface. The WebAssembly describes its own
// entries, so this code is the same for every model. An AudioWorklet has no fetch, URL or
// TextDecoder, so only `compile` uses any of those.

const ARRAYS = {
  f32: Float32Array, f64: Float64Array, f16: Uint16Array, bf16: Uint16Array, bool: Uint8Array,
  i8: Int8Array, u8: Uint8Array, i16: Int16Array, i32: Int32Array, i64: BigInt64Array,
};
const ALIGNMENT = 64, PAGE = 1 << 16, MOST_BYTES = 2 ** 32;

// The offsets of the small structures that every call shares. A context and a fault have the
// layouts of the header, for pointers of four bytes.
const CONTEXT = 0, CONTEXT_SIZE = 20, FAULT = 24, RETURNED = 48, SHARED_BYTES = 56;

export class SluiceError extends Error {
  constructor(status, message) {
    super(message);
    this.name = "SluiceError";
    this.status = status;
  }
}

function refuse(message, status = "BAD_ARGUMENT") {
  throw new SluiceError(status, message);
}

const listed = (items) => items.map((item) => `\`${item.name}\``).join(", ") || "none";
const product = (shape) => shape.reduce((count, extent) => count * extent, 1);
const aligned = (bytes) => Math.ceil(bytes / ALIGNMENT) * ALIGNMENT;
const isCount = (value) => Number.isSafeInteger(value) && value >= 0;

// Sizes

// A formula is a number, ["dim", position], or an operator with two formulas.
function evaluate(formula, dims) {
  if (typeof formula === "number") return formula;
  if (formula[0] === "dim") return dims[formula[1]];
  const left = evaluate(formula[1], dims), right = evaluate(formula[2], dims);
  switch (formula[0]) {
    case "+": return left + right;
    case "*": return left * right;
    case "/": return Math.floor(left / Math.max(right, 1));
    case "min": return Math.min(left, right);
    default: return Math.max(left, right);
  }
}

const shapeOf = (tensor, dims) => tensor.shape.map((extent) => Math.max(evaluate(extent, dims), 0));

function unknownsIn(formula, dims) {
  if (typeof formula === "number") return [];
  if (formula[0] === "dim") return dims[formula[1]] === undefined ? [formula[1]] : [];
  return [...new Set([...unknownsIn(formula[1], dims), ...unknownsIn(formula[2], dims)])];
}

// Bisects for the one unknown dimension of the formula. If no size fits, the check of the shapes
// says so later.
function solve(entry, dims, { formula, value }) {
  const [unknown] = unknownsIn(formula, dims);
  if (formula[0] === "dim") return void (dims[unknown] = value);
  const at = (size) => ((dims[unknown] = size), evaluate(formula, dims));
  let least = entry.dims[unknown].least, most = Math.min(entry.dims[unknown].most, MOST_BYTES);
  const rises = at(least) <= at(most);
  while (least < most) {
    const middle = Math.floor((least + most) / 2);
    if (rises ? at(middle) < value : at(middle) > value) least = middle + 1;
    else most = middle;
  }
  dims[unknown] = least;
}

// A shape gives an equation for each axis, and a bare array gives one for its length.
function equationsOf({ tensor, data, shape }) {
  if (shape) return tensor.shape.map((formula, axis) => ({ formula, value: shape[axis] }));
  if (!tensor.shape.length) return [];
  return [{ formula: tensor.shape.reduce((left, right) => ["*", left, right]), value: data.length }];
}

// Gives the entry's dimensions in order, with `undefined` for those that nothing determines.
function inferDims(entry, inputs, given) {
  const dims = entry.dims.map(() => undefined);
  for (const [name, size] of Object.entries(given)) {
    const position = entry.dims.findIndex((dim) => dim.name === name);
    if (position < 0) refuse(`there is no dimension \`${name}\`; there are ${listed(entry.dims)}`);
    if (!isCount(size)) refuse(`${name} must be a whole number, not ${size}`, "BAD_DIMENSION");
    dims[position] = size;
  }
  const equations = inputs.flatMap(equationsOf);
  for (;;) {
    const ready = equations.filter(({ formula }) => unknownsIn(formula, dims).length === 1);
    if (!ready.length) return dims;
    solve(entry, dims, ready.find(({ formula }) => formula[0] === "dim") ?? ready[0]);
  }
}

function requireDims(entry, dims) {
  const missing = entry.dims.filter((_, position) => dims[position] === undefined);
  if (missing.length)
    refuse(`nothing determines ${listed(missing)}: give \`dims\`, or inputs with shapes`,
      "BAD_DIMENSION");
}

// Finds the bound or the requirement that the dimensions break.
function explainDims(entry, dims) {
  for (const [position, { name, least, most }] of entry.dims.entries()) {
    if (dims[position] > most) return `${name} is ${dims[position]}, but may be at most ${most}`;
    if (dims[position] < least) return `${name} is ${dims[position]}, but must be at least ${least}`;
  }
  const broken = entry.requirements.find(({ margin }) => evaluate(margin, dims) < 0);
  const sizes = entry.dims.map(({ name }, position) => `${name} = ${dims[position]}`);
  return broken && `the model requires ${broken.text}, but has ${sizes.join(", ")}`;
}

// Tensors

function readTensor(tensor, value) {
  const Type = ARRAYS[tensor.type], { name, text } = tensor;
  const { data, shape } = value?.data ? value : { data: value };
  // The tag also recognises an array that was made in another frame.
  if (data?.[Symbol.toStringTag] !== Type.name)
    refuse(`\`${name}\` is ${text}, so it must be a ${Type.name}, or { data, shape } with one`);
  if (shape && (shape.length !== tensor.shape.length || !shape.every(isCount)))
    refuse(`\`${name}\` is ${text}, but is given the shape [${shape}]`);
  return { tensor, data, shape };
}

// Gives the tensors in their order. `known` holds all those whose names may appear.
function readTensors(tensors, values, known = tensors) {
  if (values === null || typeof values !== "object" || ArrayBuffer.isView(values))
    refuse(`give an object with a property for each of ${listed(tensors)}`);
  for (const name of Object.keys(values))
    if (!known.some((tensor) => tensor.name === name))
      refuse(`\`${name}\` isn't taken here; this takes ${listed(tensors)}`);
  return tensors.map((tensor) => {
    if (Object.hasOwn(values, tensor.name)) return readTensor(tensor, values[tensor.name]);
    if (tensor.isKey) return { tensor, data: new BigInt64Array(1) };
    return refuse(`\`${tensor.name}\` is missing; it is ${tensor.text}`);
  });
}

function checkShape({ tensor, data, shape }, wanted) {
  if (shape?.some((extent, axis) => extent !== wanted[axis]))
    refuse(`\`${tensor.name}\` is ${tensor.text}, here [${wanted}], but has the shape [${shape}]`);
  if (data.length !== product(wanted))
    refuse(`\`${tensor.name}\` is ${tensor.text}, here [${wanted}], but has ${data.length} elements`);
}

function checkShapes(inputs, dims) {
  for (const input of inputs) checkShape(input, shapeOf(input.tensor, dims));
}

// Keeps the corner of the tensor that has the given shape.
function crop(tensor, wanted) {
  return wanted.reduce(({ data, shape }, extent, axis) => {
    if (extent >= shape[axis]) return { data, shape };
    const runs = product(shape.slice(0, axis)), inner = product(shape.slice(axis + 1));
    const all = shape[axis] * inner, kept = extent * inner;
    for (let run = 1; run < runs; run++) data.copyWithin(run * kept, run * all, run * all + kept);
    return { data: data.slice(0, runs * kept), shape: shape.map((n, i) => (i === axis ? extent : n)) };
  }, tensor);
}

const byName = (items, values) => Object.fromEntries(items.map(({ name }, i) => [name, values[i]]));

// Memory and calls

// One instance of the WebAssembly. The weights and the states are blocks that stay, and each call
// puts its tensors and its workspace above the last of those.
class Machine {
  constructor(module) {
    this.exports = new WebAssembly.Instance(module).exports;
    if (!this.exports.sluice_description_1) refuse("this WebAssembly wasn't built with this module");
    this.view = new DataView(this.exports.memory.buffer);
    this.description = JSON.parse(this.text(this.exports.sluice_description_1()));
    this.shared = aligned(this.exports.__heap_base.value >>> 0);
    this.blocks = [{ start: this.shared, end: this.reach(this.shared + aligned(SHARED_BYTES)) }];
  }

  text(pointer) {
    const rest = new Uint8Array(this.view.buffer, pointer >>> 0);
    const bytes = Array.from(rest.subarray(0, rest.indexOf(0)));
    try {
      return decodeURIComponent(bytes.map((byte) => `%${byte.toString(16).padStart(2, 0)}`).join(""));
    } catch {
      return bytes.map((byte) => String.fromCharCode(byte)).join(""); // A path needn't be UTF-8.
    }
  }

  // Grows the memory to hold every address below `end`, and returns that.
  reach(end) {
    const { memory } = this.exports, lacking = end - this.view.byteLength;
    if (lacking <= 0) return end;
    try {
      memory.grow(Math.ceil(lacking / PAGE));
    } catch {
      refuse(`WebAssembly's memory can't grow to ${end} bytes`, "OVERFLOW");
    }
    this.view = new DataView(memory.buffer);
    return end;
  }

  // Takes the first gap between blocks that is large enough.
  keep(bytes) {
    const { blocks } = this, size = aligned(Math.max(bytes, 1));
    const after = blocks.findIndex(({ end }, i) => (blocks[i + 1]?.start ?? Infinity) - end >= size);
    const block = { start: blocks[after].end, end: this.reach(blocks[after].end + size) };
    blocks.splice(after + 1, 0, block);
    return block;
  }

  release(block) {
    this.blocks = this.blocks.filter((other) => other !== block);
  }

  // Forgets what the last call borrowed.
  begin() {
    this.top = this.blocks.at(-1).end;
  }

  borrow(bytes) {
    const start = this.top;
    this.top = this.reach(start + aligned(bytes));
    return start;
  }

  putDims(dims) {
    const start = this.borrow(8 * dims.length);
    dims.forEach((size, i) => this.view.setBigInt64(start + 8 * i, BigInt(size), true));
    return start;
  }

  putPointers(pointers) {
    const start = this.borrow(4 * pointers.length);
    pointers.forEach((pointer, i) => this.view.setUint32(start + 4 * i, pointer, true));
    return start;
  }

  putTensor({ tensor, data }) {
    const start = this.borrow(data.byteLength);
    new ARRAYS[tensor.type](this.view.buffer, start, data.length).set(data);
    return start;
  }

  takeTensor(tensor, start, shape) {
    return { data: new ARRAYS[tensor.type](this.view.buffer, start, product(shape)).slice(), shape };
  }

  putContext(workspaceSize) {
    const fields = [CONTEXT_SIZE, this.borrow(workspaceSize), workspaceSize, 0, this.shared + FAULT];
    fields.forEach((field, i) => this.view.setUint32(this.shared + CONTEXT + 4 * i, field, true));
    return this.shared + CONTEXT;
  }

  explainFault(name) {
    const fault = this.shared + FAULT, where = this.view.getUint32(fault, true);
    const place = where ? this.text(where) : "the model";
    if (name === "FAILED") return place;
    const index = this.view.getBigInt64(fault + 8, true);
    const limit = this.view.getBigInt64(fault + 16, true);
    return `index ${index} is out of range at ${place}: it must be at least 0 and below ${limit}`;
  }

  check(status, entry, dims) {
    if (!status) return;
    const [name, text] = this.description.statuses[status];
    if (name === "FAILED" || name === "BAD_INDEX") refuse(this.explainFault(name), name);
    refuse((name === "BAD_DIMENSION" && explainDims(entry, dims)) || text, name);
  }

  // Calls one of the entry's functions that give a size.
  sizeFrom(entry, suffix, dims, ...capacity) {
    this.begin();
    const returned = this.shared + RETURNED;
    this.check(this.exports[entry.symbol + suffix](this.putDims(dims), ...capacity, returned), entry, dims);
    return this.view.getUint32(returned, true);
  }

  // Runs one of the entry's calls, and returns the addresses of its results, which have room for
  // `shapes`. `rest` holds the arguments after the context.
  call(entry, suffix, { dims, inputs, outputs = [], shapes, workspaceSize }, ...rest) {
    this.begin();
    const sources = inputs.map((input) => this.putTensor(input));
    const results = outputs.map((tensor, i) =>
      this.borrow(product(shapes[i]) * ARRAYS[tensor.type].BYTES_PER_ELEMENT));
    const status = this.exports[entry.symbol + suffix](this.weights, this.putDims(dims),
      this.putPointers(sources.concat(results)), this.putContext(workspaceSize), ...rest);
    this.check(status, entry, dims);
    return results;
  }

  loadWeights(values) {
    const { prefix, parameters, weightsSize, prepareWorkspaceSize } = this.description;
    const embedded = this.exports[`${prefix}_embedded_weights`];
    if (embedded && values) refuse("the weights are built in; build without them to give others");
    if (embedded) return void (this.weights = embedded());
    if (!values && parameters.length) refuse("no weights are built in: give `weights`, or build with -w");
    const tensors = readTensors(parameters, values ?? {}), returned = this.shared + RETURNED;
    checkShapes(tensors, []);
    const { start } = this.keep(weightsSize);
    this.begin();
    const table = this.putPointers(tensors.map((tensor) => this.putTensor(tensor)));
    const context = this.putContext(prepareWorkspaceSize);
    this.check(this.exports[`${prefix}_prepare`](table, start, weightsSize, context, returned));
    this.weights = this.view.getUint32(returned, true);
  }
}

// Whole sequences

const inputsOf = (entry, call) => entry.calls[call].inputs.map((i) => entry.arguments[i]);
const outputsOf = (entry, call) => entry.calls[call].outputs.map((i) => entry.results[i]);

function runOnce(machine, entry, inputs, dims) {
  const outputs = entry.results, shapes = outputs.map((tensor) => shapeOf(tensor, dims));
  const workspaceSize = machine.sizeFrom(entry, "_workspace_size", dims);
  const starts = machine.call(entry, "", { dims, inputs, outputs, shapes, workspaceSize });
  return outputs.map((tensor, i) => machine.takeTensor(tensor, starts[i], shapes[i]));
}

// A size that the data decides starts at its given bound, or the least, and the call is repeated
// until every count fits.
function run(machine, entry, values = {}, options = {}) {
  const inputs = readTensors(entry.arguments, values);
  const dims = inferDims(entry, inputs, options.dims ?? {});
  const counted = [...entry.dims.keys()].filter((position) => entry.dims[position].count >= 0);
  for (const position of counted) dims[position] ??= entry.dims[position].least;
  requireDims(entry, dims);
  checkShapes(inputs, dims);
  for (;;) {
    const results = runOnce(machine, entry, inputs, dims);
    const countOf = (position) => Number(results[entry.dims[position].count].data[0]);
    const exceeded = counted.filter((position) => countOf(position) > dims[position]);
    for (const position of exceeded.length ? exceeded : counted) dims[position] = countOf(position);
    if (exceeded.length) continue;
    const own = entry.results.slice(0, entry.results.length - counted.length);
    return byName(own, own.map((tensor, i) => crop(results[i], shapeOf(tensor, dims))));
  }
}

// Streams

class Stream {
  #machine; #entry; #dims; #capacity; #state; #stateSize;
  #longest = 0; #workspaceSize;

  constructor(machine, entry, values = {}, options = {}) {
    if (entry.streamed < 0) refuse(`\`${entry.name}\` wasn't built with --stream`, "UNSUPPORTED");
    const { capacity = entry.hasCapacity ? undefined : 0 } = options;
    if (!isCount(capacity)) refuse("give `capacity`, the most positions that the stream will take");
    this.#machine = machine;
    this.#entry = entry;
    this.#capacity = BigInt(capacity);
    const named = entry.arguments.filter(({ name }) => Object.hasOwn(values, name));
    const given = readTensors(named, values, entry.arguments);
    this.#dims = inferDims(entry, given, options.dims ?? {});
    this.#dims[entry.streamed] = Math.max(entry.dims[entry.streamed].least, 1);
    requireDims(entry, this.#dims);
    this.#makeRoom(this.#dims[entry.streamed]);
    this.#stateSize = machine.sizeFrom(entry, "_state_size", this.#dims, this.#capacity);
    this.#state = machine.keep(this.#stateSize);
    try {
      this.reset(values);
    } catch (error) {
      this.close();
      throw error;
    }
  }

  #dimsWith(length) {
    return this.#dims.map((size, position) => (position === this.#entry.streamed ? length : size));
  }

  #makeRoom(length) {
    if (length <= this.#longest) return;
    this.#workspaceSize = this.#machine.sizeFrom(this.#entry, "_stream_workspace_size",
      this.#dimsWith(length), this.#capacity);
    this.#longest = length;
  }

  #call(suffix, job, ...rest) {
    if (!this.#state) refuse("the stream is closed", "BAD_STATE");
    job.workspaceSize = this.#workspaceSize;
    return this.#machine.call(this.#entry, suffix, job, this.#state.start, this.#stateSize, ...rest);
  }

  // The reset and the query each take some of the entry's inputs, and ignore the rest.
  #wholeInputs(call, values) {
    const inputs = readTensors(inputsOf(this.#entry, call), values, this.#entry.arguments);
    checkShapes(inputs, this.#dims);
    return inputs;
  }

  #pieceShape(tensor, length) {
    const shape = shapeOf(tensor, this.#dims);
    shape[tensor.axis] = length;
    return shape;
  }

  #advance(call, inputs, length) {
    const machine = this.#machine, entry = this.#entry, dims = this.#dimsWith(length);
    const outputs = outputsOf(entry, "push"), returned = machine.shared + RETURNED;
    const most = evaluate(entry.calls[call].mostWritten, dims);
    const shapes = outputs.map((tensor) => this.#pieceShape(tensor, most));
    const starts = this.#call(`_${call}`, { dims, inputs, outputs, shapes }, returned);
    const written = machine.view.getUint32(returned, true);
    return byName(outputs, outputs.map((tensor, i) => {
      shapes[i][tensor.axis] = written;
      return machine.takeTensor(tensor, starts[i], shapes[i]);
    }));
  }

  reset(values = {}) {
    const inputs = this.#wholeInputs("reset", values);
    this.#call("_reset", { dims: this.#dims, inputs }, this.#capacity);
  }

  resetRow(row, values = {}) {
    if (!isCount(row)) refuse(`a row must be a whole number, not ${row}`, "BAD_INDEX");
    const inputs = this.#wholeInputs("reset", values);
    this.#call("_reset_row", { dims: this.#dims, inputs }, BigInt(row));
  }

  push(values, positions) {
    const inputs = readTensors(inputsOf(this.#entry, "push"), values);
    if (!inputs.length && !isCount(positions)) refuse("no input is streamed, so give a length");
    const length = inputs.length ? this.#lengthOf(inputs[0]) : positions;
    for (const input of inputs) checkShape(input, this.#pieceShape(input.tensor, length));
    this.#makeRoom(length);
    return this.#advance("push", inputs, length);
  }

  #lengthOf({ tensor, data, shape }) {
    if (shape) return shape[tensor.axis];
    return Math.ceil(data.length / Math.max(product(this.#pieceShape(tensor, 1)), 1));
  }

  flush() {
    return this.#advance("flush", [], this.#dims[this.#entry.streamed]);
  }

  query(values = {}) {
    const inputs = this.#wholeInputs("query", values), outputs = outputsOf(this.#entry, "query");
    if (!outputs.length) return {};
    const shapes = outputs.map((tensor) => shapeOf(tensor, this.#dims));
    const starts = this.#call("_query", { dims: this.#dims, inputs, outputs, shapes });
    return byName(outputs, outputs.map((tensor, i) => this.#machine.takeTensor(tensor, starts[i], shapes[i])));
  }

  close() {
    this.#machine.release(this.#state);
    this.#state = undefined;
  }
}

// Loading

function bindEntry(machine, entry) {
  const signature = ({ name, type, text, axis }) => ({ name, type, text, streamedAxis: axis });
  return {
    run: (values, options) => run(machine, entry, values, options),
    stream: (values, options) => new Stream(machine, entry, values, options),
    inputs: entry.arguments.map(signature),
    sampleRate: entry.sampleRate || undefined,
  };
}

export function instantiate(module, options = {}) {
  if (!(module instanceof WebAssembly.Module)) refuse("instantiate takes what `compile` gives");
  const machine = new Machine(module), { entries } = machine.description;
  machine.loadWeights(options.weights);
  const bound = entries.map((entry) => bindEntry(machine, entry));
  const usual = entries.length === 1 ? 0 : entries.findIndex(({ name }) => name === "forward");
  return { ...bound[usual], entries: byName(entries, bound) };
}

async function readBytes(source) {
  if (typeof source === "string" || source instanceof URL) {
    const url = new URL(source, import.meta.url), files = "node:fs/promises";
    if (url.protocol === "file:") return (await import(files)).readFile(url);
    source = await fetch(url);
  }
  if (!source.arrayBuffer) return source;
  if (source.ok === false) refuse(`can't fetch ${source.url}: status ${source.status}`);
  return source.arrayBuffer();
}

export async function compile(source = encodeURIComponent(WASM_NAME)) {
  return WebAssembly.compile(await readBytes(await source));
}

export async function load(options = {}) {
  return instantiate(await compile(options.source), options);
}
