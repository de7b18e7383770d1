/**
 * A model in a wasm instance of its own.
 *
 * wasm cannot catch a panic, and one leaves the instance's memory in any state. So a session keeps
 * its model's bytes and the position of its streams, and after a panic loads them into a new instance.
 */

import type {
  Capture,
  Feeds,
  InferenceSession,
  RunOptions,
  SessionOptions,
  ValueMetadata,
} from "./api.js";
import type { NativeSession, Unpacked } from "./bindings.js";
import { asError, type Build, isFatal } from "./build.js";
import { checkedSeeds, checkNames } from "./options.js";
import { isPlace, read, shown, type Source } from "./read.js";
import { checkedDims, copied, pack, type Tensor, unpack } from "./tensor.js";

const LOGGING = ["logId", "logSeverityLevel", "logVerbosityLevel", "extra"];
/** ONNX Runtime's options that change no result. */
const IGNORED_ON_LOADING = [
  ...LOGGING,
  ...["executionProviders", "graphOptimizationLevel", "executionMode", "enableProfiling"],
  ...["enableCpuMemArena", "enableMemPattern", "intraOpNumThreads", "interOpNumThreads"],
  ...["preferredOutputLocation", "enableGraphCapture", "profileFilePrefix"],
];

interface Description {
  inputs: ValueMetadata[];
  outputs: ValueMetadata[];
  warnings: string[];
  seedInput: string | null;
  hasOwnSeeds: boolean;
  carriesState: boolean;
}

type Load = () => Promise<NativeSession>;

export async function createSession(
  build: Build,
  source: Source,
  options: SessionOptions = {},
): Promise<InferenceSession> {
  const known = ["seed", "generator", "freeDimensionOverrides", "externalData"];
  checkNames(options, known, IGNORED_ON_LOADING);
  const seeds = checkedSeeds(options.seed);
  const dims = options.freeDimensionOverrides ?? {};
  const [symbols, lengths] = [Object.keys(dims), checkedDims(Object.values(dims))];
  const generator = options.generator === undefined ? undefined : String(options.generator);
  const external = (options.externalData ?? []).map((file) =>
    typeof file === "string" ? { path: file, data: file } : file,
  );
  const fileNames = external.map((file) => String(file.path));
  const [model, ...files] = await Promise.all([
    read(source),
    ...external.map((file) => read(file.data)),
  ]);
  // The module is given bytes, and calls the model so. `load` lives on, and must not hold `source`.
  const name = isPlace(source) ? shown(source) : "the bytes";
  const load: Load = async () => {
    const bindings = await build.instantiate();
    try {
      const native = new bindings.Session(model, fileNames, files, symbols, lengths, generator);
      native.reseed(...seeds);
      return native;
    } catch (thrown) {
      const cause = typeof thrown === "string" ? thrown.replace("the bytes", () => name) : thrown;
      throw asError(cause, "cannot load the model");
    }
  };
  return new Session(await load(), load, options.seed !== undefined);
}

class Session implements InferenceSession {
  readonly inputNames: readonly string[];
  readonly outputNames: readonly string[];
  readonly inputMetadata: readonly ValueMetadata[];
  readonly outputMetadata: readonly ValueMetadata[];
  readonly warnings: readonly string[];

  /** Absent after a panic, until the next run. */
  #native: NativeSession | undefined;
  /** Gives a new instance, or says why there can be none. */
  #load: Load;
  #reloading: Promise<void> | undefined;
  readonly #carriesState: boolean;
  /** Whether a caller could tell if the streams started over. */
  readonly #hasSeeds: boolean;
  /** The position of the streams after the last request that moved them. */
  #saved: string | undefined;

  constructor(native: NativeSession, load: Load, isSeeded: boolean) {
    const description = JSON.parse(native.describe()) as Description;
    this.warnings = description.warnings;
    this.warnings.forEach(warn);
    this.inputMetadata = description.inputs.map((input) =>
      input.name === description.seedInput ? { ...input, isSeed: true } : input,
    );
    this.outputMetadata = description.outputs;
    this.inputNames = description.inputs.map(({ name }) => name);
    this.outputNames = description.outputs.map(({ name }) => name);
    this.#native = native;
    this.#load = load;
    this.#carriesState = description.carriesState;
    this.#hasSeeds = isSeeded || description.hasOwnSeeds;
  }

