/** One of the package's two wasm modules, and its instances. */

import type { Bindings } from "./bindings.js";
import { read } from "./read.js";

/** A module that is fetched and compiled once, when it is first needed. */
export class Build {
  readonly #bind: () => Bindings;
  readonly #url: URL;
  #module: Promise<WebAssembly.Module> | undefined;

  constructor(bind: () => Bindings, url: URL) {
    this.#bind = bind;
    this.#url = url;
  }

  /** An instance with memory of its own, so that its failure harms no other. */
  async instantiate(): Promise<Bindings> {
    this.#module ??= read(this.#url).then((bytes) => WebAssembly.compile(bytes));
    const module = await this.#module.catch((error: unknown) => {
      this.#module = undefined;
      throw error;
    });
    const bindings = this.#bind();
    await bindings({ module_or_path: module }).catch((cause: Error) => {
      const advice = cause instanceof RangeError ? ". Release the sessions that are done" : "";
      throw new Error(`cannot start wasm: ${cause.message}${advice}`, { cause });
    });
    return bindings;
  }
}

/** Whether what a call into wasm threw is a panic or a trap, which leaves its instance unusable. */
export function isFatal(thrown: unknown): boolean {
  return typeof thrown !== "string";
}

/** What a call into wasm threw, as an error that starts with `action` if the cause is no refusal. */
export function asError(thrown: unknown, action: string): Error {
  if (!isFatal(thrown)) {
    return new Error(String(thrown));
  }
  // Rust ends in this way, without a message, when it cannot allocate.
  const isAbort = thrown instanceof WebAssembly.RuntimeError && /unreachable/i.test(thrown.message);
  const cause = isAbort ? "out of memory" : thrown instanceof Error ? thrown.message : thrown;
  return new Error(`${action}: ${String(cause)}`, { cause: thrown });
}
