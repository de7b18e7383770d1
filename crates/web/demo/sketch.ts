/** Reduces a tensor to what its picture needs. The worker does that, so that the page never meets a large one. */

import type { Tensor } from "tract-random";

const MOST_BARS = 64;
const MOST_POINTS = 5000;
/** The most rows and columns of a map, and the most spans of a curve. */
const MOST_CELLS = 140;
const MOST_SPANS = 1000;

export interface Sketch {
  caption: string;
  form: "points" | "bars" | "curve" | "map";
  /** For a map, its rows one after another. */
  values: number[];
  columns: number;
  /** The range of the tensor's finite values, and the number of the others. */
  least: number;
  most: number;
  others: number;
}

function fromHalf(bits: number): number {
  const [exponent, fraction] = [(bits >> 10) & 31, bits & 1023];
  const size =
    exponent === 31
      ? NaN
      : exponent
        ? (1024 + fraction) * 2 ** (exponent - 25)
        : fraction * 2 ** -24;
  return bits >> 15 ? -size : size;
}

/** At most this many indices below `count`, evenly spaced. */
function spaced(count: number, most: number): number[] {
  const length = Math.min(count, most);
  return Array.from({ length }, (_, index) => Math.floor((index * count) / length));
}

export function sketch(name: string, { type, data, dims, size }: Tensor): Sketch {
  const at = (index: number): number =>
    (type === "float16" ? fromHalf : Number)(data[index] as number);
  const range = (start: number, end: number): Pick<Sketch, "least" | "most" | "others"> => {
    let [least, most, others] = [Infinity, -Infinity, 0];
    for (let index = start; index < end; index++) {
      const value = at(index);
      if (Number.isFinite(value)) {
        least = Math.min(least, value);
        most = Math.max(most, value);
      } else {
        others++;
      }
    }
    return { least, most, others };
  };
  const axes = dims.filter((length) => length !== 1);
  const [common, across] = [
    { caption: `${name}: ${type} [${dims.join(", ")}]`, columns: 1, ...range(0, size) },
    axes.at(-1) ?? 1,
  ];
  if (axes.length === 2 && across === 2 && size > 2 * MOST_BARS) {
    return {
      ...common,
      form: "points",
      values: spaced(size / 2, MOST_POINTS).flatMap((row) => [at(2 * row), at(2 * row + 1)]),
    };
  } else if (axes.length > 1 && size > 0) {
    const columns = spaced(across, MOST_CELLS);
    const values = spaced(size / across, MOST_CELLS).flatMap((row) =>
      columns.map((column) => at(row * across + column)),
    );
    return { ...common, form: "map", values, columns: columns.length };
  } else if (size <= 2 * MOST_SPANS) {
    return {
      ...common,
      form: size <= MOST_BARS ? "bars" : "curve",
      values: spaced(size, size).map(at),
    };
  }
  // Each span keeps both its ends, so that a sound shows its whole loudness.
  const spans = spaced(size, MOST_SPANS).map((start, index, starts) =>
    range(start, starts[index + 1] ?? size),
  );
  return { ...common, form: "curve", values: spans.flatMap(({ least, most }) => [least, most]) };
}
