/** Dense and row-major. A `bool` is a byte, `f16` and `bf16` are their bits, and a complex tensor
 * has a last axis of two. */
export interface Tensor<Data> {
  data: Data;
  shape: number[];
}

/** A bare array will do where its length and the other inputs determine the dimensions. */
export type Input<Data> = Data | { data: Data; shape: readonly number[] };

export class SluiceError extends Error {
  /** The name of a status of the generated interface, such as "BAD_INDEX". */
  status: string;
}

/** The types of one entry's calls. */
export interface Signature {
  dims: object;
  inputs: object;
  results: object;
  resetInputs: object;
  pushInputs: object;
  pushResults: object;
  queryInputs: object;
  queryResults: object;
}

export interface Stream<S extends Signature> {
  /** Takes any number of positions. `positions` is only for an entry that streams no input. */
  push(inputs: S["pushInputs"], positions?: number): S["pushResults"];
  /** Gives the positions that were delayed, and ends the stream until it is reset. */
  flush(): S["pushResults"];
  /** Gives the results that don't run along the stream. */
  query(inputs?: S["queryInputs"]): S["queryResults"];
  reset(inputs?: S["resetInputs"]): void;
  resetRow(row: number, inputs?: S["resetInputs"]): void;
  /** Frees the state for other streams of the model. */
  close(): void;
}

export interface Entry<S extends Signature> {
  run(inputs: S["inputs"], options?: { dims?: S["dims"] }): S["results"];
  /** `streamedAxis` is -1 for an input that isn't pushed. */
  inputs: { name: string; type: string; text: string; streamedAxis: number }[];
  sampleRate?: number;
}

export interface StreamingEntry<S extends Signature> extends Entry<S> {
  /** Any input that the reset doesn't take only serves to determine the dimensions. */
  stream(
    inputs?: S["resetInputs"] & Partial<S["inputs"]>,
    options?: { dims?: S["dims"]; capacity?: number },
  ): Stream<S>;
}

/** A string is a URL, relative to this module. */
export type Source = string | URL | BufferSource | Response | Promise<Response>;

/** Compiles the WebAssembly, by default the file beside this module. */
export function compile(source?: Source): Promise<WebAssembly.Module>;
/** Makes a model with its own memory. It doesn't wait, so an AudioWorklet can call it. */
export function instantiate(module: WebAssembly.Module, options?: { weights?: Weights }): Model;
/** Compiles and instantiates. */
export function load(options?: { source?: Source; weights?: Weights }): Promise<Model>;
