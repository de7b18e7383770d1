/** Tensors, as in ONNX Runtime's JavaScript API. */

import type { Packed, Unpacked } from "./bindings.js";

/** The array that holds each type's elements. A `float16` is held by its bits. */
export interface TensorData {
  float32: Float32Array;
  float64: Float64Array;
  float16: Uint16Array;
  int8: Int8Array;
  int16: Int16Array;
  int32: Int32Array;
  int64: BigInt64Array;
  uint8: Uint8Array;
  uint16: Uint16Array;
  uint32: Uint32Array;
  uint64: BigUint64Array;
  bool: Uint8Array;
}

/** The name of an element type. */
export type TensorType = keyof TensorData;

/** Anything with a tensor's three parts, such as ONNX Runtime's tensor or ours from a worker. */
export interface TensorLike {
  readonly type: string;
  readonly data: ArrayLike<unknown>;
  readonly dims: readonly number[];
}

const ARRAYS = {
  float32: Float32Array,
  float64: Float64Array,
  float16: Uint16Array,
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  uint64: BigUint64Array,
  bool: Uint8Array,
} as const;

/** An array of elements in row-major order, with its type and its shape. */
export class Tensor<Type extends TensorType = TensorType> {
  /** The type of its elements. */
  readonly type: Type;
  /** The elements. */
  readonly data: TensorData[Type];
  /** The length of each axis. */
  readonly dims: readonly number[];
  /** The number of elements. */
  readonly size: number;
  /** Where the elements are, for code from ONNX Runtime. */
  get location(): "cpu" {
    return "cpu";
  }

  /**
   * @param data The type's own array, which is not copied, or a plain array of values that the
   *   type can hold. A `float16` also takes a `Float16Array`, and no plain array.
   * @param dims By default it has one axis. `[]` makes a scalar.
   */
  constructor(
    type: Type,
    data: TensorData[Type] | readonly (number | bigint | boolean)[],
    dims?: readonly number[],
  );
  /** The type is that of the typed array, or `bool` for a plain array of booleans. */
  constructor(
    data: TensorData[Type] | Uint8ClampedArray | readonly boolean[],
    dims?: readonly number[],
  );
  constructor(...given: unknown[]) {
    const named = typeof given[0] === "string" ? given : [typeOf(given[0]), ...given];
    const [type, data, dims = [data?.length]] = named as [Type, ArrayLike<unknown>, number[]?];
    this.type = type;
    this.data = elements(type, data) as TensorData[Type];
    this.dims = checkedDims(dims);
    this.size = this.dims.reduce((size, length) => size * length, 1);
    if (this.size !== this.data.length) {
      throw new RangeError(`${this.data.length} values do not make the dims [${dims.join(", ")}]`);
    }
  }

  /** The elements, for code from ONNX Runtime. */
  getData(): Promise<TensorData[Type]> {
    return Promise.resolve(this.data);
  }

  /** A tensor that shares the elements, in another shape. */
  reshape(dims: readonly number[]): Tensor<Type> {
    return new Tensor(this.type, this.data, dims);
  }

  /** Does nothing, for code from ONNX Runtime: the garbage collector frees a tensor. */
  dispose(): void {}
}

/** A copy of a shape, whose lengths must be whole numbers that wasm can address. */
export function checkedDims(dims: readonly number[]): number[] {
  const copy = Array.isArray(dims) ? [...(dims as number[])] : [NaN];
  if (!copy.every((length) => typeof length === "number" && length === length >>> 0)) {
    throw new RangeError(`dims must list whole numbers from 0 to 2^32 - 1, not [${String(dims)}]`);
  }
  return copy;
}

/** Unlike `instanceof`, the tag also knows an array from another frame. */
function tagOf(data: unknown): string {
  return Object.prototype.toString.call(data).slice("[object ".length, -1);
}

function typeOf(data: unknown): string {
  if (Array.isArray(data) && data.length > 0 && data.every((flag) => typeof flag === "boolean")) {
    return "bool";
  }
  const tag = tagOf(data);
  const shared = {
    Uint8Array: "uint8",
    Uint8ClampedArray: "uint8",
    Uint16Array: "uint16",
    Float16Array: "float16",
  }[tag];
  const type = shared ?? Object.entries(ARRAYS).find(([, { name }]) => name === tag)?.[0];
  if (type === undefined) {
    throw new TypeError(
      "a tensor's type comes first, unless its data is a typed array or booleans",
    );
  }
  return type;
}

function elements(type: TensorType, data: ArrayLike<unknown>): TensorData[TensorType] {
  if (!Object.hasOwn(ARRAYS, type)) {
    const known = Object.keys(ARRAYS).join(", ");
    const given = type.slice(0, 40);
    throw new TypeError(`a tensor's type comes first, and must be one of ${known}, not ${given}`);
  }
  const Holder = ARRAYS[type];
  if (data instanceof Holder) {
    return data;
  }
  const given = tagOf(data);
  if (given === Holder.name) {
    return data as TensorData[TensorType];
  }
  if (given === { float16: "Float16Array", uint8: "Uint8ClampedArray" }[type as string]) {
    return view(type, data as Uint8Array);
  }
  if (!Array.isArray(data) || type === "float16") {
    throw new TypeError(`a ${type} tensor's data must be a ${Holder.name}, not ${given}`);
  }
  const held = new Holder(data.length);
  for (const [index, value] of (data as unknown[]).entries()) {
    held[index] = converted(type, value);
    const survives = type.startsWith("float")
      ? Number.isFinite(Number(value)) === Number.isFinite(held[index])
      : held[index] == value && (type !== "bool" || Number(value) <= 1);
    if (!survives) {
      throw new RangeError(`${type} cannot hold ${String(value)} (element ${index})`);
    }
  }
  return held;
}

function converted(type: TensorType, value: unknown): number | bigint {
  if (typeof value !== "number" && typeof value !== "bigint" && typeof value !== "boolean") {
    throw new TypeError(
      `a tensor's data must be a flat array of numbers, and holds ${typeof value}`,
    );
  }
  return type.endsWith("int64") ? BigInt(value) : Number(value);
}

/** The same memory, as the elements of `type`. */
function view(
  type: TensorType,
  { buffer, byteOffset, byteLength }: ArrayBufferView,
): TensorData[TensorType] {
  const Holder = ARRAYS[type];
  return new Holder(buffer as ArrayBuffer, byteOffset, byteLength / Holder.BYTES_PER_ELEMENT);
}

/** The tensor that `get` gives, as wasm takes it. `what` and `name` tell of it in an error. */
export function pack(what: string, name: string, get: () => TensorLike): Packed {
  try {
    const given = get();
    if (!given?.dims) {
      throw new TypeError("it must be a Tensor");
    }
    // A tensor's buffer may have been transferred since it was made, so it is checked anew.
    const { type, data, dims } = new Tensor(given.type as TensorType, given.data as [], given.dims);
    const bytes = new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
    return { name, type, dims, bytes };
  } catch (cause) {
    throw new TypeError(`the ${what} ${JSON.stringify(name)}: ${(cause as Error).message}`, {
      cause,
    });
  }
}

/** A copy for a call that has to wait, during which the caller may use the buffer again. */
export function copied(packed: Packed): Packed {
  return { ...packed, bytes: packed.bytes.slice() };
}

/** A tensor as wasm gives it. */
export function unpack([name, dims, bytes]: Unpacked): Tensor {
  const type = name as TensorType;
  return new Tensor(type, view(type, bytes), dims);
}
