// node cases.mjs FOLDER...: emits each reference case as C, with a program that runs it whole and
// streamed, and compares the results. cases.sh sets $TARGET, and $GUEST, which compiles and runs that.
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { checkCases, product } from "../reference/cases.mjs";

// Each call's tensors, as the header declares them.
function callsOf(header, entry) {
  const calls = {};
  for (const [, role, body] of header.matchAll(new RegExp(`struct model_${entry}_(\\w*?)_?args \\{([^}]*)`, "g")))
    calls[role || "whole"] = [...body.matchAll(/(const )?(\w+) \*(\w+);\s*\/\* (\S+): \w+(?:\[(.*)\])?/g)].map(
      ([, isInput, type, field, name, shape]) => ({ isInput, type, field, name, extents: shape?.split(/, (?![^(]*\))/) ?? [] }));
  return calls;
}

const spell = (value) => (typeof value === "bigint" || isFinite(value) ? `${value}` : value > 0 ? "INFINITY" : value < 0 ? "-INFINITY" : "NAN");

function writeGuest({ entry, stream, inputs, expected, atol, rtol }, header) {
  const calls = callsOf(header, entry), dims = {}, stem = `model_${entry}`;
  const tensors = calls.whole.map(({ isInput, type, field, name, extents }) => {
    const { data, shape } = (isInput ? inputs : expected)[name] ?? { data: [], shape: [] };
    if (isInput) extents.forEach((extent, axis) => /^[A-Za-z]\w*$/.test(extent) && (dims[extent] = shape[axis]));
    const axis = extents.findIndex((extent) => stream && new RegExp(`\\b${stream}\\b`).test(extent));
    const layout = axis < 0 ? [1, 1, data.length] : [product(shape.slice(0, axis)), shape[axis], product(shape.slice(axis + 1))];
    return `TENSOR(${type}, ${field}, ${layout.join(", ")}, ${Array.from(data, spell).join(", ") || 0})`;
  });
  const args = (role, source) => calls[role]
    ? `&(${stem}_${role === "whole" ? "" : `${role}_`}args){${calls[role].map((tensor) => `${tensor.field}_${tensor.isInput ? source : "part"}`)}}`
    : "NULL";
  const each = (role, isInput, action) => (calls[role] ?? []).filter((tensor) => !tensor.isInput !== isInput).map((tensor) => `${action(tensor.field)};`).join(" ");
  const check = (role, first, count) => each(role, false, (field) => `CHECK(${field}, ${first}, ${count ?? `${field}_length`})`);
  const streamed = stream ? `
    for (int64_t chunk = 1; chunk <= 5; chunk += 4) {
        int64_t done = 0, written = 0, length = ${dims[stream]};
        TRY(${stem}_reset(weights, &dims, ${args("reset", "all")}, &context, state, sizeof state, length));
        for (int64_t first = 0; first < length; first += chunk, done += written) {
            dims.${stream} = length - first < chunk ? length - first : chunk;
            ${each("push", true, (field) => `TAKE(${field}, first, dims.${stream})`)}
            TRY(${stem}_push(weights, &dims, ${args("push", "part")}, &context, state, sizeof state, &written));
            ${check("push", "done", "written")}
        }
        TRY(${stem}_flush(weights, &dims, ${args("flush", "all")}, &context, state, sizeof state, &written));
        ${check("flush", "done", "written")}
        ${each("push", false, (field) => `TRY(done + written != ${field}_length)`)}
        ${calls.query ? `TRY(${stem}_query(weights, &dims, ${args("query", "all")}, &context, state, sizeof state));` : ""}
        ${check("query", 0)}
    }` : "";
  const hasDims = Object.keys(dims).length > 0;
  return `#define ABSOLUTE ${atol}\n#define RELATIVE ${rtol}\n#include "case.h"\n${tensors.join("\n")}
int main(void) {
    const model_weights *weights = model_embedded_weights();
    ${hasDims ? `${stem}_dims dims = {${Object.entries(dims).map(([name, extent]) => `.${name} = ${extent}`)}};` : ""}
    TRY(${stem}(weights, ${hasDims ? "&dims" : "NULL"}, ${args("whole", "all")}, &context));
    ${check("whole", 0)}${streamed}
    return 0;
}\n`;
}

await checkCases((settings, scratch) => {
  execFileSync("sluice", ["emit", ...settings.flags, "--target", process.env.TARGET, "-o", join(scratch, "model")]);
  writeFileSync(join(scratch, "guest.c"), writeGuest(settings, readFileSync(join(scratch, "model.h"), "utf8")));
  execFileSync("bash", ["-ec", process.env.GUEST], { cwd: scratch, stdio: ["ignore", "inherit", "inherit"] });
});
