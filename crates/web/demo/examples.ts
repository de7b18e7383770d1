/** The models that the page offers. */

export interface Example {
  title: string;
  /** Its place in the repository. */
  path: string;
  url: URL;
  /** The first values of its fields. */
  values: Record<string, string>;
}

export const EXAMPLES: Example[] = [
  {
    title: "Diffusion sampler",
    path: "onnx-models/diffusion_sampler.onnx",
    url: new URL("../../../onnx-models/diffusion_sampler.onnx", import.meta.url),
    values: { points: "1500", steps: "12" },
  },
  {
    title: "VAE encoder",
    path: "onnx-models/vae.onnx",
    url: new URL("../../../onnx-models/vae.onnx", import.meta.url),
    values: { batch: "8" },
  },
  {
    title: "Monte Carlo dropout",
    path: "onnx-models/exports/mc_dropout.dynamo.onnx",
    url: new URL("../../../onnx-models/exports/mc_dropout.dynamo.onnx", import.meta.url),
    values: { batch: "8" },
  },
  {
    title: "Token sampler",
    path: "onnx-models/exports/token_top_k.dynamo.onnx",
    url: new URL("../../../onnx-models/exports/token_top_k.dynamo.onnx", import.meta.url),
    values: { batch: "24" },
  },
];
