/** The page: it hands jobs to a worker, and shows the replies. */

import { type Example, EXAMPLES } from "./examples.js";
import { commandFor, Fields } from "./fields.js";
import type { Job, Model, Reply } from "./messages.js";
import { plot } from "./plots.js";

type Choice = Omit<Example, "title" | "url"> & { model: Model };

const OWN_FILE = {
  about:
    "Your own model. The inputs that have no field are made up. If it takes a seed per row, the rows count up from the seed.",
  pictures:
    "Pairs are drawn as dots, a list as bars or a curve, and any other output as a map, whose last axis runs across.",
  fields: {},
};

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
/** The fields that are shown, and whose they are. */
let shown: { choice: Choice; fields: Fields } | undefined;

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
    if (choice !== shown?.choice) {
      shown = { choice, fields: new Fields(element("fields"), inputs, choice.fields) };
    }
    opened = choice;
  }
  const given = shown?.fields.read(seed);
  if (!given) {
    element("result").hidden = true;
    return "Mend the marked field.";
  }
  const settings = { ...given, noise: element<HTMLInputElement>("noise").checked };
  const { outputs, checksum, milliseconds } = await ask({ kind: "run", settings }, "ran");
  element("result").hidden = false;
  element("checksum").textContent = checksum;
  showCommand(commandFor(choice.path, settings));
  element("outputs").replaceChildren();
  outputs.forEach((output) => plot(element("outputs"), output));
  element("copied").textContent = "";
  return `Ran in ${milliseconds.toFixed(1)} ms.`;
}

/** Runs the chosen model, in place of whatever is going on. */
function start(): void {
  const choice = choices[chooser.selectedIndex] as Choice;
  if (!progress.hidden) {
    endWorker();
  }
  if (choice !== shown?.choice) {
    shown = opened = undefined;
    element("warnings").textContent = "";
    element("about").textContent = choice.about;
    element("pictures").textContent = choice.pictures;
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
    offer(file.name, { path: file.name, model: file, ...OWN_FILE });
    chooser.selectedIndex = choices.length - 1;
    start();
  }
}

EXAMPLES.forEach(({ title, url, ...rest }) => offer(title, { model: url.href, ...rest }));
chooser.onchange = element("noise").onchange = start;
form.onsubmit = (event) => {
  event.preventDefault();
  start();
};
element("new-seed").onclick = () => {
  seed.value = String(crypto.getRandomValues(new Uint32Array(1))[0]);
  start();
};
element("copy").onclick = async () => {
  try {
    await navigator.clipboard.writeText(element("command").textContent);
    element("copied").textContent = "Copied.";
  } catch {
    // A page without HTTPS, or without the user's leave, has no clipboard.
    getSelection()?.selectAllChildren(element("command"));
    element("copied").textContent = "Selected: copy it with your keyboard.";
  }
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
