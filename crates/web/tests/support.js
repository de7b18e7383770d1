// The native command, which the package is held against, and Chromium.

import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

import { chromium } from "playwright-core";
import { createServer } from "vite";

export const PROJECT = fileURLToPath(new URL("../../../", import.meta.url));
export const VAE = join(PROJECT, "onnx-models/vae.onnx");
export const SCRATCH = mkdtempSync(join(tmpdir(), "tract-random-"));
process.on("exit", () => rmSync(SCRATCH, { recursive: true }));

export function command(...words) {
  const binary = process.env.TRACT_RANDOM ?? join(PROJECT, "target/debug/tract-random");
  return execFileSync(binary, words, { cwd: PROJECT, encoding: "utf8", stdio: "pipe" });
}

export function nativeChecksum(...words) {
  return command(...words).match(/noise checksum: (\w+)/)[1];
}

/** The bytes of the values that `tract-random sample` gives. */
export function nativeSample(...words) {
  const path = join(SCRATCH, "sample.npy");
  command("sample", ...words, "--output", path);
  const file = readFileSync(path);
  return file.subarray(10 + file.readUInt16LE(8));
}

/** An NNEF folder of the project as an archive. */
export function archive(folder) {
  return execFileSync("tar", ["-cz", "-C", join(PROJECT, folder), "graph.nnef"]);
}

export function launchChromium() {
  const executablePath =
    process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
  return chromium.launch({ executablePath });
}

/** Serves a folder as `vite` does, and opens a browser. `work` gets a page and the server's URL. */
export async function inChromium(root, work) {
  const server = await createServer({ root, logLevel: "error", server: { port: 0, watch: null } });
  await server.listen();
  const browser = await launchChromium();
  try {
    const page = await browser.newPage();
    page.setDefaultTimeout(120_000);
    return await work(page, server.resolvedUrls.local[0]);
  } finally {
    await browser.close();
    await server.close();
  }
}

/** `inChromium` on a blank page, from which `/dist/index.js` can be imported. */
export function onBlankPage(work) {
  return inChromium(join(PROJECT, "crates/web"), async (page, url) => {
    await page.goto(`${url}tests/blank.html`);
    return await work(page);
  });
}
