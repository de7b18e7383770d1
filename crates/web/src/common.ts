/** What both entry points export alike. */

export type { Capture, Feeds, RunOptions, SessionOptions, ValueMetadata } from "./api.js";
export type { RowSeeds, Seed, Step } from "./options.js";
export type { Source } from "./read.js";
export type { Parameter, SampleOptions } from "./sampling.js";
export { Tensor, type TensorData, type TensorLike, type TensorType } from "./tensor.js";
export type { TokenOptions, Tokens } from "./tokens.js";

/** Takes the settings that code for onnxruntime-web makes, such as `env.wasm.numThreads`. They have no effect. */
export const env: { wasm: Record<string, unknown>; logLevel?: string; debug?: boolean } = {
  wasm: {},
};
