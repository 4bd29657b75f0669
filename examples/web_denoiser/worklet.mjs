// Pushes each block of the microphone through the model, on the audio thread.
import { instantiate } from "./denoiser.mjs";

const REPORT_SAMPLES = 512;
const energy = (samples) => samples.reduce((sum, sample) => sum + sample * sample, 0);

registerProcessor("denoiser", class extends AudioWorkletProcessor {
  constructor({ processorOptions }) {
    super();
    this.stream = instantiate(processorOptions.module).stream();
    this.sums = { count: 0, noisy: 0, clean: 0 };
  }

  // A block of 128 samples is one hop, so once the model's delay has passed, each gives 128 back.
  process([[noisy]], [[output]]) {
    if (!noisy) return true;
    const clean = this.stream.push({ noisy }).clean.data;
    output.set(clean, output.length - clean.length);
    this.measure(noisy, output);
    return true;
  }

  measure(noisy, clean) {
    const { sums } = this, decibels = (sum) => 10 * Math.log10(sum / sums.count + 1e-12);
    sums.count += noisy.length;
    sums.noisy += energy(noisy);
    sums.clean += energy(clean);
    if (sums.count < REPORT_SAMPLES) return;
    this.port.postMessage({ noisy: decibels(sums.noisy), clean: decibels(sums.clean) });
    sums.count = sums.noisy = sums.clean = 0;
  }
});
