import { defineConfig } from "vite";

export default defineConfig({
  server: { fs: { allow: ["..", "../../../bench/models"] } },
  optimizeDeps: { exclude: ["onnxruntime-web"] },
});
