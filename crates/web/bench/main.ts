/**
 * Whole models beside onnxruntime-web on one thread, as a Markdown table: `npx vite bench`.
 *
 * A time is the best of interleaved rounds, with a seed per request on our side.
 */

import * as ort from "onnxruntime-web/wasm";
import { InferenceSession, sample, Tensor } from "tract-random";

/** The first rounds run before the browser has optimised either engine. */
const ROUNDS = 15;
/** A browser's clock is coarse, so quick calls are timed many at once. */
const LEAST_MILLISECONDS = 100;
const HI_THERE = [1, 0, 20, 0, 120, 0, 14, 0, 74, 0, 3, 0, 41, 0, 120, 0, 61, 0, 88, 0, 10, 0, 2];

type Call = () => Promise<unknown>;

const table = document.getElementById("table") as HTMLElement;
ort.env.wasm.numThreads = 1;

async function milliseconds(call: Call): Promise<number> {
  const start = performance.now();
  let count = 0;
  do {
    await call();
    count++;
  } while (performance.now() - start < LEAST_MILLISECONDS);
  return (performance.now() - start) / count;
}

async function sideBySide(name: string, ours: Call, theirs: Call): Promise<void> {
  let [a, b] = [Infinity, Infinity];
  for (let round = 0; round < ROUNDS; round++) {
    [a, b] = [Math.min(a, await milliseconds(ours)), Math.min(b, await milliseconds(theirs))];
    await new Promise((resolve) => setTimeout(resolve));
  }
  const [shownA, shownB] = [a, b].map((time) => Number(time.toPrecision(3)));
  table.append(`| ${name} | ${shownA} | ${shownB} | ${(b / a).toFixed(2)} |\n`);
}

async function timeRuns(
  name: string,
  model: Uint8Array,
  feeds: Record<string, Tensor>,
): Promise<void> {
  const [ours, theirs] = [
    await InferenceSession.create(model),
    await ort.InferenceSession.create(model),
  ];
  const converted = Object.entries(feeds).map(([input, { type, data, dims }]) => [
    input,
    new ort.Tensor(type, data, dims),
  ]);
  const theirFeeds = Object.fromEntries(converted) as Record<string, ort.Tensor>;
  await sideBySide(
    name,
    () => ours.run(feeds, { seed: 1n }),
    () => theirs.run(theirFeeds),
  );
  await theirs.release();
}

/** Without noise on the durations, both engines make audio of one length. */
function speech(repeats: number): Record<string, Tensor> {
  const ids = Array.from({ length: repeats }, () => HI_THERE).flat();
  return {
    input: new Tensor("int64", ids, [1, ids.length]),
    input_lengths: new Tensor("int64", [ids.length]),
    scales: new Tensor("float32", [0.667, 1, 0]),
  };
}

async function timeAll(voice: File | undefined): Promise<void> {
  table.textContent = "| Case | Ours, ms | onnxruntime-web, ms | Speed-up |\n|---|--:|--:|--:|\n";
  const bytes = async (source: Blob | Response): Promise<Uint8Array> =>
    new Uint8Array(await source.arrayBuffer());
  const normal = (...dims: number[]): Promise<Tensor> => sample("normal", {}, { dims, seed: 1 });
  const policy = await fetch(new URL("../../../bench/models/policy_step.onnx", import.meta.url));
  await timeRuns("policy_step", await bytes(policy), { observation: await normal(3, 6) });
  const unet = await fetch(new URL("../../../bench/models/diffusion_step.onnx", import.meta.url));
  await timeRuns("diffusion_step", await bytes(unet), { sample: await normal(2, 3, 8, 12) });
  if (voice) {
    const model = await bytes(voice);
    const load =
      (engine: { create(model: Uint8Array): Promise<{ release(): Promise<void> }> }): Call =>
      async () =>
        (await engine.create(model)).release();
    await sideBySide("piper_load", load(InferenceSession), load(ort.InferenceSession));
    await timeRuns("piper_short", model, speech(1));
    await timeRuns("piper_long", model, speech(10));
  }
}

(document.getElementById("start") as HTMLElement).onclick = () => {
  timeAll((document.getElementById("voice") as HTMLInputElement).files?.[0]).then(
    () => table.append("\nDone."),
    (error: Error) => table.append(`\nFailed: ${error.message}`),
  );
};
