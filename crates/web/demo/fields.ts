/** The fields that a model's inputs ask for: the length of each open axis, and each single number. */

import type { ValueMetadata } from "tract-random";

import type { Settings } from "./messages.js";

const NUMBER = String.raw`\s*-?(\d+\.?\d*|\.\d+)([eE][+\-]?\d+)?\s*`;

function field(kind: "symbols" | "scalars", name: string, value: string): HTMLLabelElement {
  const input = Object.assign(document.createElement("input"), {
    name,
    value,
    autocomplete: "off",
  });
  input.dataset.kind = kind;
  Object.assign(
    input,
    kind === "symbols"
      ? {
          required: true,
          inputMode: "numeric",
          pattern: String.raw`\s*\d{1,9}\s*`,
          title: "The length of an axis",
        }
      : { placeholder: "made up", pattern: NUMBER, title: "A number" },
  );
  const label = document.createElement("label");
  label.append(name, input);
  return label;
}

export function fieldsFor(
  inputs: readonly ValueMetadata[],
  values: Record<string, string>,
): HTMLLabelElement[] {
  const given = new Map(Object.entries(values));
  const symbols = inputs.flatMap(({ shape }, slot) =>
    // The runtime has this name for an open axis that the file does not name.
    shape.flatMap((dim, axis) =>
      typeof dim === "number" ? [] : [dim || `input${slot}_axis${axis}`],
    ),
  );
  const scalars = inputs.filter(({ shape }) => shape.every((dim) => dim === 1));
  return [
    ...[...new Set(symbols)].map((name) => field("symbols", name, given.get(name) ?? "1")),
    ...scalars.map(({ name }) => field("scalars", name, given.get(name) ?? "")),
  ];
}

export function readFields(holder: HTMLElement): Pick<Settings, "symbols" | "scalars"> {
  const entries = (kind: string): [string, string][] =>
    [...holder.querySelectorAll<HTMLInputElement>(`[data-kind=${kind}]`)]
      .map(({ name, value }): [string, string] => [name, value.trim()])
      .filter(([, text]) => text !== "");
  return {
    symbols: Object.fromEntries(entries("symbols").map(([name, text]) => [name, Number(text)])),
    scalars: Object.fromEntries(entries("scalars")),
  };
}

/** The words of the command line that makes the same run. */
export function commandFor(path: string, { seed, noise, symbols, scalars }: Settings): string[] {
  const flags = (flag: string, values: Record<string, string | number>): string[] =>
    Object.entries(values).flatMap(([name, value]) => [flag, `${name}=${value}`]);
  const words = ["tract-random", "run", path, "--seed", String(seed), ...flags("--set", symbols)];
  words.push(
    ...flags("--input", scalars),
    "--allow-random-input",
    ...(noise ? [] : ["--no-noise"]),
    "--checksum",
  );
  const quoted = (word: string): string =>
    /^[\w./=+-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
  return words.map(quoted);
}
