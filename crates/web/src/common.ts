/** What both entry points export alike. */

export type { Capture, Feeds, RunOptions, SessionOptions, ValueMetadata } from "./api.js";
export type { RowSeeds, Seed } from "./options.js";
export type { Source } from "./read.js";
export type { Parameter, SampleOptions } from "./sampling.js";
export { Tensor, type TensorData, type TensorLike, type TensorType } from "./tensor.js";
