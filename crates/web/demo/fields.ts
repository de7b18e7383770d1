/** The fields that a model's inputs ask for: the length of each open axis, and each single number. */

import type { ValueMetadata } from "tract-random";

import type { FieldNotes } from "./examples.js";
import type { Settings } from "./messages.js";

/** The most elements of an input that the page makes up. */
const MOST_ELEMENTS = 2 ** 25;
const WHOLE = /^-?\d+$/;
const NUMBER = /^-?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;

/** Says what is wrong with a field's text, or nothing. */
type Check = (text: string) => string;

function wholeWithin(least: number | bigint, most: number | bigint): Check {
  return (text) =>
    WHOLE.test(text) && BigInt(text) >= least && BigInt(text) <= most
      ? ""
      : `Give a whole number from ${least.toLocaleString("en")} to ${most.toLocaleString("en")}.`;
}

function checkOfType(type: string): Check {
  if (type.startsWith("float")) {
    const most = { float16: 65504, float32: 3.4e38 }[type] ?? Number.MAX_VALUE;
    return (text) =>
      NUMBER.test(text) && Math.abs(Number(text)) <= most
        ? ""
        : `Give a number that a ${type} can hold.`;
  }
  const count = 2n ** BigInt(/\d+/.exec(type)?.[0] ?? 1);
  return type.startsWith("int")
    ? wholeWithin(-count / 2n, count / 2n - 1n)
    : wholeWithin(0, count - 1n);
}

/** Shows a problem below its field, or takes it away. It tells whether there is none. */
function mark(input: HTMLInputElement, problem: string): boolean {
  input.ariaInvalid = String(problem !== "");
  (input.parentElement?.querySelector(".problem") as HTMLElement).textContent = problem;
  return problem === "";
}

/** The symbol of each axis, or its length. The runtime has such a name for an axis that the file leaves open. */
function axesOf({ shape }: ValueMetadata, slot: number): (number | string)[] {
  return shape.map((dim, axis) => (dim === "" ? `input${slot}_axis${axis}` : dim));
}

interface Field {
  kind: "symbols" | "scalars";
  input: HTMLInputElement;
  check: Check;
}

/** The fields of one model. */
export class Fields {
  readonly #inputs: readonly ValueMetadata[];
  readonly #fields: Field[] = [];

  /** Puts them into `holder`. */
  constructor(
    holder: HTMLElement,
    inputs: readonly ValueMetadata[],
    notes: Record<string, FieldNotes>,
  ) {
    this.#inputs = inputs;
    holder.replaceChildren();
    const add = (kind: Field["kind"], name: string, meaning: string, check: Check): void => {
      const known = Object.hasOwn(notes, name) ? notes[name] : undefined;
      const make = <Tag extends keyof HTMLElementTagNameMap>(
        tag: Tag,
        parts: object,
      ): HTMLElementTagNameMap[Tag] => Object.assign(document.createElement(tag), parts);
      const value = known?.value ?? (kind === "symbols" ? "1" : "");
      const input = make("input", {
        name,
        value,
        autocomplete: "off",
        placeholder: kind === "scalars" && !known ? "made up" : "",
      });
      const label = make("label", {});
      label.append(
        name,
        input,
        make("small", { textContent: known?.meaning ?? meaning }),
        make("small", { className: "problem", ariaLive: "polite" }),
      );
      holder.append(label);
      this.#fields.push({ kind, input, check: known ? wholeWithin(...known.range) : check });
    };
    const symbols = new Set(inputs.flatMap(axesOf).filter((dim) => typeof dim === "string"));
    symbols.forEach((name) =>
      add("symbols", name, "The length of an axis", wholeWithin(0, MOST_ELEMENTS)),
    );
    for (const { name, type } of inputs.filter(
      ({ shape, isSeed }) => !isSeed && shape.every((dim) => dim === 1),
    )) {
      add(
        "scalars",
        name,
        `An input of the type ${type}`,
        (text) => text && checkOfType(type)(text),
      );
    }
  }

  /** The settings, with the seed from its own field. If a field is bad, that says why, and there are none. */
  read(seed: HTMLInputElement): Omit<Settings, "noise"> | undefined {
    const all = [...this.#fields, { input: seed, check: wholeWithin(0, 2n ** 64n - 1n) }];
    const [bad] = all.filter(({ input, check }) => !mark(input, check(input.value.trim())));
    if (bad) {
      bad.input.focus();
      return undefined;
    }
    const texts = (kind: string): [string, string][] =>
      this.#fields
        .filter((field) => field.kind === kind && field.input.value.trim())
        .map(({ input }) => [input.name, input.value.trim()]);
    const lengths = new Map(texts("symbols").map(([name, text]) => [name, Number(text)]));
    const length = (dim: number | string): number =>
      typeof dim === "number" ? dim : (lengths.get(dim) ?? 1);
    const first = BigInt(seed.value.trim());
    let seeds: bigint | bigint[] = first;
    for (const [slot, input] of this.#inputs.entries()) {
      const axes = axesOf(input, slot);
      const size = axes.map(length).reduce((a, b) => a * b, 1);
      const most = input.isSeed ? 4096 : MOST_ELEMENTS;
      const [longest] = axes
        .filter((dim) => typeof dim === "string")
        .sort((a, b) => length(b) - length(a));
      const field = this.#fields.find(
        (own) => own.kind === "symbols" && own.input.name === longest,
      );
      if (field && size > most) {
        mark(
          field.input,
          `Too large: ${input.name} would have ${size.toLocaleString("en")} values, and this page makes up ${most.toLocaleString("en")} at most.`,
        );
        field.input.focus();
        return undefined;
      } else if (input.isSeed && axes.length > 0) {
        seeds = Array.from({ length: size }, (_, row) => BigInt.asUintN(64, first + BigInt(row)));
      }
    }
    return {
      seed: seeds,
      hasSeedInput: this.#inputs.some(({ isSeed }) => isSeed),
      symbols: Object.fromEntries(lengths),
      scalars: Object.fromEntries(texts("scalars")),
    };
  }
}

/** The words of the command line that makes the same run. */
export function commandFor(
  path: string,
  { seed, hasSeedInput, noise, symbols, scalars }: Settings,
): string[] {
  const flags = (flag: string, values: Record<string, string | number>): string[] =>
    Object.entries(values).flatMap(([name, value]) => [flag, `${name}=${value}`]);
  const words = [
    "tract-random",
    "run",
    path,
    Array.isArray(seed) ? "--row-seeds" : "--seed",
    String(seed),
    ...flags("--set", symbols),
  ];
  words.push(
    // With a step, the command seeds the request and not the session, and that fills the input.
    ...(hasSeedInput ? ["--step", "0"] : []),
    ...flags("--input", scalars),
    "--allow-random-input",
    ...(noise ? [] : ["--no-noise"]),
    "--checksum",
  );
  const quoted = (word: string): string =>
    /^[\w./=+,-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
  return words.map(quoted);
}
