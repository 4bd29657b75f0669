// What the runners of the reference cases on other systems share. They run in the project's root,
// with `sluice` on the PATH.
import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";

const ARRAYS = {
  F32: Float32Array, F64: Float64Array, I64: BigInt64Array, I32: Int32Array, U8: Uint8Array,
  BOOL: Uint8Array,
};
export const product = (shape) => shape.reduce((count, extent) => count * extent, 1);
export const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([name, value]) => [name, change(value, name)]));

export function readTensors(path) {
  const file = readFileSync(path), start = 8 + Number(file.readBigUInt64LE());
  const { __metadata__, ...header } = JSON.parse(file.subarray(8, start));
  return mapValues(header, ({ dtype, shape, data_offsets: [first, end] }) => ({
    data: new ARRAYS[dtype](new Uint8Array(file.subarray(start + first, start + end)).buffer),
    shape,
  }));
}

function readCase(folder) {
  const settings = JSON.parse(readFileSync(join(folder, "case.json")));
  const own = join(folder, settings.model), weights = join(folder, "weights.safetensors");
  const flags = [
    existsSync(own) ? own : settings.model, "-e", settings.entry,
    ...Object.entries(settings.defines ?? {}).flatMap(([key, value]) => ["-D", `${key}=${JSON.stringify(value)}`]),
    ...(existsSync(weights) ? ["-w", weights] : []),
    ...(settings.stream ? ["--stream", settings.stream] : []),
  ];
  const [inputs, expected] = ["inputs", "expected"].map((name) => readTensors(join(folder, `${name}.safetensors`)));
  return { ...settings, flags, inputs, expected };
}

// Calls `check` with each case that the command line names, and an empty folder.
export async function checkCases(check) {
  for (const folder of process.argv.slice(2)) {
    const scratch = mkdtempSync(join(tmpdir(), "sluice-case-"));
    try {
      await check(readCase(folder), scratch);
      console.log(`ok ${basename(folder)}`);
    } catch (error) {
      console.log(`FAILED ${basename(folder)}: ${error.message}`);
      process.exitCode = 1;
    }
    rmSync(scratch, { recursive: true });
  }
}
