/** The same API in a smaller download, for models that were converted to NNEF. */

import type * as api from "./api.js";
import { Build } from "./build.js";
import { type Sample, samplerOf } from "./sampling.js";
import { createSession } from "./session.js";
import { SharedInstance } from "./shared.js";
import { type SampleTokens, tokenSamplerOf } from "./tokens.js";
import bind from "./wasm/nnef.bindings.js";

// Bundlers know this form, and ship the file that it names.
const build = new Build(bind, new URL("./wasm/nnef_bg.wasm", import.meta.url));
const shared = new SharedInstance(build);

export * from "./common.js";

/** A model that is ready to run. */
export type InferenceSession = api.InferenceSession;

/** ONNX Runtime's names for the options' types. */
// eslint-disable-next-line @typescript-eslint/no-namespace -- only a namespace can give them
export declare namespace InferenceSession {
  type SessionOptions = api.SessionOptions;
  type RunOptions = api.RunOptions;
}

/** Makes sessions: `await InferenceSession.create("model.nnef.tgz")`. */
export const InferenceSession: api.InferenceSessionFactory = {
  create: (model, options) => createSession(build, model, options),
};

/** Draws a tensor: `await sample("gamma", { alpha: 2.5 }, { dims: [1000], seed: 42n })`. */
export const sample: Sample = samplerOf(shared);

/** Draws a language model's next tokens: `await sampleTokens(logits, { seed: [5, 6], step: [17, 0], topK: 40 })`. */
export const sampleTokens: SampleTokens = tokenSamplerOf(shared);
