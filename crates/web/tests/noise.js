// Prints each key and the bytes of a model's noise in Chromium, for tests/test_same_noise.py:
// node noise.js MODEL SEED

import { readFileSync } from "node:fs";

import { onBlankPage } from "./support.js";

async function capture([model, seed]) {
  const { InferenceSession } = await import("/dist/index.js");
  const session = await InferenceSession.create(new Uint8Array(model));
  const { noise } = await session.runAndCapture({}, { seed: BigInt(seed) });
  return Object.entries(noise).map(([key, { data }]) => [key, [...new Uint8Array(data.buffer)]]);
}

const [path, seed] = process.argv.slice(2);
const noise = await onBlankPage((page) => page.evaluate(capture, [[...readFileSync(path)], seed]));
noise.forEach(([key, bytes]) => console.log(key, Buffer.from(bytes).toString("hex")));
