// node page.mjs SOUND: serves this folder on the loopback address, and drives its page in Chromium.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { basename, extname, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const TYPES = { ".html": "text/html", ".mjs": "text/javascript", ".wasm": "application/wasm" };
const server = createServer((request, response) =>
  readFile(basename(request.url)).then(
    (body) => response.setHeader("Content-Type", TYPES[extname(request.url)]).end(body),
    () => response.writeHead(404).end()));
await once(server.listen(0, "127.0.0.1"), "listening");

// Chromium's sandbox doesn't start as root. The browser can resolve no name, so it stays local.
const browser = spawn("chromium", [
  "--headless", "--remote-debugging-pipe", `--user-data-dir=${resolve("profile")}`, "--disable-gpu",
  ...(process.getuid() ? [] : ["--no-sandbox"]),
  "--disable-background-networking", "--disable-component-update", "--no-proxy-server",
  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
  "--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream",
  `--use-file-for-fake-audio-capture=${process.argv[2]}`,
], { stdio: ["ignore", "ignore", "ignore", "pipe", "pipe"], timeout: 60000 });
const ended = once(browser, "exit");

// The DevTools protocol: JSON messages, each ended by a null.
const waiting = [];
let received = "";
browser.stdio[4].on("data", (bytes) => {
  const messages = (received + bytes).split("\0");
  received = messages.pop();
  for (const message of messages.map((text) => JSON.parse(text))) waiting[message.id - 1]?.(message.result);
});
const send = (method, params, sessionId) => Promise.race([
  ended.then(() => assert.fail("Chromium ended")),
  new Promise((answer) =>
    browser.stdio[3].write(`${JSON.stringify({ id: waiting.push(answer), method, params, sessionId })}\0`)),
]);

async function checkPage() {
  const url = `http://127.0.0.1:${server.address().port}/index.html`;
  const { targetId } = await send("Target.createTarget", { url });
  const { sessionId } = await send("Target.attachToTarget", { targetId, flatten: true });
  const evaluate = async (expression) => (await send("Runtime.evaluate",
    { expression, awaitPromise: true, returnByValue: true, userGesture: true }, sessionId))?.result.value;
  while (!(await evaluate("!!document.getElementById('start')?.onclick"))) await sleep(100);
  await evaluate("document.getElementById('start').click()");

  let levels = [];
  while (levels.length < 110) {
    await sleep(200);
    assert.match(await evaluate("document.getElementById('status').value"), /^(Running at 16000 Hz.)?$/);
    levels = await evaluate("import('./page.mjs').then((page) => page.levels)");
  }
  // The first reports come before the noise is known.
  const quantile = (key, share) =>
    levels.slice(-64).map((level) => level[key]).sort((a, b) => a - b)[Math.floor(64 * share)];
  const [noise, tone] = [0.25, 0.9].map((share) => [quantile("noisy", share), quantile("clean", share)]);
  console.log(`In decibels, the noise went from ${noise.join(" to ")}, and the tone from ${tone.join(" to ")}.`);
  assert(noise[0] > -50 && noise[1] < noise[0] - 8, "the noise must fall");
  assert(tone[0] > -16 && Math.abs(tone[1] - tone[0]) < 1, "the tone must stay");
  assert(await evaluate(`document.getElementById("plot").getContext("2d").getImageData(0, 0, 800, 300)
    .data.some((blue, i, all) => i % 4 == 2 && blue > all[i - 2] + 100)`), "the plot must have a blue line");
}

try {
  await checkPage();
} finally {
  send("Browser.close").catch(() => {});
  await ended;
  server.close();
}
