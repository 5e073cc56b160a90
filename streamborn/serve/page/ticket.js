// One document with the classes to choose from, for the queue and for changing a label.

import { $, choice, element, marked } from "./common.js";
import { SETTLING_MS } from "./dialog.js";

const MOST_MATCHES = 8;

let state = { document: null, names: [] };
let onAnswer;
let picked = new Set();
let cursor = 0;
let isReady = false;
let settling;

const query = () => $("search").value.trim();

// Nothing acts on a document until it has been on the screen for a moment.
export function setReady(value) {
  clearTimeout(settling);
  isReady = false;
  $("work").setAttribute("aria-busy", true);
  if (!value) return;
  settling = setTimeout(() => {
    isReady = true;
    $("work").removeAttribute("aria-busy");
  }, SETTLING_MS);
}

export const ifReady = (action) => (event) => isReady && !(event?.detail > 1) && action();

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
    row.onclick = ifReady(() => choose(option.label));
    return row;
  });
  const nothing = query() ? "No class matches." : "There is no class yet. Type a name for this one.";
  const focused = [...$("choices").children].indexOf(document.activeElement);
  $("choices").replaceChildren(...(rows.length ? rows : [element("p", "note", nothing)]));
  if (state.multi_label && isReady) rows[focused]?.focus();
  $("accept").disabled = state.multi_label && !query() ? !picked.size : !shown.length;
}

// `labels` are those that the person had chosen before, if any. What was typed meanwhile stays.
export function showTicket(fetched, labels, whenAnswered) {
  state = fetched;
  onAnswer = whenAnswered;
  const shown = state.document;
  setReady(true);
  $("work").hidden = false;
  $("document-id").textContent = shown.id;
  $("audit").hidden = !shown.is_audit;
  $("text").replaceChildren(...marked(shown.passages));
  const chip = ([name, isStrong]) => element("bdi", isStrong ? "chip strong" : "chip", name);
  $("columns").replaceChildren(...shown.columns.map(chip));
  $("question").textContent = state.multi_label ? "Which classes?" : "Which class?";
  $("keys").textContent = `1–9 ${state.multi_label ? "or space to toggle" : "to choose"} · ↑ ↓ to move · / to search · ⇧↵ for a new class`;
  picked = new Set(labels ?? (state.multi_label ? shown.chosen : []));
  cursor = state.multi_label || query() ? 0 : options().findIndex((each) => picked.has(each.label));
  if (document.activeElement !== $("search")) document.activeElement.blur();
  if (!state.names.length) $("search").focus();
  drawChoices();
  $("text").scrollTop = 0;
  scrollTo(0, 0);
}

export function hideTicket() {
  setReady(false);
  $("work").hidden = true;
}

export function clearSearch() {
  $("search").value = "";
  $("search").blur();
}

function answer(labels) {
  const typed = $("search").value;
  clearSearch();
  // If it is not saved, the box gets its text back, so that Enter tries the same answer again.
  onAnswer(labels, () => {
    $("search").value ||= typed;
    drawChoices();
  });
}

function choose(label) {
  if (!state.multi_label) return answer([label]);
  if (query() || !picked.delete(label)) picked.add(label);
  clearSearch();
  drawChoices();
}

function accept() {
  if (state.multi_label && !query()) return picked.size && answer([...picked]);
  const option = options()[cursor];
  return option && choose(option.label);
}

function move(steps) {
  cursor += steps;
  drawChoices();
}

// Returns what a key does here, if anything.
export function ticketAction({ key, target, shiftKey }) {
  if ($("work").hidden) return null;
  if (target.matches("button, a") && (key === "Enter" || key === " ")) return null;
  if (target === $("text") && key.startsWith("Arrow")) return null;
  const isNewClass = shiftKey && query() && options().at(-1)?.isNew;
  const always = {
    Enter: ifReady(isNewClass ? () => choose(query()) : accept),
    ArrowDown: () => move(1),
    ArrowUp: () => move(-1),
  };
  if (always[key]) return always[key];
  if (target === $("search")) {
    return key === "Escape" && (() => (clearSearch(), drawChoices()));
  }
  const option = options()[key === " " && state.multi_label ? cursor : "123456789".indexOf(key)];
  if (option) return ifReady(() => choose(option.label));
  return { "/": () => $("search").focus(), 0: ifReady(() => answer([])) }[key];
}

$("search").oninput = () => move(-cursor);
$("accept").onclick = ifReady(accept);
$("none").onclick = ifReady(() => answer([]));
