/** Loads and runs models, so that the page stays responsive. It gets one job at a time. */

import { InferenceSession, Tensor } from "tract-random";

import type { Job, Model, Reply, Settings } from "./messages.js";
import { sketch } from "./sketch.js";

let model = new Blob();
/** The session, and the lengths that it was loaded with, as JSON. */
let loaded: { session: InferenceSession; symbols: string } | undefined;

function tell(reply: Reply): void {
  postMessage(reply);
}

async function download(url: string): Promise<Blob> {
  const response = await fetch(url);
  if (!response.ok || !response.body) {
    throw new Error(`cannot download the model: status ${response.status}`);
  }
  const total = Number(response.headers.get("content-length"));
  let received = 0;
  const counter = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, controller) {
      received += chunk.length;
      tell({
        kind: "progress",
        text: "Downloading the model",
        share: total ? received / total : undefined,
      });
      controller.enqueue(chunk);
    },
  });
  return await new Response(response.body.pipeThrough(counter)).blob();
}

async function sessionWith(symbols: Record<string, number>): Promise<InferenceSession> {
  if (loaded?.symbols !== JSON.stringify(symbols)) {
    loaded = undefined;
    tell({ kind: "progress", text: "Loading the model" });
    const session = await InferenceSession.create(model, { freeDimensionOverrides: symbols });
    loaded = { session, symbols: JSON.stringify(symbols) };
  }
  return loaded.session;
}

async function open(source: Model): Promise<Reply> {
  model = typeof source === "string" ? await download(source) : source;
  loaded = undefined;
  const { inputMetadata: inputs, warnings } = await sessionWith({});
  return { kind: "opened", inputs, warnings };
}

async function run({ seed, noise, symbols, scalars }: Settings): Promise<Reply> {
  const session = await sessionWith(symbols);
  const feeds = session.inputMetadata.flatMap(({ name, shape }): [string, Tensor][] => {
    const text = Object.hasOwn(scalars, name) ? scalars[name] : undefined;
    const dims = shape.map(() => 1);
    // The session converts these to the input's type, as the command does.
    return text
      ? [
          [
            name,
            /^-?\d+$/.test(text)
              ? new Tensor("int64", [BigInt(text)], dims)
              : new Tensor("float64", [Number(text)], dims),
          ],
        ]
      : [];
  });
  tell({ kind: "progress", text: "Running" });
  const start = performance.now();
  const options = { seed, noise, allowRandomInput: true };
  const { outputs, checksum } = await session.runAndCapture(Object.fromEntries(feeds), options);
  const milliseconds = performance.now() - start;
  tell({ kind: "progress", text: "Drawing" });
  return {
    kind: "ran",
    outputs: Object.entries(outputs).map(([name, tensor]) => sketch(name, tensor)),
    checksum,
    milliseconds,
  };
}

onmessage = ({ data: job }: MessageEvent<Job>) => {
  (job.kind === "open" ? open(job.model) : run(job.settings)).then(tell, (error: Error) =>
    tell({ kind: "failed", text: error.message }),
  );
};
