import { defineConfig } from "vite";

export default defineConfig({
  base: "./",
  // Beside this package, the server hands out the example models alone.
  server: { fs: { allow: ["..", "../../../onnx-models"] } },
  worker: { format: "es" },
});
