// Connects the microphone to the worklet, and plots the levels that the worklet reports.
import { compile, instantiate } from "./denoiser.mjs";

const [start, listen, plot, status] = ["start", "listen", "plot", "status"].map((id) =>
  document.getElementById(id));
const POINTS = 200, FLOOR = -80;
export const levels = [];

function draw() {
  const pen = plot.getContext("2d"), y = (decibels) => (plot.height * Math.max(decibels, FLOOR)) / FLOOR;
  pen.clearRect(0, 0, plot.width, plot.height);
  for (let decibels = -20; decibels > FLOOR; decibels -= 20) pen.fillText(`${decibels} dB`, 4, y(decibels));
  for (const [key, colour] of [["noisy", "#999"], ["clean", "#06c"]]) {
    pen.beginPath();
    levels.forEach((level, i) => pen.lineTo((plot.width * i) / (POINTS - 1), y(level[key])));
    pen.strokeStyle = colour;
    pen.stroke();
  }
}

function report({ data }) {
  if (levels.push(data) > POINTS) levels.shift();
  draw();
}

async function run() {
  const module = await compile();
  const context = new AudioContext({ sampleRate: instantiate(module).sampleRate });
  await context.audioWorklet.addModule("worklet.mjs");
  const microphone = await navigator.mediaDevices.getUserMedia({
    audio: { noiseSuppression: false, echoCancellation: false, autoGainControl: false },
  });
  const denoiser = new AudioWorkletNode(context, "denoiser", {
    channelCount: 1, channelCountMode: "explicit", processorOptions: { module },
  });
  denoiser.port.onmessage = report;
  denoiser.onprocessorerror = (event) => (status.value = `The denoiser failed: ${event.message}`);
  const volume = new GainNode(context, { gain: +listen.checked });
  listen.onchange = () => (volume.gain.value = +listen.checked);
  context.createMediaStreamSource(microphone).connect(denoiser).connect(volume).connect(context.destination);
  status.value = `Running at ${context.sampleRate} Hz.`;
}

start.onclick = () => {
  start.disabled = true;
  run().catch((error) => {
    status.value = `It can't start: ${error.message}`;
    start.disabled = false;
  });
};
