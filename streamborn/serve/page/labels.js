// What is labelled, by whom and when. The suspects and the teacher's labels are views of it.

import { outcomeOf, save, spelled, takeBack } from "./answers.js";
import { $, announce, button, chips, element, get, patiently, report, reportFailure, reportRecovery, reportUnsaved, sentence, showProgress } from "./common.js";
import { excerpt } from "./rows.js";
import { clearSearch, hideTicket, ifReady, setReady, showTicket, ticketAction } from "./ticket.js";

const TYPING_MS = 250;
const NONE_OF_THESE = "\x1f"; // in the filter; no class can have this name
const ABOUT = {
  all: "The latest answers come first, and then the labels that came with the documents.",
  suspects: "Models that had not seen these labels would give another, the likeliest error first. While a class has few labels, most of them are right all the same. One that you keep leaves this list.",
  teacher: "A teacher gave these. One that you keep or change becomes yours.",
};

let view = "all";
let searches = 0;
let typing;
let closeEditor = null;

function when(time) {
  return new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
}

function drawRow(item, row) {
  const source = row.time ? "no name" : "came with its document";
  const by = element("bdi", "", row.by ?? source);
  const facts = element("p", "note", element("bdi", "", row.id), " · ", by, row.time ? ` · ${when(row.time)}` : "");
  const buttons = [button("Change", () => edit(item, row), "change")];
  if (row.suggested) buttons.unshift(button(`Use ${spelled(row.suggested)}`, () => change(item, row, row.suggested)));
  if (row.suggested || row.by === "teacher") buttons.push(button("Keep", () => change(item, row, row.labels)));
  if (row.labels) buttons.push(button("Remove", () => change(item, row, null)));
  const actions = element("div", "actions", ...buttons);
  // Its buttons move when it is drawn again, so the second half of a double click must not count.
  actions.addEventListener("click", (event) => event.detail > 1 && event.stopPropagation(), true);
  item.replaceChildren(element("div", "", ...chips(row.labels, "chip class")), excerpt(row), facts, actions);
  return item;
}

function redraw(item, row, { saved, conflicts, gone, revised }) {
  if (gone.length) return item.remove();
  if (revised.length) return $("labels").hidden || openLabels();
  drawRow(item, { ...row, ...[...saved, ...conflicts][0], suggested: null });
  item.querySelector(".change").focus();
  get("review/classes").then(showProgress, () => {});
}

async function undo(item, row, saved) {
  try {
    const result = await takeBack(saved);
    report(null);
    announce(result.saved.length ? `${row.id} has its earlier answer again.` : outcomeOf(row.id, result));
    redraw(item, row, result);
  } catch (error) {
    reportUnsaved("The undo", error, () => undo(item, row, saved));
  }
}

// Returns whether the job has answered.
async function change(item, row, labels, retry = () => change(item, row, labels)) {
  try {
    const result = await save([row], labels);
    const hasChanged = result.saved.some((each) => each.version !== row.version);
    const undoing = hasChanged ? [button("Undo", () => undo(item, row, result.saved), "link")] : [];
    report(null);
    announce(outcomeOf(row.id, result), " ", ...undoing);
    redraw(item, row, result);
    return true;
  } catch (error) {
    reportUnsaved("Your change", error, retry);
    return false;
  }
}

async function edit(item, row) {
  let state;
  try {
    state = await patiently(get("review/document", { id: row.id }));
  } catch (error) {
    return reportFailure("The document could not be fetched", error, () => edit(item, row));
  }
  if ($("labels").hidden) return;
  const place = scrollY;
  const seen = { ...row, labels: state.document.labels, version: state.document.version };
  function close() {
    closeEditor = null;
    hideTicket();
    $("label-list").hidden = false;
    scrollTo(0, place);
    item.querySelector(".change").focus();
  }
  async function answer(labels, onFailure) {
    const isOpen = () => closeEditor === close && !$("labels").hidden;
    if (isOpen()) setReady(false);
    const isDone = await change(item, seen, labels, () => answer(labels, onFailure));
    if (!isOpen()) return;
    if (isDone) return close();
    onFailure();
    setReady(true);
  }
  closeEditor = close;
  $("label-list").hidden = true;
  clearSearch();
  showTicket(state, seen.labels?.length ? seen.labels : null, answer);
  $("present").replaceChildren("now ", ...chips(seen.labels, "chip class"));
}

function fillClasses(names) {
  const select = $("label-class");
  const chosen = select.value;
  select.replaceChildren(new Option("All classes", ""), new Option("None of these", NONE_OF_THESE));
  for (const name of names) select.append(new Option(name, name));
  select.value = chosen;
  select.selectedIndex = Math.max(select.selectedIndex, 0);
}

function filter() {
  const name = $("label-class").value;
  const wanted = name === NONE_OF_THESE ? { none_of_these: true } : { class: name };
  return { search: $("label-search").value, by: view === "teacher" ? "teacher" : "", ...wanted };
}

async function search(start) {
  const number = ++searches;
  const list = $("label-rows");
  if (start == null) list.replaceChildren();
  $("more").hidden = true;
  $("label-status").textContent = view === "suspects" ? "Looking for suspects…" : "Searching…";
  let found;
  try {
    const path = view === "suspects" ? "review/suspects" : "review/labels";
    found = await get(path, { ...filter(), wait: 5, ...(start == null ? {} : { start }) });
  } catch (error) {
    if (number !== searches) return;
    $("label-status").textContent = "";
    return reportFailure("The labels could not be fetched", error, () => search(start));
  }
  if (number !== searches || $("labels").hidden) return;
  // On a busy job no result is ever the latest, so an earlier one is shown if it has anything.
  if (found.is_current === false && !found.labels.length) return search();
  reportRecovery();
  showProgress(found);
  fillClasses(found.names);
  list.append(...found.labels.map((row) => drawRow(element("li", "card"), row)));
  if (found.next != null && !found.labels.length) return search(found.next);
  const nothing = found.why_none ? `There are no suspects. ${sentence(found.why_none)}` : "No label matches.";
  $("label-status").textContent = list.children.length ? "" : nothing;
  $("more").hidden = found.next == null;
  $("more").onclick = () => search(found.next);
}

export function openLabels() {
  closeEditor = null;
  $("label-list").hidden = false;
  for (const name in ABOUT) $(`view-${name}`).setAttribute("aria-pressed", name === view);
  $("label-about").textContent = ABOUT[view];
  return search();
}

export function labelsAction(event) {
  if (!closeEditor) return event.key === "/" && !event.target.matches("input") && (() => $("label-search").focus());
  return ticketAction(event) || (event.key === "Escape" && closeEditor);
}

for (const name in ABOUT) {
  $(`view-${name}`).onclick = () => {
    view = name;
    openLabels();
  };
}
$("label-search").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(search, TYPING_MS);
};
$("label-class").onchange = () => search();
$("back").onclick = ifReady(() => closeEditor());
