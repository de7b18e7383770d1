/** Sampling without a graph. */

import type { Packed } from "./bindings.js";
import { checkedU64, checkNames, entropy, type Seed } from "./options.js";
import type { SharedInstance } from "./shared.js";
import { checkedDims, pack, Tensor, type TensorLike, type TensorType, unpack } from "./tensor.js";

/** A list of numbers, or lists of equal lengths for further axes. */
type Nested = readonly number[] | readonly Nested[];

/** A parameter of a distribution. With `undefined` it has its default. */
export type Parameter =
  number | bigint | boolean | Nested | Float32Array | Float64Array | TensorLike | undefined;

type NamedParameters = Readonly<Record<string, Parameter>>;

/** It ends the descent into a list that holds itself. */
const MOST_AXES = 32;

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
export interface Sample {
  <Type extends TensorType>(
    distribution: string,
    parameters: NamedParameters,
    options: SampleOptions<Type> & { type: Type },
  ): Promise<Tensor<Type>>;
  (distribution: string, parameters: NamedParameters, options: SampleOptions): Promise<Tensor>;
}

function fromNested(lists: readonly unknown[]): Tensor {
  const dims = [lists.length];
  let items = lists;
  for (let first = items[0]; Array.isArray(first); first = items[0]) {
    const { length } = first;
    if (
      dims.length === MOST_AXES ||
      !items.every((row) => Array.isArray(row) && row.length === length)
    ) {
      throw new RangeError("its lists do not make a rectangle");
    }
    dims.push(length);
    items = items.flat();
  }
  return new Tensor("float64", items as number[], dims);
}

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
  }
  if (Array.isArray(value)) {
    return fromNested(value);
  }
  if (value instanceof Float32Array || value instanceof Float64Array) {
    return new Tensor(value instanceof Float32Array ? "float32" : "float64", value);
  }
  if (!(value as TensorLike | null)?.dims) {
    throw new TypeError("it must be a number, a list of numbers, an array of floats or a Tensor");
  }
  return value as TensorLike;
}

function packAll(parameters: NamedParameters): Packed[] {
  return Object.entries(parameters)
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => pack("parameter", name, () => asTensor(value)));
}

/** The function that samples on this instance. */
export function samplerOf(shared: SharedInstance): Sample {
  return async <Type extends TensorType>(
    distribution: string,
    parameters: NamedParameters,
    options: SampleOptions<Type>,
  ) => {
    checkNames(options, ["dims", "type", "seed", "draw", "generator"]);
    const { dims, type, seed = entropy(), draw = 0, generator = "philox" } = options;
    const request = [
      checkedDims(dims),
      type && String(type),
      checkedU64("a seed", seed),
      checkedU64("draw", draw),
      String(generator),
    ] as const;
    return (await shared.call(
      `cannot sample ${distribution}`,
      packAll(parameters),
      (instance, packed) => unpack(instance.sample(String(distribution), packed, ...request)),
    )) as Tensor<Type>;
  };
}
