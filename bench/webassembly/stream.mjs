// node stream.mjs MODULE POSITIONS WIDTH: prints the microseconds of a push, in the fastest round.
import { pathToFileURL } from "node:url";

const PUSHES = 20, ROUNDS = 500;
const [path, positions, width] = process.argv.slice(2);
const model = await (await import(pathToFileURL(path))).load();
const starts = model.inputs.filter(({ streamedAxis }) => streamedAxis < 0);
const stream = model.stream(Object.fromEntries(starts.map(({ name }) => [name, new Float32Array(+width)])));
const x = Float32Array.from({ length: positions * width }, (_, i) => Math.sin(i));

let fastest = Infinity;
for (let round = 0; round < ROUNDS; round++) {
  const before = performance.now();
  for (let i = 0; i < PUSHES; i++) stream.push({ x });
  fastest = Math.min(fastest, performance.now() - before);
}
console.log(((1000 * fastest) / PUSHES).toFixed(1));
