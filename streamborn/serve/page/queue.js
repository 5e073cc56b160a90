// One document at a time. Each answer is saved before the next document is asked for.

import { $, call, choice, element, marked, report, showProgress } from "./common.js";

const MOST_MATCHES = 8;
const POLL_MS = 2000;
// A copied tab would share a stored name, and so be handed the same document.
const reviewer = crypto.getRandomValues(new Uint32Array(2)).join("-");

let state = { document: null, names: [] };
let picked = new Set(); // with several labels
let cursor = 0;
let isBusy = false;
let poll;
const answered = [];

const query = () => $("search").value.trim();

function options() {
  const suggestions = state.document.suggestions;
  const withShare = (label) => suggestions.find((each) => each.label === label) ?? { label };
  if (!query()) {
    const labels = new Set([...suggestions.map((each) => each.label), ...picked]);
    return [...labels].map(withShare);
  }
  const plain = (text) => text.toLowerCase().replaceAll("_", " ");
  const words = plain(query()).split(/\s+/);
  const rank = (name) => (plain(name) === plain(query()) ? 0 : plain(name).startsWith(words[0]) ? 1 : 2);
  const names = [...new Set([...state.names, ...picked])]
    .filter((name) => words.every((word) => plain(name).includes(word)))
    .sort((one, other) => rank(one) - rank(other));
  const found = names.slice(0, MOST_MATCHES).map(withShare);
  const exists = names.length > 0 && rank(names[0]) === 0;
  return exists || state.is_closed ? found : [...found, { label: query(), isNew: true }];
}

function drawChoices() {
  const shown = options();
  cursor = Math.max(0, Math.min(cursor, shown.length - 1));
  const rows = shown.map((option, place) => {
    const key = option.isNew ? element("span", "chip", "new class ⇧↵") : element("kbd", "", place + 1);
    const row = choice("button", option, ...(option.isNew || (!query() && place < 9) ? [key] : []));
    row.classList.toggle("current", place === cursor);
    if (state.multi_label) row.setAttribute("aria-pressed", picked.has(option.label));
    row.onclick = () => choose(option.label);
    return row;
  });
  const nothing = query() ? "No class matches." : "There is no class yet. Type a name for this one.";
  $("choices").replaceChildren(...(rows.length ? rows : [element("p", "note", nothing)]));
  $("accept").disabled = state.multi_label && !query() ? !picked.size : !shown.length;
}

function draw() {
  const shown = state.document;
  showProgress(state);
  $("work").hidden = !shown;
  $("empty").hidden = !!shown;
  $("undo").disabled = $("undo-last").disabled = !answered.length;
  clearTimeout(poll);
  if (!shown) {
    poll = setTimeout(() => $("queue").hidden || openQueue(), POLL_MS);
    return;
  }
  $("document-id").textContent = shown.id;
  $("audit").hidden = !shown.is_audit;
  $("text").replaceChildren(...marked(shown.passages));
  $("text").scrollTop = 0;
  const chip = ([name, isStrong]) => element("bdi", isStrong ? "chip strong" : "chip", name);
  $("columns").replaceChildren(...shown.columns.map(chip));
  $("question").textContent = state.multi_label ? "Which classes?" : "Which class?";
  $("keys").textContent = `1–9 ${state.multi_label ? "or space to toggle" : "to choose"} · ↑ ↓ to move · / to search · ⇧↵ for a new class`;
  picked = new Set(state.multi_label ? shown.chosen : []);
  cursor = 0;
  $("search").value = "";
  document.activeElement.blur();
  if (!state.names.length) $("search").focus();
  drawChoices();
}

async function load(more) {
  state = await call("review/next", { reviewer, ...more });
  draw();
}

// A key that comes while a call is under way would be meant for a document that is not shown yet.
async function exclusively(work) {
  if (isBusy) return;
  isBusy = true;
  $("queue").setAttribute("aria-busy", true);
  try {
    await work();
    report(null);
  } catch (error) {
    if (error.status === 401) return;
    report(error.told ?? `No document could be fetched: ${error.message}.`);
    if (!error.told && error.status !== 409) poll = setTimeout(openQueue, POLL_MS);
  } finally {
    isBusy = false;
    $("queue").removeAttribute("aria-busy");
  }
}

async function saving(what, path, body) {
  try {
    return await call(path, body);
  } catch (error) {
    throw Object.assign(error, { told: `${what} was not saved: ${error.message}. Try it again.` });
  }
}

function answer(labels) {
  return exclusively(async () => {
    const { id } = state.document;
    const label = state.multi_label ? labels : labels[0];
    const { status } = await saving("Your answer", "labels", { id, label });
    const isKept = status !== "waiting" && status !== "forgotten";
    if (isKept) answered.push(id);
    $("saved").textContent = isKept ? `Saved ${id} as ${labels.join(", ")}.` : `${id} is no longer kept.`;
    await load();
  });
}

function choose(label) {
  if (!state.multi_label) return answer([label]);
  if (query() || !picked.delete(label)) picked.add(label);
  $("search").value = "";
  $("search").blur();
  drawChoices();
}

function accept() {
  if (state.multi_label && !query()) return picked.size && answer([...picked]);
  const option = options()[cursor];
  return option && choose(option.label);
}

const skip = () => exclusively(() => load({ skip: state.document.id }));

function undo() {
  const id = answered.at(-1);
  if (id === undefined) return;
  return exclusively(async () => {
    await saving("The undo", "review/undo", { id });
    answered.pop();
    $("saved").textContent = `Took back the label of ${id}.`;
    await load({ id });
  });
}

function move(steps) {
  cursor += steps;
  drawChoices();
}

export const openQueue = () => exclusively(() => load({ id: state.document?.id }));

// Returns what a key does here, if anything.
export function actionOf({ key, target, shiftKey }) {
  const isSearching = target === $("search");
  if (key.toLowerCase() === "u" && !isSearching) return undo;
  if (!state.document) return null;
  if (target.tagName === "BUTTON" && (key === "Enter" || key === " ")) return null;
  const always = {
    Enter: shiftKey && query() && options().at(-1)?.isNew ? () => choose(query()) : accept,
    ArrowDown: () => move(1),
    ArrowUp: () => move(-1),
    Escape: () => {
      $("search").value = "";
      $("search").blur();
      drawChoices();
    },
  };
  if (always[key] || isSearching) return always[key];
  const option = options()[key === " " && state.multi_label ? cursor : "123456789".indexOf(key)];
  if (option) return () => choose(option.label);
  const search = () => $("search").focus();
  return { "/": search, n: search, s: skip }[key.toLowerCase()];
}

$("search").oninput = () => move(-cursor);
$("accept").onclick = accept;
$("skip").onclick = skip;
$("undo").onclick = $("undo-last").onclick = undo;
// Leaving hands the document back, so that the next person need not wait for it.
addEventListener("pagehide", () => {
  const token = sessionStorage.getItem("token");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const body = JSON.stringify({ reviewer, leave: true });
  fetch("v1/review/next", { method: "POST", body, headers, keepalive: true }).catch(() => {});
});
