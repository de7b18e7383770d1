/** Draws the sketch of a tensor: as points, a curve, bars or a map. */

import type { Sketch } from "./sketch.js";

const SIZE = 560;
const MARGIN = 16;

type Context = CanvasRenderingContext2D;
/** Gives a value's place between the least, at 0, and the largest, at 1. */
type Scale = (value: number) => number;

function place(share: number, length: number): number {
  return MARGIN + share * (length - 2 * MARGIN);
}

function points(context: Context, values: number[], scale: Scale): void {
  context.globalAlpha = 0.5;
  for (let index = 0; index < values.length; index += 2) {
    const [x = 0, y = 0] = values.slice(index, index + 2).map(scale);
    context.fillRect(place(x, SIZE) - 2, place(1 - y, SIZE) - 2, 4, 4);
  }
}

function bars(context: Context, values: number[], scale: Scale): void {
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

function curve(context: Context, values: number[], scale: Scale): void {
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

/** The last axis runs across, and all others down. */
function map(context: Context, values: number[], scale: Scale, columns: number): void {
  const [across, down] = [columns, values.length / columns];
  const edge = (index: number, count: number): number => Math.round(place(index / count, SIZE));
  for (let y = 0; y < down; y++) {
    for (let x = 0; x < across; x++) {
      context.globalAlpha = 0.06 + 0.94 * (scale(values[y * across + x] ?? 0) || 0);
      const [left, top] = [edge(x, across), edge(y, down)];
      context.fillRect(left, top, edge(x + 1, across) - left, edge(y + 1, down) - top);
    }
  }
}

/** Adds a figure of the tensor to `holder`. */
export function plot(
  holder: HTMLElement,
  { caption: title, form, values, columns, least, most, others }: Sketch,
): void {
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
  range.textContent =
    (least <= most ? `from ${shown(least)} to ${shown(most)}` : "no numbers") +
    (others ? `; ${others} values are not finite` : "");
  caption.textContent = title;
  canvas.role = "img";
  canvas.ariaLabel = `${caption.textContent}, ${range.textContent}`;
  figure.append(caption, canvas, range);
  holder.append(figure);

  [canvas.width, canvas.height] = [SIZE, form === "points" || form === "map" ? SIZE : SIZE / 2];
  const context = canvas.getContext("2d") as Context;
  context.fillStyle = context.strokeStyle = getComputedStyle(canvas).color;
  if (form === "points") {
    points(context, values, between(least, most));
  } else if (form === "map") {
    map(context, values, between(least, most), columns);
  } else if (form === "bars") {
    bars(context, values, between(Math.min(least, 0), Math.max(most, 0)));
  } else {
    curve(context, values, between(least, most));
  }
}