  async run(
    feeds: Feeds,
    fetchesOrOptions?: readonly string[] | RunOptions,
    options?: RunOptions,
  ): Promise<Record<string, Tensor>> {
    if (!Array.isArray(fetchesOrOptions)) {
      const namesOutputs = Object.entries(fetchesOrOptions ?? {}).some(
        ([name, value]) => value === null && this.outputNames.includes(name),
      );
      if (namesOutputs || (fetchesOrOptions && options)) {
        throw new TypeError("fetches must be an array of output names");
      }
      return (await this.#answer(feeds, (fetchesOrOptions as RunOptions) ?? options, false))
        .outputs;
    }
    const fetches = fetchesOrOptions as readonly string[];
    const unknown = fetches.findIndex((name) => !this.outputNames.includes(name));
    if (unknown >= 0) {
      const [given, known] = [String(fetches[unknown]), this.outputNames].map((text) =>
        JSON.stringify(text),
      );
      throw new RangeError(`the model has no output ${given}: its outputs are ${known}`);
    }
    const { outputs } = await this.#answer(feeds, options, false);
    return Object.fromEntries(Object.entries(outputs).filter(([name]) => fetches.includes(name)));
  }

  runAndCapture(feeds: Feeds, options?: RunOptions): Promise<Capture> {
    return this.#answer(feeds, options, true);
  }

  release(): Promise<void> {
    this.#end("the session was released");
    return Promise.resolve();
  }

  async #answer(feeds: Feeds, options: RunOptions = {}, captures: boolean): Promise<Capture> {
    checkNames(options, ["seed", "step", "noise", "allowRandomInput"], [...LOGGING, "tag"]);
    const { seed, step, noise = true, allowRandomInput = false } = options;
    if (typeof noise !== "boolean") {
      throw new TypeError("the option noise must be true or false");
    }
    if (typeof feeds !== "object" || feeds === null || Symbol.iterator in feeds) {
      throw new TypeError("the feeds must be an object with a Tensor for each input");
    }
    const [seeds, steps] = [checkedSeeds(seed), checkedSeeds(step, "a step")];
    const packed = Object.entries(feeds).map(([name, tensor]) => pack("input", name, () => tensor));
    const inputs = this.#native ? packed : packed.map(copied);
    while (!this.#native) {
      await (this.#reloading ??= this.#reload());
    }
    try {
      const [outputs, drawn, checksum] = this.#native.run(
        inputs,
        ...seeds,
        ...steps,
        noise,
        captures,
        !!allowRandomInput,
      );
      if (this.#hasSeeds && seed === undefined) {
        this.#saved = this.#native.save();
      }
      return {
        outputs: named(outputs.map((output, slot) => [this.outputNames[slot] ?? "", output])),
        noise: named(drawn),
        checksum: checksum ?? "",
      };
    } catch (thrown) {
      if (isFatal(thrown)) {
        this.#native = undefined;
      }
      if (isFatal(thrown) && this.#carriesState) {
        this.#end("a failed request lost the state of this streaming model: create a new session");
      }
      throw asError(thrown, "cannot run the model");
    }
  }

  async #reload(): Promise<void> {
    const load = this.#load;
    const native = await load().finally(() => (this.#reloading = undefined));
    if (this.#saved !== undefined) {
      native.restore(this.#saved);
    }
    // The session may have been released in the meantime.
    this.#native = this.#load === load ? native : undefined;
  }

  #end(reason: string): void {
    this.#native = undefined;
    this.#load = () => Promise.reject(new Error(reason));
  }
}

function warn(warning: string): void {
  console.warn(`tract-random: ${warning}`);
}

function named(tensors: [string, Unpacked][]): Record<string, Tensor> {
  return Object.fromEntries(tensors.map(([name, tensor]) => [name, unpack(tensor)]));
}
