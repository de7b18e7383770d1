import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";

import { InferenceSession, Tensor } from "tract-random";
import * as nnef from "tract-random/nnef";

import { archive, command, nativeChecksum, PROJECT, SCRATCH, VAE } from "./support.js";

const vae = await InferenceSession.create(VAE);
const rows = (count) => ({ x: new Tensor("float32", new Float32Array(6 * count), [count, 6]) });
const z = async (session, count, options) => [...(await session.run(rows(count), options)).z.data];

test("it describes a model as ONNX Runtime does", () => {
  assert.deepEqual([vae.inputNames, vae.outputNames], [["x"], ["z", "mu", "std"]]);
  const x = { name: "x", isTensor: true, type: "float32", shape: ["batch", 6] };
  assert.deepEqual(vae.inputMetadata, [x]);
});

test("a model comes from a path, a URL or bytes, and both entry points agree", async () => {
  const [bytes, converted] = [readFileSync(VAE), join(SCRATCH, "vae.nnef.tgz")];
  command("convert", VAE, converted);
  const inLargerBuffer = new Uint8Array([0, ...bytes]).subarray(1);
  const sources = [
    pathToFileURL(VAE),
    inLargerBuffer,
    new Uint8Array(bytes).buffer,
    new Blob([bytes]),
    converted,
  ];
  const sessions = await Promise.all(sources.map((source) => InferenceSession.create(source)));
  for (const session of [...sessions, await nnef.InferenceSession.create(converted)]) {
    assert.deepEqual(await z(session, 1, { seed: 42n }), await z(vae, 1, { seed: 42 }));
  }
  await assert.rejects(nnef.InferenceSession.create(VAE), /NNEF alone/);
});

test("the noise is the native command's, with a seed, row seeds or none of it", async () => {
  const model = ["run", VAE, "--set", "batch=2", "--allow-random-input", "--checksum"];
  for (const [options, flags] of [
    [{ seed: 2n ** 64n - 1n }, ["--seed", "18446744073709551615"]],
    [{ seed: [5, 6n] }, ["--row-seeds", "5,6"]],
    [{ seed: BigUint64Array.of(6n, 5n) }, ["--row-seeds", "6,5"]],
    [{ noise: false }, ["--no-noise"]],
  ]) {
    const { checksum } = await vae.runAndCapture(rows(2), options);
    assert.equal(checksum, nativeChecksum(...model, ...flags));
  }
  const mean = await vae.run(rows(1), ["z", "mu"], { noise: false });
  assert.deepEqual(Object.keys(mean), ["z", "mu"]);
  assert.deepEqual(mean.z, mean.mu);
});

test("a session's streams go on, from its seed or from entropy", async () => {
  const [seeded, ...unseeded] = await Promise.all(
    [{ seed: 7 }, {}, {}].map((options) => InferenceSession.create(VAE, options)),
  );
  await z(seeded, 1, { seed: 1 });
  assert.deepEqual(await z(seeded, 1), await z(vae, 1, { seed: 7 }));
  assert.notDeepEqual(await z(seeded, 1), await z(vae, 1, { seed: 7 }));
  assert.notDeepEqual(await z(unseeded[0], 1), await z(unseeded[1], 1));
});

test("options reach the model", async () => {
  const options = {
    generator: "xoshiro",
    freeDimensionOverrides: { batch: 1 },
    executionProviders: ["wasm"],
    preferredOutputLocation: "cpu",
  };
  const session = await InferenceSession.create(VAE, options);
  assert.deepEqual(session.inputMetadata[0].shape, [1, 6]);
  assert.notDeepEqual(await z(session, 1, { seed: 1 }), await z(vae, 1, { seed: 1 }));
  await session.release();
  await assert.rejects(z(session, 1), /released/);
});

test("a bad model is rejected with its cause", async () => {
  for (const [source, cause, options] of [
    [join(PROJECT, "absent.onnx"), /absent\.onnx.*no such file/],
    [readFileSync(VAE).subarray(0, 300), /cannot read the bytes as an ONNX model/],
    [new Uint8Array(), /cannot read/],
    [join(PROJECT, "LICENSE-MIT"), /cannot read .*LICENSE-MIT/],
    [archive("tests/panics/on_loading"), /cannot load the model: an internal check failed: index/],
    [undefined, /a model is a URL/],
    [VAE, /unknown option "sead"/, { sead: 1 }],
    [VAE, /unknown symbol "N"/, { freeDimensionOverrides: { N: 1 } }],
    [VAE, /unknown generator/, { generator: "mt" }],
  ]) {
    await assert.rejects(InferenceSession.create(source, options), cause);
  }
  assert.equal((await z(await InferenceSession.create(VAE), 1)).length, 4);
});

