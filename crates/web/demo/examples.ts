/** The models that the page offers. */

/** What an example knows of one of its fields. */
export interface FieldNotes {
  value: string;
  meaning: string;
  /** The least and the largest number that make sense. */
  range: [number, number];
}

export interface Example {
  title: string;
  /** Its place in the repository. */
  path: string;
  url: URL;
  about: string;
  /** What the pictures show. */
  pictures: string;
  fields: Record<string, FieldNotes>;
}

function batch(value: string, meaning: string): Record<string, FieldNotes> {
  return { batch: { value, meaning, range: [1, 1_000_000] } };
}

export const EXAMPLES: Example[] = [
  {
    title: "Diffusion sampler",
    path: "onnx-models/diffusion_sampler.onnx",
    url: new URL("../../../onnx-models/diffusion_sampler.onnx", import.meta.url),
    about:
      "A small diffusion model, which turns random points into a shape, with new noise at each step.",
    pictures: "Each dot is one point after the last step.",
    fields: {
      points: { value: "1500", meaning: "How many points are drawn", range: [1, 5_000_000] },
      steps: { value: "12", meaning: "How often they are denoised", range: [0, 1e9] },
    },
  },
  {
    title: "VAE encoder",
    path: "onnx-models/vae.onnx",
    url: new URL("../../../onnx-models/vae.onnx", import.meta.url),
    about:
      "The encoder of a variational autoencoder, which draws a code around the mean that it finds for each input.",
    pictures:
      "Each row is one input, and a stronger colour a larger value. The seed changes the code z, but not mu or std.",
    fields: batch("8", "How many made-up inputs are encoded"),
  },
  {
    title: "Monte Carlo dropout",
    path: "onnx-models/exports/mc_dropout.dynamo.onnx",
    url: new URL("../../../onnx-models/exports/mc_dropout.dynamo.onnx", import.meta.url),
    about:
      "A network that keeps its dropout on, so that the spread of its answers shows how unsure it is.",
    pictures:
      "Each row is one input. The map dropped is the map hidden with some units set to 0, and y is the answer.",
    fields: batch("8", "How many made-up inputs are answered"),
  },
  {
    title: "Token sampler",
    path: "onnx-models/exports/token_top_k.dynamo.onnx",
    url: new URL("../../../onnx-models/exports/token_top_k.dynamo.onnx", import.meta.url),
    about: "The last step of a language model, which draws one of the likeliest of eight tokens.",
    pictures: "Each bar is one row, and its height the number of the token that was drawn.",
    fields: batch("24", "How many rows of made-up logits get a token"),
  },
];
