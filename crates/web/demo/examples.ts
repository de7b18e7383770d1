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
    title: "Voice source of a vocoder",
    path: "onnx-models/exports/nsf_source.dynamo.onnx",
    url: new URL("../../../onnx-models/exports/nsf_source.dynamo.onnx", import.meta.url),
    values: { batch: "1", length: "60" },
  },
  {
    title: "Token sampler",
    path: "onnx-models/exports/token_top_k.dynamo.onnx",
    url: new URL("../../../onnx-models/exports/token_top_k.dynamo.onnx", import.meta.url),
    values: { batch: "24" },
  },
];
