import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { archive, command, inChromium, nativeChecksum, PROJECT, SCRATCH, VAE } from "./support.js";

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
        for (const text of await page
          .locator("#about, #pictures, #fields small:not(.problem)")
          .allTextContents()) {
          assert.ok(text.length > 20);
        }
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

    await t.test("shows them also if there is no run", async () => {
      await page.fill("#seed", "-1");
      await drop(
        page,
        "again.onnx",
        readFileSync(join(PROJECT, "onnx-models/exports/bernoulli.dynamo.onnx")),
      );
      await page.getByText("Mend the marked field").waitFor();
      assert.ok(await page.getByText(/Warning: .*Bernoulli/).isVisible());
      await page.fill("#seed", "7");
    });

    await t.test("refuses a bad number at its field", async () => {
      const cases = [
        [0, "steps", "-3"],
        [0, "points", "1.5"],
        [1, "batch", "900000000"],
        [1, "Seed", "18446744073709551616"],
      ];
      for (const [index, name, text] of cases) {
        await page.selectOption("#model", { index });
        await checksumOfRun(page);
        const field = page.locator("label", { hasText: new RegExp(`^\\s*${name}`) });
        const before = await field.locator("input").inputValue();
        await field.locator("input").fill(text);
        await page.keyboard.press("Enter");
        await field.getByText(/Give a whole number from/).waitFor();
        assert.ok(await page.locator("#result").isHidden());
        assert.equal(await page.textContent("#error"), "");
        await field.locator("input").fill(before);
      }
      await drop(page, "mine.onnx", readFileSync(VAE));
      await checksumOfRun(page, VAE);
      await page.fill("[name=batch]", "30000000");
      await page.keyboard.press("Enter");
      await page
        .locator("#fields")
        .getByText(/Too large: x would have 180,000,000/)
        .waitFor();
    });

    await t.test(
      "runs a model with a seed per row, explains the checksum and copies the command",
      async () => {
        const path = join(SCRATCH, "rows.nnef.tar");
        command("convert", VAE, path, "--seed-input=per-row");
        await drop(page, "rows.nnef.tar", readFileSync(path));
        await checksumOfRun(page, path);
        await page.fill("[name=batch]", "3");
        await page.keyboard.press("Enter");
        await checksumOfRun(page, path);
        assert.ok(await page.getByText(/checksum is a fingerprint/).isVisible());
        await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
        await page.getByRole("button", { name: "Copy" }).click();
        await page.getByText("Copied.").waitFor();
        assert.match(
          await page.evaluate(() => navigator.clipboard.readText()),
          /--row-seeds 7,8,9 /,
        );
      },
    );

    await t.test("hands the page no more of a large output than a picture holds", async () => {
      await page.selectOption("#model", { index: 0 });
      await checksumOfRun(page);
      await page.evaluate(() => {
        const { fillRect } = CanvasRenderingContext2D.prototype;
        CanvasRenderingContext2D.prototype.fillRect = function (...sides) {
          globalThis.drawn = (globalThis.drawn ?? 0) + 1;
          fillRect.apply(this, sides);
        };
      });
      await page.fill("[name=steps]", "1");
      await page.fill("[name=points]", "20000");
      await page.keyboard.press("Enter");
      await checksumOfRun(page);
      assert.equal(await page.evaluate(() => globalThis.drawn), 5000);
    });

    await t.test("stops a run that takes too long", async () => {
      await page.selectOption("#model", { index: 0 });
      await checksumOfRun(page);
      await page.fill("[name=steps]", "1000000000");
      await page.fill("[name=points]", "1");
      await page.getByRole("button", { name: "Run" }).click();
      await page.getByRole("button", { name: "Stop" }).click();
      await page.fill("[name=steps]", "2");
      await page.keyboard.press("Enter");
      await checksumOfRun(page);
    });
  }));
