// Opens a built Vite project in development and as it is bundled, for scripts/check-install. Its page
// must log the numbers that Node has printed: node newcomer.js FOLDER PRINTED

import assert from "node:assert/strict";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";

import { launchChromium } from "./support.js";

const [root, printed] = process.argv.slice(2);
const expected = JSON.parse(printed.slice(printed.indexOf("[")));
const vite = await import(pathToFileURL(resolve(root, "node_modules/vite/dist/node/index.js")));
const settings = { root, logLevel: "error", server: { port: 0 }, preview: { port: 0 } };
const browser = await launchChromium();
for (const server of [
  await (await vite.createServer(settings)).listen(),
  await vite.preview(settings),
]) {
  const page = await browser.newPage();
  page.on("pageerror", assert.fail);
  const logged = page.waitForEvent("console", {
    predicate: (message) => message.type() === "log",
    timeout: 120_000,
  });
  await page.goto(server.resolvedUrls.local[0]);
  assert.deepEqual(await (await logged).args()[0].evaluate((data) => [...data]), expected);
  await page.close();
  await server.close();
}
await browser.close();
