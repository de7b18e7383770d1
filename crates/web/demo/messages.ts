/** What the page and its worker tell each other. */

import type { ValueMetadata } from "tract-random";

import type { Sketch } from "./sketch.js";

/** An example's URL, or a file of the user's. */
export type Model = string | File;

/** A run's settings, as the command has them too. */
export interface Settings {
  /** One, or one for each row if the model takes that. */
  seed: bigint | bigint[];
  /** Whether the model takes that as an input. */
  hasSeedInput: boolean;
  noise: boolean;
  /** The length of each open axis, by its symbol. */
  symbols: Record<string, number>;
  /** The text of each input of one element that is not made up. */
  scalars: Record<string, string>;
}

export type Job = { kind: "open"; model: Model } | { kind: "run"; settings: Settings };

export type Reply =
  | { kind: "progress"; text: string; share?: number }
  | { kind: "opened"; inputs: readonly ValueMetadata[]; warnings: readonly string[] }
  | { kind: "ran"; outputs: Sketch[]; checksum: string; milliseconds: number }
  | { kind: "failed"; text: string };
