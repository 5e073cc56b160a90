// What every screen needs: calls to the job, messages, and small pieces to draw.
// Text only ever becomes text nodes.

export const $ = (id) => document.getElementById(id);
export const percent = (share) => (share == null ? "–" : `${Math.round(100 * share)}%`);
export const count = (number) => (number == null ? "–" : number.toLocaleString("en"));
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1).replace(/\.$/, "")}.`;

const PATIENCE_MS = 15000;
const ANNOUNCED_MS = 5000;
const SLOW_MS = 2500;

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

export function button(text, onclick, className = "") {
  return Object.assign(element("button", className, text), { type: "button", onclick });
}

export function authorization() {
  const token = sessionStorage.getItem("token");
  return token ? { Authorization: `Bearer ${token}` } : {};
}

function silence(cause) {
  throw Object.assign(new Error("the service does not answer"), { isTimeout: cause.name === "TimeoutError" });
}

// The body is read within the same time limit as the head.
async function send(path, body, patience, read) {
  const response = await fetch(`v1/${path}`, {
    method: body ? "POST" : "GET",
    body: body && JSON.stringify(body),
    headers: authorization(),
    signal: AbortSignal.timeout(patience),
  }).catch(silence);
  if (response.ok) return read(response).catch(silence);
  if (response.status === 401) dispatchEvent(new Event("needs-token"));
  const { error } = await response.json().catch(() => ({ error: response.statusText }));
  throw Object.assign(new Error(error), { status: response.status });
}

export const call = (path, body, patience = PATIENCE_MS) => send(path, body, patience, (each) => each.json());
export const get = (path, parameters) => call(`${path}?${new URLSearchParams(parameters)}`);
export const getFile = (path, patience) => send(path, null, patience, (each) => each.blob());

let isUnsaved = false;

export function report(problem, retry) {
  isUnsaved = false;
  $("problem").hidden = !problem;
  $("problem-text").textContent = problem ?? "";
  $("retry").hidden = !retry;
  $("retry").onclick = () => {
    report(null);
    retry();
  };
}

export function reportFailure(what, error, retry) {
  const mayPass = ![400, 403, 409, 422].includes(error.status);
  if (error.status !== 401) report(sentence(`${what}: ${error.message}`), mayPass && retry);
}

export function reportUnsaved(what, error, retry) {
  announce();
  reportFailure(`${what} ${error.isTimeout ? "may not have been" : "was not"} saved`, error, retry);
  isUnsaved = true;
}

// A fetch that works must not hide that something was not saved.
export function reportRecovery() {
  if (!isUnsaved) report(null);
}

// Says so if a call that is usually quick is not.
export async function patiently(promise) {
  const slow = setTimeout(() => ($("waiting").hidden = false), SLOW_MS);
  try {
    return await promise;
  } finally {
    clearTimeout(slow);
    $("waiting").hidden = true;
  }
}

let fading;

export function announce(...content) {
  clearTimeout(fading);
  $("saved").replaceChildren(...content);
  $("saved").classList.remove("faded");
  if (!$("saved").querySelector("button")) fading = setTimeout(() => $("saved").classList.add("faded"), ANNOUNCED_MS);
}

export function showProgress({ labelled, waiting }) {
  const parts = labelled == null ? [] : [`${count(labelled)} labelled`];
  if (waiting != null) parts.push(`${count(waiting)} waiting`);
  $("progress").textContent = parts.join(" · ");
}

export function choice(tag, { label, probability }, ...before) {
  const share = element("span", "share", probability == null ? "" : percent(probability));
  const row = element(tag, "choice", ...before, element("bdi", "name", label), share);
  row.style.setProperty("--share", probability ?? 0);
  return row;
}

export function chips(labels, className = "chip") {
  if (!labels) return [element("span", "chip", "no label")];
  if (!labels.length) return [element("span", "chip", "none of these")];
  return labels.map((name) => element("bdi", className, name));
}

// The first letter must not decide, since a Hebrew mail may well begin with "Re:".
const RIGHT_TO_LEFT = /[\p{sc=Hebrew}\p{sc=Arabic}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}\p{sc=Adlam}]/gu;

export function directionOf(text) {
  const letters = text.replace(/\S+[@/]\S+/g, "").replace(/\P{L}/gu, "");
  if (!letters) return null;
  return 2 * (letters.match(RIGHT_TO_LEFT)?.length ?? 0) >= letters.length ? "rtl" : "ltr";
}

export function plainText(text) {
  return Object.assign(element("p", "text", text), { dir: directionOf(text) ?? "ltr" });
}

function highlight(text, strength) {
  if (!strength) return text;
  const mark = element("mark", "", text);
  mark.style.setProperty("--share", strength);
  return mark;
}

// Gives a block for each run of lines that are read in one direction.
export function marked(passages) {
  const lines = [[]];
  for (const [text, strength] of passages) {
    for (const piece of text.split(/(?<=\n)/)) {
      lines.at(-1).push([piece, strength]);
      if (piece.endsWith("\n")) lines.push([]);
    }
  }
  const blocks = [];
  for (const line of lines) {
    const dir = directionOf(line.map(([text]) => text).join("").slice(0, 2000)) ?? blocks.at(-1)?.dir ?? "ltr";
    if (blocks.at(-1)?.dir !== dir) blocks.push(Object.assign(element("div"), { dir }));
    for (const [text, strength] of line) blocks.at(-1).append(highlight(text, strength));
  }
  return blocks;
}
