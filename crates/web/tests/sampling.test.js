import assert from "node:assert/strict";
import { test } from "node:test";

import { sample, Tensor } from "tract-random/nnef";

import { nativeSample } from "./support.js";

test("the values are the native command's", async () => {
  for (const [name, parameters, options, dtype] of [
    ["gamma", { alpha: 2.5, scale: 2 }, {}, "f32"],
    ["normal", {}, { type: "float16", generator: "xoshiro" }, "f16"],
    ["poisson", { rate: 30 }, {}, "i64"],
    ["bernoulli", { p: 0.3 }, { type: "bool" }, "bool"],
    ["integer", { low: 2n ** 63n + 1n, high: 2n ** 64n }, { type: "uint64" }, "u64"],
  ]) {
    const { data, dims } = await sample(name, parameters, {
      dims: [3, 5000],
      seed: 42n,
      ...options,
    });
    const words = Object.entries(parameters).map((pair) => pair.join("="));
    const flags = [
      "--shape",
      "3,5000",
      "--seed",
      "42",
      "--dtype",
      dtype,
      "--generator",
      options.generator ?? "philox",
    ];
    assert.deepEqual(
      [Buffer.from(data.buffer), dims],
      [nativeSample(name, ...words, ...flags), [3, 5000]],
    );
  }
});

test("parameters are lists and tensors too", async () => {
  const logits = new Tensor("float32", [0, 9, 1, 9, 0, 1], [2, 3]);
  const tokens = await sample(
    "token",
    { logits, temperature: [0, 0] },
    { dims: [2], type: "int32" },
  );
  assert.deepEqual(tokens.data, Int32Array.of(1, 0));
  const shuffled = await sample("shuffle", { x: new Tensor("int8", [1, 2, 3]) }, { dims: [3] });
  assert.deepEqual(shuffled.data.toSorted(), Int8Array.of(1, 2, 3));
});

test("a parameter may be nested lists, an array of floats, or undefined", async () => {
  const options = { dims: [3, 2], seed: 1 };
  const drawn = (mean, cov) => sample("multivariate_normal", { mean, cov }, options);
  assert.deepEqual(
    await drawn(Float64Array.of(1, 2), [
      [2, 1],
      [1, 3],
    ]),
    await drawn([1, 2], new Tensor("float64", [2, 1, 1, 3], [2, 2])),
  );
  await assert.rejects(drawn([1, 2], [[2, 1], [1]]), /"cov": its lists do not make a rectangle/);
  const greedy = { logits: Float32Array.of(0, 9, 1), temperature: 0, top_k: undefined };
  assert.deepEqual((await sample("token", greedy, { dims: [] })).data, BigInt64Array.of(1n));
});

test("a buffer may be used again as soon as the call is made, also the first", async () => {
  const { sample: unused } = await import("tract-random/nnef");
  for (let call = 0; call < 2; call++) {
    const mean = Float32Array.of(1, 2);
    const drawn = unused("normal", { mean, std: 0 }, { dims: [2] });
    mean.fill(99);
    assert.deepEqual((await drawn).data, Float32Array.of(1, 2));
  }
});

test("another draw, or no seed, gives other values", async () => {
  const options = [{ seed: 1 }, { seed: 1, draw: 1 }, {}, {}];
  const drawn = await Promise.all(
    options.map((more) => sample("normal", {}, { dims: [4], ...more })),
  );
  assert.equal(new Set(drawn.map(({ data }) => data.join())).size, 4);
});

test("what cannot be drawn is rejected with its cause", async () => {
  for (const [name, parameters, options, cause] of [
    ["gama", {}, { dims: [1] }, /unknown distribution "gama"/],
    ["gamma", { alpha: [1, -1] }, { dims: [2] }, /alpha\[1\] = -1/],
    ["gamma", { alpha: "1" }, { dims: [2] }, /parameter "alpha"/],
    ["normal", {}, { dims: [2], type: "int32" }, /cannot give i32/],
    ["normal", {}, { dims: [-1] }, /dims must list/],
    ["normal", {}, {}, /dims must list/],
    ["normal", {}, { dims: [2 ** 16, 2 ** 16, 2 ** 16] }, /limit|overflows/],
  ]) {
    await assert.rejects(sample(name, parameters, options), cause);
  }
});

test("a tensor holds its values exactly, or refuses them", () => {
  assert.deepEqual(new Tensor("int64", [1, 2n]).data, BigInt64Array.of(1n, 2n));
  assert.deepEqual(new Tensor("bool", [true], []).data, Uint8Array.of(1));
  assert.equal(new Tensor("float32", [], [0, 3]).size, 0);
  assert.throws(() => new Tensor("uint8", [256]), /uint8 cannot hold 256/);
  assert.throws(() => new Tensor("int32", [0.5]), /int32 cannot hold 0.5/);
  assert.throws(() => new Tensor("float32", [1e39]), /cannot hold/);
  assert.throws(() => new Tensor("float32", [[1], [2]]), /flat array/);
  assert.throws(() => new Tensor("float32", new Float64Array(2)), /must be a Float32Array/);
  assert.throws(() => new Tensor("float32", [1, 2], [3]), /2 values do not make/);
  assert.throws(() => new Tensor("string", ["a"]), /must be one of/);
});
