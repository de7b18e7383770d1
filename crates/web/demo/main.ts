/** The page: it hands jobs to a worker, and shows the replies. */

import { EXAMPLES } from "./examples.js";
import { commandFor, fieldsFor, readFields } from "./fields.js";
import type { Job, Model, Reply } from "./messages.js";
import { plot } from "./plots.js";

interface Choice {
  path: string;
  model: Model;
  values: Record<string, string>;
}

function element<Kind extends HTMLElement = HTMLElement>(id: string): Kind {
  return document.getElementById(id) as Kind;
}

const form = element<HTMLFormElement>("request");
const chooser = element<HTMLSelectElement>("model");
const seed = element<HTMLInputElement>("seed");
const progress = element<HTMLProgressElement>("progress");

/** What each entry of the chooser stands for. */
const choices: Choice[] = [];
/** The worker, and the choice that it has opened. */
let worker: Worker | undefined;
let opened: Choice | undefined;
/** The choice whose fields are shown. */
let shown: Choice | undefined;

function showProgress(text: string, share?: number): void {
  element("status").textContent = text;
  progress.hidden = element("stop").hidden = false;
  progress.toggleAttribute("value", false);
  if (share !== undefined) {
    progress.value = share;
  }
}

function showEnd(text: string, error = ""): void {
  if (document.activeElement === element("stop")) {
    element("run").focus();
  }
  progress.hidden = element("stop").hidden = true;
  element("status").textContent = text;
  element("error").textContent = error;
}

/** Each word has an element, so that no line ends at a flag's hyphen. */
function showCommand(words: string[]): void {
  const parts = words.flatMap((textContent) => [
    " ",
    Object.assign(document.createElement("span"), { textContent }),
  ]);
  element("command").replaceChildren(...parts.slice(1));
}

/** A busy worker hears no message, so it is ended. The job that it had never settles. */
function endWorker(): void {
  worker?.terminate();
  worker = opened = undefined;
}

function ask<Kind extends Reply["kind"]>(job: Job, kind: Kind): Promise<Reply & { kind: Kind }> {
  const asked = (worker ??= new Worker(new URL("./worker.ts", import.meta.url), {
    type: "module",
  }));
  return new Promise((resolve, reject) => {
    asked.onerror = () => {
      endWorker();
      reject(new Error("the worker could not start"));
    };
    asked.onmessage = ({ data: reply }: MessageEvent<Reply>) => {
      if (reply.kind === "progress") {
        showProgress(`${reply.text}…`, reply.share);
      } else if (reply.kind === kind) {
        resolve(reply as Reply & { kind: Kind });
      } else if (reply.kind === "failed") {
        reject(new Error(reply.text));
      }
    };
    asked.postMessage(job);
  });
}

async function run(choice: Choice): Promise<string> {
  if (choice !== opened) {
    opened = undefined;
    const { inputs, warnings } = await ask({ kind: "open", model: choice.model }, "opened");
    element("warnings").textContent = warnings.map((text) => `Warning: ${text}`).join("\n");
    if (choice !== shown) {
      element("fields").replaceChildren(...fieldsFor(inputs, choice.values));
    }
    shown = opened = choice;
  }
  if (!form.reportValidity()) {
    return "";
  }
  if (BigInt(seed.value) >= 2n ** 64n) {
    return "The seed must be below 2^64.";
  }
  const noise = element<HTMLInputElement>("noise").checked;
  const settings = { seed: BigInt(seed.value), noise, ...readFields(element("fields")) };
  const { outputs, checksum, milliseconds } = await ask({ kind: "run", settings }, "ran");
  element("result").hidden = false;
  element("checksum").textContent = checksum;
  showCommand(commandFor(choice.path, settings));
  element("outputs").replaceChildren();
  Object.entries(outputs).forEach(([name, tensor]) => plot(element("outputs"), name, tensor));
  return `Ran in ${milliseconds.toFixed(1)} ms.`;
}

/** Runs the chosen model, in place of whatever is going on. */
function start(): void {
  const choice = choices[chooser.selectedIndex] as Choice;
  if (!progress.hidden) {
    endWorker();
  }
  if (choice !== shown) {
    shown = undefined;
    element("fields").replaceChildren();
    element("result").hidden = true;
  }
  element("error").textContent = "";
  showProgress("Starting…");
  run(choice).then(showEnd, (error: Error) => {
    element("result").hidden = true;
    showEnd("", `${choice.path}: ${error.message}`);
  });
}

function offer(title: string, choice: Choice): void {
  choices.push(choice);
  chooser.add(new Option(title));
}

function takeFile(files: FileList | null | undefined): void {
  const file = files?.[0];
  if (file) {
    offer(file.name, { path: file.name, model: file, values: {} });
    chooser.selectedIndex = choices.length - 1;
    start();
  }
}

EXAMPLES.forEach(({ title, path, url, values }) => offer(title, { path, model: url.href, values }));
chooser.onchange = element("noise").onchange = start;
form.onsubmit = (event) => {
  event.preventDefault();
  start();
};
element("new-seed").onclick = () => {
  seed.value = String(crypto.getRandomValues(new Uint32Array(1))[0]);
  start();
};
element("stop").onclick = () => {
  endWorker();
  showEnd("Stopped.");
};
element("file").onchange = ({ target }) => {
  takeFile((target as HTMLInputElement).files);
  // Choosing the same file again must be a change too.
  (target as HTMLInputElement).value = "";
};
for (const name of ["dragover", "dragleave", "drop"] as const) {
  addEventListener(name, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", name === "dragover");
    takeFile(name === "drop" ? event.dataTransfer?.files : undefined);
  });
}
start();
