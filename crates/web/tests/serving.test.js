import assert from "node:assert/strict";
import { test } from "node:test";

import { env, InferenceSession, sample, sampleTokens, Tensor } from "../dist/index.js";
import { VAE } from "./support.js";

const rows = (count) => ({ x: new Tensor(new Float32Array(6 * count), [count, 6]) });
const LOGITS = new Tensor(
  Float32Array.from({ length: 100 }, (_, index) => Math.sin(index)),
  [2, 50],
);

test("a row has the noise of its step in any batch", async () => {
  const session = await InferenceSession.create(VAE, { seed: 5 });
  await session.run(rows(1));
  const second = (await session.run(rows(1))).z.data;
  const { z } = await session.run(rows(2), { seed: [6, 5], step: [17, 1n] });
  assert.deepEqual(z.data.slice(4), second);
  await assert.rejects(session.run(rows(1), { step: 1 }), /a step needs a seed/);
  await assert.rejects(session.run(rows(1), { seed: 1, step: 2 ** 32 }), /below 2\^32/);
});

test("a token is that draw of the distribution", async () => {
  const { tokens } = await sampleTokens(LOGITS, {
    seed: 9,
    step: 4,
    temperature: [0.5, 2],
    topK: 20,
  });
  const parameters = { logits: LOGITS, temperature: [0.5, 2], top_k: 20 };
  assert.deepEqual(
    tokens,
    (await sample("token", parameters, { dims: [2, 1], seed: 9, draw: 4 })).data,
  );
});

test("a bias and penalties decide a greedy token, and bad ones name their row", async () => {
  const history = [BigInt64Array.of(33n), []];
  const options = {
    temperature: 0,
    history,
    presencePenalty: 9,
    bias: [undefined, new Map([[3, 5]])],
  };
  assert.deepEqual(await sampleTokens(LOGITS, options), {
    tokens: BigInt64Array.of(14n, 3n),
    logprobs: Float32Array.of(0, 0),
  });
  await assert.rejects(
    sampleTokens(LOGITS, { history: [[], [50]] }),
    /row 1 .* outside the vocabulary/,
  );
  await assert.rejects(sampleTokens(LOGITS, { bias: { a: 1 } }), /whole numbers/);
  await assert.rejects(sampleTokens(LOGITS, { topP: [0.5] }), /each of 2 rows/);
  await assert.rejects(sampleTokens(LOGITS, { top_p: 0.5 }), /unknown option/);
});

test("code for onnxruntime-web finds its tensors and its options", async () => {
  const arrays = [
    new Uint8Array(1),
    new Uint16Array(1),
    new BigInt64Array(1),
    new Uint8ClampedArray(1),
    [true],
  ];
  assert.deepEqual(
    arrays.map((data) => new Tensor(data).type),
    ["uint8", "uint16", "int64", "uint8", "bool"],
  );
  assert.throws(() => new Tensor([1, 2]), /type comes first/);
  const flat = LOGITS.reshape([100]);
  assert.deepEqual([flat.dims, flat.location], [[100], "cpu"]);
  assert.equal(await flat.getData(), LOGITS.data);
  assert.throws(() => flat.reshape([3]), /do not make/);
  env.wasm.numThreads = 1;
  await InferenceSession.create(VAE, { enableGraphCapture: false, profileFilePrefix: "p" });
});
