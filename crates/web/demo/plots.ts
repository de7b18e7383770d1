/** Draws a tensor in the way that suits its shape: as points, a curve, bars or a map. */

import type { Tensor } from "tract-random";

const SIZE = 560;
const MARGIN = 16;
/** More values along one axis are drawn as a curve. */
const MOST_BARS = 64;

type Context = CanvasRenderingContext2D;
/** Gives a value's place between the least, at 0, and the largest, at 1. */
type Scale = (value: number) => number;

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

function place(share: number, length: number): number {
  return MARGIN + share * (length - 2 * MARGIN);
}

function points(context: Context, values: Float64Array, scale: Scale): void {
  context.globalAlpha = 0.5;
  for (let index = 0; index < values.length; index += 2) {
    const [x = 0, y = 0] = values.subarray(index, index + 2).map(scale);
    context.fillRect(place(x, SIZE) - 2, place(1 - y, SIZE) - 2, 4, 4);
  }
}

function bars(context: Context, values: Float64Array, scale: Scale): void {
  const [width, height] = [(SIZE - 2 * MARGIN) / values.length, context.canvas.height];
  const base = place(1 - scale(0), height);
  values.forEach((value, index) => {
    const top = place(1 - scale(value), height);
    context.fillRect(
      MARGIN + (index + 0.1) * width,
      Math.min(top, base) - 1,
      0.8 * width,
      Math.abs(top - base) + 2,
    );
  });
}

function curve(context: Context, values: Float64Array, scale: Scale): void {
  context.lineWidth = 2;
  context.beginPath();
  values.forEach((value, index) => {
    context.lineTo(
      place(index / (values.length - 1), SIZE),
      place(1 - scale(value), context.canvas.height),
    );
  });
  context.stroke();
}

/** The last axis runs across, and all others down. A large tensor is thinned out. */
function map(context: Context, values: Float64Array, scale: Scale, columns: number): void {
  const rows = values.length / columns;
  const [across, down] = [Math.min(columns, SIZE / 2), Math.min(rows, SIZE / 2)];
  const edge = (index: number, count: number): number => Math.round(place(index / count, SIZE));
  for (let y = 0; y < down; y++) {
    for (let x = 0; x < across; x++) {
      const index = Math.floor((y * rows) / down) * columns + Math.floor((x * columns) / across);
      context.globalAlpha = 0.06 + 0.94 * (scale(values[index] ?? 0) || 0);
      const [left, top] = [edge(x, across), edge(y, down)];
      context.fillRect(left, top, edge(x + 1, across) - left, edge(y + 1, down) - top);
    }
  }
}

/** Adds a figure of the tensor to `holder`. */
export function plot(holder: HTMLElement, name: string, { type, data, dims }: Tensor): void {
  const values = Float64Array.from(
    data as ArrayLike<number>,
    type === "float16" ? fromHalf : Number,
  );
  const finite = values.filter(Number.isFinite);
  const least = finite.reduce((a, b) => Math.min(a, b), Infinity);
  const most = finite.reduce((a, b) => Math.max(a, b), -Infinity);
  const between =
    (low: number, high: number): Scale =>
    (value) =>
      high > low ? (value - low) / (high - low) : 0.5;
  const shown = (value: number): number => Number(value.toPrecision(4));

  const [figure, caption, range, canvas] = [
    document.createElement("figure"),
    document.createElement("figcaption"),
    document.createElement("small"),
    document.createElement("canvas"),
  ];
  const others = values.length - finite.length;
  range.textContent =
    (finite.length ? `from ${shown(least)} to ${shown(most)}` : "no numbers") +
    (others ? `; ${others} values are not finite` : "");
  caption.textContent = `${name}: ${type} [${dims.join(", ")}]`;
  canvas.role = "img";
  canvas.ariaLabel = `${caption.textContent}, ${range.textContent}`;
  figure.append(caption, canvas, range);
  holder.append(figure);

  const axes = dims.filter((length) => length !== 1);
  const isCloud = axes.length === 2 && axes[1] === 2 && values.length > 2 * MOST_BARS;
  [canvas.width, canvas.height] = [SIZE, axes.length > 1 ? SIZE : SIZE / 2];
  const context = canvas.getContext("2d") as Context;
  context.fillStyle = context.strokeStyle = getComputedStyle(canvas).color;
  if (isCloud) {
    points(context, values, between(least, most));
  } else if (axes.length > 1) {
    map(context, values, between(least, most), axes.at(-1) ?? 1);
  } else if (values.length <= MOST_BARS) {
    bars(context, values, between(Math.min(least, 0), Math.max(most, 0)));
  } else {
    curve(context, values, between(least, most));
  }
}
