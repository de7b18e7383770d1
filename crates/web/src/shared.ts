/** The instance that all sampling without a graph shares. */

import type { Bindings, Packed } from "./bindings.js";
import { asError, type Build, isFatal } from "./build.js";
import { copied } from "./tensor.js";

/** It starts at the first call, and anew after a panic. */
export class SharedInstance {
  readonly #build: Build;
  #instance: Bindings | undefined;
  #starting: Promise<Bindings> | undefined;

  constructor(build: Build) {
    this.#build = build;
  }

  /** Does `work` on the tensors as they are now. `failure` starts the message of an error. */
  async call<Result>(
    failure: string,
    tensors: Packed[],
    work: (instance: Bindings, tensors: Packed[]) => Result,
  ): Promise<Result> {
    const kept = this.#instance ? tensors : tensors.map(copied);
    while (!this.#instance) {
      await (this.#starting ??= this.#build
        .instantiate()
        .then((started) => (this.#instance = started))
        .finally(() => (this.#starting = undefined)));
    }
    try {
      return work(this.#instance, kept);
    } catch (thrown) {
      this.#instance = isFatal(thrown) ? undefined : this.#instance;
      throw asError(thrown, failure);
    }
  }
}
