/** What the Rust in `../wasm` exports. It throws a string for a refusal. */

/** A tensor on its way in. */
export interface Packed {
  name: string;
  type: string;
  dims: readonly number[];
  bytes: Uint8Array;
}

/** A tensor on its way out. */
export type Unpacked = [type: string, dims: number[], bytes: Uint8Array<ArrayBuffer>];

/** One seed, or a seed for each row, or neither. */
export type Seeds = [one: bigint | undefined, rows: BigUint64Array | undefined];

type Steps = [step: bigint | undefined, steps: BigUint64Array | undefined];

export interface NativeSession {
  describe(): string;
  reseed(...seeds: Seeds): void;
  save(): string;
  restore(json: string): void;
  run(
    ...request: [
      inputs: Packed[],
      ...Seeds,
      ...Steps,
      hasNoise: boolean,
      captures: boolean,
      makesUp: boolean,
    ]
  ): [outputs: Unpacked[], noise: [string, Unpacked][], checksum: string | null];
}

/** The exports of one instance of the module. Calling it makes the instance. */
export interface Bindings {
  (options: { module_or_path: WebAssembly.Module }): Promise<unknown>;
  Session: new (
    model: Uint8Array,
    fileNames: string[],
    files: Uint8Array[],
    symbols: string[],
    values: readonly number[],
    generator: string | undefined,
  ) => NativeSession;
  sample(
    distribution: string,
    parameters: Packed[],
    dims: readonly number[],
    type: string | undefined,
    seed: bigint,
    draw: bigint,
    generator: string,
  ): Unpacked;
  sampleTokens(
    ...request: [
      logits: Packed,
      ...Seeds,
      ...Steps,
      names: string[],
      numbers: Float64Array[],
      history: Float64Array[] | undefined,
      bias: Float64Array[],
    ]
  ): [tokens: Unpacked, logprobs: Unpacked];
}
