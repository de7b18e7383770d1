// Prints each key and the bytes of a model's noise in Chromium, and then some tokens, for
// tests/test_same_noise.py: node noise.js MODEL SEED STEP

import { readFileSync } from "node:fs";

import { onBlankPage } from "./support.js";

async function capture([model, ...numbers]) {
  const { InferenceSession, sampleTokens, Tensor } = await import("/dist/index.js");
  const [seed, step] = numbers.map(BigInt);
  const session = await InferenceSession.create(new Uint8Array(model));
  const { noise } = await session.runAndCapture({}, { seed, step });
  const logits = new Tensor(
    Float32Array.from({ length: 8000 }, (_, index) => (index % 997) / 128),
    [8, 1000],
  );
  const settings = {
    temperature: 0.8,
    topK: 400,
    topP: 0.95,
    minP: 0.05,
    bias: { 995: -Infinity },
  };
  const penalties = { repetitionPenalty: 1.1, presencePenalty: 0.25, frequencyPenalty: 0.5 };
  const history = Array(8).fill([996, 990, 996]);
  const drawn = await sampleTokens(logits, { seed, step, history, ...settings, ...penalties });
  const arrays = [
    ...Object.entries(noise).map(([key, { data }]) => [key, data]),
    ...Object.entries(drawn),
  ];
  return arrays.map(([key, data]) => [key, [...new Uint8Array(data.buffer)]]);
}

const [path, ...numbers] = process.argv.slice(2);
const noise = await onBlankPage((page) =>
  page.evaluate(capture, [[...readFileSync(path)], ...numbers]),
);
noise.forEach(([key, bytes]) => console.log(key, Buffer.from(bytes).toString("hex")));
