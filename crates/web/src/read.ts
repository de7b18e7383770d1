/** Reads a model or a wasm module from where it is. */

/** A URL, in Node also a path, or the bytes themselves. */
export type Source = string | URL | Blob | ArrayBufferLike | ArrayBufferView;

export function isPlace(source: Source): source is string | URL {
  return typeof source === "string" || source instanceof URL;
}

/** A place for a message. A data URL may be very long. */
export function shown(place: string | URL): string {
  return String(place).slice(0, 200);
}

/** The bytes, in memory that nobody else changes. */
export async function read(source: Source): Promise<Uint8Array<ArrayBuffer>> {
  if (ArrayBuffer.isView(source)) {
    return new Uint8Array(source.buffer, source.byteOffset, source.byteLength).slice();
  }
  if (source instanceof Blob) {
    return new Uint8Array(await source.arrayBuffer());
  }
  if (isPlace(source)) {
    return await readPlace(source).catch((cause: Error) => {
      throw new Error(`cannot read ${shown(source)}: ${cause.message}`, { cause });
    });
  }
  if (typeof source?.byteLength !== "number") {
    throw new TypeError("a model is a URL, a Blob, an ArrayBuffer or a Uint8Array");
  }
  return new Uint8Array(source).slice();
}

async function readPlace(place: string | URL): Promise<Uint8Array<ArrayBuffer>> {
  // A bundler for browsers would stumble over an import of this module.
  const files = globalThis.process?.getBuiltinModule?.("node:fs/promises");
  if (files && !/^(https?|data|blob):/i.test(String(place))) {
    return await files.readFile(/^file:/i.test(String(place)) ? new URL(place) : place);
  }
  const response = await fetch(place);
  if (!response.ok) {
    throw new Error(`the server answers ${response.url} with the status ${response.status}`);
  }
  // Development servers answer a request for a missing file with their start page.
  if (response.headers.get("content-type")?.startsWith("text/html")) {
    throw new Error(`the server answers ${response.url} with a web page: is the file there?`);
  }
  return new Uint8Array(await response.arrayBuffer());
}