test("a bad request is rejected with its cause", async () => {
  const transferred = rows(1);
  structuredClone(transferred, { transfer: [transferred.x.data.buffer] });
  for (const [request, cause] of [
    [[{}], /"x".*missing/],
    [[{ ...rows(1), y: rows(1).x }], /no input "y"/],
    [[{ x: new Tensor("float32", [1, 2]) }], /"x".*shape \[2\]/],
    [[{ x: new Float32Array(6) }], /"x": it must be a Tensor/],
    [[transferred], /"x": 0 values/],
    [[new Map()], /feeds must be an object/],
    [[rows(1), ["y"]], /no output "y"/],
    [[rows(1), [5n]], /no output "5"/],
    [[rows(1), { z: null }], /fetches must be an array/],
    [[rows(1), { sead: 1 }], /unknown option "sead"/],
    [[rows(1), 42n], /options must be an object/],
    [[rows(1), { noise: 0 }], /true or false/],
    [[rows(2), { seed: [1] }], /1 row seeds/],
    ...[-1, 0.5, 2 ** 53, 2n ** 64n, "42", null, [1, NaN]].map((seed) => [
      [rows(1), { seed }],
      /a seed must be/,
    ]),
  ]) {
    await assert.rejects(vae.run(...request), cause);
  }
  assert.equal((await z(vae, 1)).length, 4);
});

test("after a panic a session goes on where it stood", async () => {
  const [hit, spared] = await Promise.all(
    [0, 1].map(() => InferenceSession.create(archive("tests/panics/on_running"), { seed: 3 })),
  );
  const at = (index) => ({ index: new Tensor("int64", [index]) });
  assert.deepEqual(await hit.run(at(0)), await spared.run(at(0)));
  for (let round = 0; round < 2; round++) {
    const reused = at(1);
    const [first, second, good] = [hit.run(at(7)), hit.run(at(8)), hit.run(reused)];
    reused.index.data.fill(7n);
    const named = /the node "y".*an internal check failed/;
    await Promise.all([assert.rejects(first, named), assert.rejects(second, named)]);
    assert.deepEqual(await good, await spared.run(at(1)));
  }
});

test("convolutions and products give the native command's results", async () => {
  for (const name of ["diffusion_step", "policy_step"]) {
    const path = join(PROJECT, `bench/models/${name}.onnx`);
    const open = (await InferenceSession.create(path)).inputMetadata.flatMap(({ shape }) => shape);
    const dims = Object.fromEntries(
      open.filter((dim) => typeof dim === "string").map((dim) => [dim, 4]),
    );
    const session = await InferenceSession.create(path, { freeDimensionOverrides: dims });
    const { data } = (await session.run({}, { seed: 1, allowRandomInput: true }))[
      session.outputNames[0]
    ];
    const flags = Object.keys(dims).flatMap((dim) => ["--set", `${dim}=4`]);
    const printed = command("run", path, "--seed", "1", "--allow-random-input", ...flags);
    const native = printed.match(/mean (\S+), std \S+, min (\S+), max (\S+)/).slice(1);
    const ours = [
      data.reduce((sum, x) => sum + x) / data.length,
      Math.min(...data),
      Math.max(...data),
    ];
    ours.forEach((value, index) =>
      assert.ok(
        Math.abs(value - native[index]) < 1e-4 * (1 + Math.abs(value)),
        `${name}: ${ours} and ${native}`,
      ),
    );
  }
});

test("no remedy for a fault of tract's needs a panic to be caught", async () => {
  const folder = join(PROJECT, "onnx-models/faults");
  const names = readdirSync(folder).filter((name) => name.endsWith(".onnx"));
  assert.ok(names.includes("scan_that_reads_a_row_twice.onnx"));
  for (const name of names) {
    await assert.doesNotReject(InferenceSession.create(join(folder, name)), name);
  }
});

test("quantised kernels are right in wasm, with their weights as external data", async () => {
  const model = join(PROJECT, "onnx-models/shipped/quantised.onnx");
  await assert.rejects(InferenceSession.create(model), /"quantised.data" is not given/);
  const data = readFileSync(model.replace(/onnx$/, "data"));
  const session = await InferenceSession.create(model, {
    externalData: [{ path: "quantised.data", data }],
  });
  const { errors } = await session.run({ x: new Tensor("float32", [0], [1]) });
  assert.deepEqual(
    Array.from(errors.data, (error) => error < 1e-3),
    [true, true, true, true],
  );
});
