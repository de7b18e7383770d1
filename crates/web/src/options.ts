/** Checks what TypeScript cannot, and what a caller in JavaScript gets no help with. */

import type { Seeds } from "./bindings.js";

/** A whole number from 0 to 2^64 - 1. Above 2^53 it must be a `bigint`. */
export type Seed = bigint | number;

/** A seed for each row of the batch, which then gets the noise that it would get alone. */
export type RowSeeds = readonly Seed[] | BigUint64Array;

/** A whole number below 2^32, or beside a seed for each row, one for each. */
export type Step = Seed | RowSeeds;

export function checkedU64(what: string, value: Seed): bigint {
  const isExact = typeof value === "bigint" || Number.isSafeInteger(value);
  if (!isExact || value < 0 || value >= 2n ** 64n) {
    const given = typeof value === "string" ? `the string "${String(value)}"` : String(value);
    throw new RangeError(
      `${what} must be a whole number from 0 to 2^64 - 1, and above 2^53 a bigint, not ${given}`,
    );
  }
  return BigInt(value);
}

/** Takes a step too. */
export function checkedSeeds(seed: Seed | RowSeeds | undefined, what = "a seed"): Seeds {
  if (Array.isArray(seed) || ArrayBuffer.isView(seed)) {
    const rows = Array.from(seed as readonly Seed[], (row) => checkedU64(what, row));
    return [undefined, BigUint64Array.from(rows)];
  }
  return [seed === undefined ? seed : checkedU64(what, seed as Seed), undefined];
}

/** Refuses an option that would be ignored: a misspelt `seed` must not pass for none. */
export function checkNames(options: object, known: string[], ignored: string[] = []): void {
  if (typeof options !== "object" || options === null) {
    throw new TypeError(`the options must be an object, such as { ${known[0]}: ... }`);
  }
  const unknown = Object.keys(options).find(
    (name) => !known.includes(name) && !ignored.includes(name),
  );
  if (unknown !== undefined) {
    throw new TypeError(`unknown option "${unknown}": there are ${known.join(", ")}`);
  }
}

/** A seed from Web Crypto. */
export function entropy(): bigint {
  return crypto.getRandomValues(new BigUint64Array(1))[0] as bigint;
}
