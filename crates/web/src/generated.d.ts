/** The files that `../build` writes. */
declare module "*.bindings.js" {
  export default function bind(): import("./bindings.js").Bindings;
}
