/** Sampling without a graph. */

import type { Bindings } from "./bindings.js";
import { asError, type Build, isFatal } from "./build.js";
import { checkedU64, checkNames, type Seed } from "./options.js";
import { checkedDims, pack, Tensor, type TensorLike, type TensorType, unpack } from "./tensor.js";

/** A parameter of a distribution: a number, a list of numbers, or a tensor. */
export type Parameter = number | bigint | boolean | readonly number[] | TensorLike;

/** What to draw. */
export interface SampleOptions<Type extends TensorType = TensorType> {
  /** The shape, to which the parameters are broadcast. */
  dims: readonly number[];
  /** The default is `float32`, and `int64` for counts and indices. */
  type?: Type;
  /** The stream's key. The default is one from Web Crypto. */
  seed?: Seed;
  /** Which of the stream's independent tensors this is, from 0. */
  draw?: Seed;
  /** The source of random words. The default is `philox`, and `xoshiro` is faster. */
  generator?: "philox" | "xoshiro";
}

/** Draws a tensor from a distribution: the values that `tract-random sample` gives. */
export type Sample = <Type extends TensorType = TensorType>(
  distribution: string,
  parameters: Readonly<Record<string, Parameter>>,
  options: SampleOptions<Type>,
) => Promise<Tensor<Type>>;

function asTensor(value: Parameter): TensorLike {
  switch (typeof value) {
    case "bigint":
      // 2^64, which may bound a range of integers, is exact as a float.
      return new Tensor(
        value === 2n ** 64n ? "float64" : value < 0 ? "int64" : "uint64",
        [value],
        [],
      );
    case "number":
    case "boolean":
      return new Tensor("float64", [value], []);
    default:
      return Array.isArray(value) ? new Tensor("float64", value) : (value as TensorLike);
  }
}

/** The function that samples in this build. All its calls share an instance. */
export function samplerOf(build: Build): Sample {
  let instance: Bindings | undefined;
  let starting: Promise<Bindings> | undefined;

  return async <Type extends TensorType>(
    distribution: string,
    parameters: Readonly<Record<string, Parameter>>,
    options: SampleOptions<Type>,
  ) => {
    checkNames(options, ["dims", "type", "seed", "draw", "generator"]);
    const entropy = (): bigint => crypto.getRandomValues(new BigUint64Array(1))[0] as bigint;
    const { dims, type, seed = entropy(), draw = 0, generator = "philox" } = options;
    const request = [
      checkedDims(dims),
      type && String(type),
      checkedU64("a seed", seed),
      checkedU64("draw", draw),
      String(generator),
    ] as const;
    while (!instance) {
      await (starting ??= build
        .instantiate()
        .then((started) => (instance = started))
        .finally(() => (starting = undefined)));
    }
    const packed = Object.entries(parameters).map(([name, value]) =>
      pack("parameter", name, asTensor(value)),
    );
    try {
      return unpack(instance.sample(String(distribution), packed, ...request)) as Tensor<Type>;
    } catch (thrown) {
      instance = isFatal(thrown) ? undefined : instance;
      throw asError(thrown, `cannot sample ${distribution}`);
    }
  };
}
