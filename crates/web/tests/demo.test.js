import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { archive, inChromium, nativeChecksum, PROJECT, VAE } from "./support.js";

/** Waits for the run that is going on, and holds its checksum against the command that it shows. */
async function checksumOfRun(page, path) {
  await page.locator("#progress").waitFor({ state: "hidden" });
  assert.equal(await page.textContent("#error"), "");
  const [, verb, shown, ...flags] = (await page.textContent("#command")).split(" ");
  const checksum = await page.textContent("#checksum");
  assert.equal(checksum, nativeChecksum(verb, path ?? shown, ...flags));
  return checksum;
}

async function drop(page, name, bytes) {
  const dataTransfer = await page.evaluateHandle(
    ([name, bytes]) => {
      const transfer = new DataTransfer();
      transfer.items.add(new File([new Uint8Array(bytes)], name));
      return transfer;
    },
    [name, [...bytes]],
  );
  await page.dispatchEvent("body", "drop", { dataTransfer });
}

test("the demo, in Chromium at a phone's width", (t) =>
  inChromium(join(PROJECT, "crates/web/demo"), async (page, url) => {
    await page.setViewportSize({ width: 340, height: 700 });
    await page.goto(url);

    await t.test("shows progress while it loads", () => page.locator("#progress").waitFor());

    await t.test("draws each example, with the native command's noise", async () => {
      const checksums = new Set([await checksumOfRun(page)]);
      const count = await page.locator("#model option").count();
      for (let index = 1; index < count; index++) {
        await page.selectOption("#model", { index });
        checksums.add(await checksumOfRun(page));
        const isDrawn = (canvas) =>
          canvas
            .getContext("2d")
            .getImageData(0, 0, canvas.width, canvas.height)
            .data.some(Boolean);
        assert.ok(await page.locator("canvas").first().evaluate(isDrawn));
        assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
      }
      assert.equal(checksums.size, count);
    });

    await t.test("works by keyboard", async () => {
      const before = await checksumOfRun(page);
      await page.focus("#model");
      for (
        let presses = 0;
        await page.evaluate(() => document.activeElement.id !== "seed");
        presses++
      ) {
        assert.ok(presses < 10);
        await page.keyboard.press("Tab");
      }
      await page.keyboard.type("18446744073709551615\n");
      assert.notEqual(await checksumOfRun(page), before);
    });

    await t.test("goes on to the next file after one that panics", async () => {
      await drop(page, "bad.nnef.tgz", archive("tests/panics/on_loading"));
      await page
        .getByRole("alert")
        .getByText(/bad\.nnef\.tgz: cannot load/)
        .waitFor();
      await drop(page, "mine.onnx", readFileSync(VAE));
      await checksumOfRun(page, VAE);
    });

    await t.test("shows a model's warnings", async () => {
      const path = join(PROJECT, "onnx-models/exports/bernoulli.dynamo.onnx");
      await drop(page, "warned.onnx", readFileSync(path));
      await checksumOfRun(page, path);
      assert.match(await page.textContent("#warnings"), /^Warning: .*Bernoulli/);
    });

    await t.test("stops a run that takes too long", async () => {
      await page.selectOption("#model", { index: 0 });
      await checksumOfRun(page);
      await page.getByLabel("steps").fill("1000000000");
      await page.getByLabel("points").fill("1");
      await page.getByRole("button", { name: "Run" }).click();
      await page.getByRole("button", { name: "Stop" }).click();
      await page.getByLabel("steps").fill("2");
      await page.keyboard.press("Enter");
      await checksumOfRun(page);
    });
  }));
