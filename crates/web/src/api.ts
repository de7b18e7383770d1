/** The types of a session, which both entry points share. */

import type { RowSeeds, Seed, Step } from "./options.js";
import type { Source } from "./read.js";
import type { Tensor, TensorLike, TensorType } from "./tensor.js";

/** ONNX Runtime's options for its log. They are accepted, and have no effect. */
interface IgnoredLogging {
  logId?: string;
  logSeverityLevel?: number;
  logVerbosityLevel?: number;
  extra?: object;
}

/** ONNX Runtime's options for how it runs. A model runs optimised, in wasm, on one thread, whatever they say. */
interface IgnoredTuning {
  executionProviders?: readonly unknown[];
  graphOptimizationLevel?: string;
  executionMode?: string;
  enableProfiling?: boolean;
  enableCpuMemArena?: boolean;
  enableMemPattern?: boolean;
  intraOpNumThreads?: number;
  interOpNumThreads?: number;
  preferredOutputLocation?: unknown;
  enableGraphCapture?: boolean;
  profileFilePrefix?: string;
}

/** How a model is loaded. */
export interface SessionOptions extends IgnoredLogging, IgnoredTuning {
  /** Where the session's own streams start. The default is a seed from Web Crypto. */
  seed?: Seed | RowSeeds;
  /** One of our generators, or another engine's numbers. The default is what the model says. */
  generator?: "philox" | "xoshiro" | "torch" | "onnxruntime" | "tract";
  /** Values for symbolic dimensions, such as `{ batch: 1 }`. */
  freeDimensionOverrides?: Readonly<Record<string, number>>;
  /** The files of an ONNX model's external data. `path` is the name that the model has for one. */
  externalData?: readonly (string | { readonly path: string; readonly data: Source })[];
}

/** How a request gets its noise. */
export interface RunOptions extends IgnoredLogging {
  /**
   * With a seed, the same inputs always give the same outputs, and the session's own streams are
   * left alone. Without one, those streams go on.
   */
  seed?: Seed | RowSeeds;
  /**
   * Makes a seeded request one step of a loop, with noise of its own. With a step for each row, a
   * row has the same noise whichever batch it is in, and whenever it joined.
   */
  step?: Step;
  /**
   * With `false` the run has no noise, and does not count as a draw: a continuous draw gives its
   * mean, a discrete one its likeliest value, and Dropout acts as in inference.
   */
  noise?: boolean;
  /**
   * Makes up the inputs that are not given, as the command's `--allow-random-input` does. An open
   * axis gets its length from another input, or from `freeDimensionOverrides`.
   */
  allowRandomInput?: boolean;
  /** ONNX Runtime's name for a run in its log. It has no effect. */
  tag?: string;
}

/** An input or an output of a model. */
export interface ValueMetadata {
  readonly name: string;
  readonly isTensor: true;
  readonly type: TensorType;
  /** For each axis its length, its symbol, or `""` if it is open and has no name. */
  readonly shape: readonly (number | string)[];
  /** Present on the input that a request's `seed` fills. With an axis, it takes a seed per row. */
  readonly isSeed?: true;
}

/** A tensor for each input, by name. Another numeric type is converted, unless an integer would change. */
export type Feeds = Readonly<Record<string, TensorLike>>;

/** A run's outputs, and what its random nodes gave. */
export interface Capture {
  outputs: Record<string, Tensor>;
  /** Keyed by stream name, and in a Loop or a Scan by `STREAM#0`, `STREAM#1` and so on. */
  noise: Record<string, Tensor>;
  /** Sixteen hexadecimal digits of a hash of the noise, as `tract-random run --checksum` prints. */
  checksum: string;
}

/**
 * A model that is ready to run. A run takes the calling thread until it is done, so a page runs a
 * large model in a worker. After a request that is rejected, the session is as it was.
 */
export interface InferenceSession {
  /** The names of the inputs, in the file's order. */
  readonly inputNames: readonly string[];
  /** The names of the outputs, in the file's order. */
  readonly outputNames: readonly string[];
  /** The types and shapes of the inputs, in the same order. */
  readonly inputMetadata: readonly ValueMetadata[];
  /** The types and shapes of the outputs, in the same order. */
  readonly outputMetadata: readonly ValueMetadata[];
  /** What a user who comes from another engine should know of this model. The console has it too. */
  readonly warnings: readonly string[];

  /** Answers one request with all the outputs, by name. */
  run(feeds: Feeds, options?: RunOptions): Promise<Record<string, Tensor>>;
  /** Answers one request with the outputs that `fetches` names. The whole model is run. */
  run(
    feeds: Feeds,
    fetches: readonly string[],
    options?: RunOptions,
  ): Promise<Record<string, Tensor>>;
  /** `run`, which also gives the noise. */
  runAndCapture(feeds: Feeds, options?: RunOptions): Promise<Capture>;
  /** Lets the model's memory go, as does dropping the session. */
  release(): Promise<void>;
}

/** Makes sessions. */
export interface InferenceSessionFactory {
  /** Loads ONNX that holds its own weights, or an NNEF archive. The content tells which. */
  create(model: Source, options?: SessionOptions): Promise<InferenceSession>;
}
