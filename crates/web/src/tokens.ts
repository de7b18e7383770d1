/** The token sampler of a language model. */

import type { Packed } from "./bindings.js";
import {
  checkedSeeds,
  checkNames,
  entropy,
  type RowSeeds,
  type Seed,
  type Step,
} from "./options.js";
import type { SharedInstance } from "./shared.js";
import { pack, type TensorLike, unpack } from "./tensor.js";

/** One number for all rows, or one for each. */
type PerRow = number | ArrayLike<number>;
/** For some tokens, what is added to their logits. `-Infinity` bans one. */
type Bias = Readonly<Record<number, number>> | ReadonlyMap<number | bigint, number>;

/** How tokens are drawn. The stages apply in the order below, and by default all are off. */
export interface TokenOptions {
  /** With one for each row, the rows are independent. The default is a seed from Web Crypto. */
  seed?: Seed | RowSeeds;
  /** Which of the seed's tokens this is, from 0. */
  step?: Step;
  /** One for all rows, or a list with one for each. */
  bias?: Bias | readonly (Bias | undefined)[];
  /** For each row the tokens so far, to which the penalties apply. */
  history?: readonly ArrayLike<number | bigint>[];
  /** Divides a positive logit of a token in the history, and multiplies a negative one. */
  repetitionPenalty?: PerRow;
  /** Is taken from the logit of a token in the history. */
  presencePenalty?: PerRow;
  /** Is taken from a logit once for each time that its token is in the history. */
  frequencyPenalty?: PerRow;
  /** Divides the logits. 0 gives the first largest one. */
  temperature?: PerRow;
  /** Keeps this many of the largest logits, or with 0 all. */
  topK?: PerRow;
  /** Of those, keeps the fewest largest that hold this share of the probability. */
  topP?: PerRow;
  /** Keeps those that are at least this many times as likely as the likeliest. */
  minP?: PerRow;
}

/** Each row's token, and the logarithm of its probability under the law that it was drawn from. */
export interface Tokens {
  tokens: BigInt64Array;
  logprobs: Float32Array;
}

/** Draws the next token for each row of logits of the shape `[rows, vocabulary]`. */
export type SampleTokens = (logits: TensorLike, options?: TokenOptions) => Promise<Tokens>;

/** Each option that holds numbers, and its name in wasm. */
const NUMBERS = {
  repetitionPenalty: "repetition_penalty",
  presencePenalty: "presence_penalty",
  frequencyPenalty: "frequency_penalty",
  temperature: "temperature",
  topK: "top_k",
  topP: "top_p",
  minP: "min_p",
} as const;

function isList(value: unknown): value is ArrayLike<unknown> {
  return Array.isArray(value) || ArrayBuffer.isView(value);
}

function perRow(name: string, given: unknown, rows: number): Float64Array {
  const values = isList(given) ? Array.from(given) : [given];
  if (
    values.some((value) => typeof value !== "number") ||
    (isList(given) && values.length !== rows)
  ) {
    throw new TypeError(`${name} must be a number, or one for each of ${rows} rows`);
  }
  return Float64Array.from(values as number[]);
}

function token(value: unknown, where: string): number {
  if (typeof value !== "bigint" && !Number.isInteger(value)) {
    throw new TypeError(`${where} must hold whole numbers, not ${String(value)}`);
  }
  return Number(value);
}

function tokensOf(history: unknown, row: number): Float64Array {
  if (!isList(history)) {
    throw new TypeError("history must have a list of tokens for each row");
  }
  return Float64Array.from(Array.from(history, (own) => token(own, `the history of row ${row}`)));
}

function pairsOf(bias: Bias | undefined): Float64Array {
  const entries: [unknown, unknown][] =
    bias instanceof Map
      ? [...(bias as Map<unknown, unknown>)]
      : Object.entries(bias ?? {}).map(([key, term]): [number, unknown] => [Number(key), term]);
  return Float64Array.from(
    entries.flatMap(([key, term]) => [
      token(key, "a bias's keys"),
      typeof term === "number" ? term : NaN,
    ]),
  );
}

/** The function that draws tokens on this instance. */
export function tokenSamplerOf(shared: SharedInstance): SampleTokens {
  return async (logits, options = {}) => {
    checkNames(options, ["seed", "step", "bias", "history", ...Object.keys(NUMBERS)]);
    const { seed, step, bias, history } = options;
    const packed = pack("argument", "logits", () => logits);
    const [rows = 0] = packed.dims;
    if (packed.dims.length !== 2) {
      throw new RangeError(
        `the logits must have the dims [rows, vocabulary], not [${packed.dims.join(", ")}]`,
      );
    } else if (seed === undefined && step !== undefined) {
      throw new TypeError("a step needs a seed");
    } else if (Array.isArray(bias) && bias.length !== rows) {
      throw new RangeError(`bias has ${bias.length} entries, and the logits have ${rows} rows`);
    }
    const given = (Object.keys(NUMBERS) as (keyof typeof NUMBERS)[]).filter(
      (name) => options[name] !== undefined,
    );
    const request = [
      ...checkedSeeds(seed ?? entropy()),
      ...checkedSeeds(step, "a step"),
      given.map((name): string => NUMBERS[name]),
      given.map((name) => perRow(name, options[name], rows)),
      history && Array.from(history, tokensOf),
      ((Array.isArray(bias) ? bias : [bias]) as (Bias | undefined)[]).map(pairsOf),
    ] as const;
    const [tokens, logprobs] = await shared.call(
      "cannot sample tokens",
      [packed],
      (instance, [own]) =>
        instance.sampleTokens(own as Packed, ...request).map((tensor) => unpack(tensor).data),
    );
    return { tokens: tokens as BigInt64Array, logprobs: logprobs as Float32Array };
  };
}
