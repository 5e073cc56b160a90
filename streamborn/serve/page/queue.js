// One document at a time. Each answer is saved before the next document is asked for.

import { outcomeOf, save, takeBack } from "./answers.js";
import { $, announce, authorization, call, patiently, report, reportFailure, reportRecovery, reportUnsaved, showProgress } from "./common.js";
import { clearSearch, hideTicket, ifReady, setReady, showTicket, ticketAction } from "./ticket.js";

const POLL_MS = 2000;
// A copied tab would share a stored name, and so be handed the same document.
const reviewer = crypto.getRandomValues(new Uint32Array(2)).join("-");

let shown; // the document
let isBusy = false;
let poll;
const answered = []; // for undo

const isOpen = () => !$("queue").hidden;

async function exclusively(work) {
  if (isBusy) return;
  isBusy = true;
  clearTimeout(poll);
  setReady(false);
  try {
    await work();
  } finally {
    isBusy = false;
    $("undo").disabled = $("undo-last").disabled = !answered.length;
  }
}

// `labels` are shown as chosen, if the document that is asked for comes.
async function load(more = {}, labels = null) {
  shown = null;
  let state;
  try {
    state = await patiently(call("review/next", { reviewer, ...more }));
  } catch (error) {
    if (!isOpen()) return;
    hideTicket();
    $("empty").hidden = true;
    const again = () => isOpen() && exclusively(() => load(more, labels));
    reportFailure("The next document could not be fetched", error, again);
    if (!error.status || error.status >= 429) poll = setTimeout(again, POLL_MS);
    return;
  }
  shown = state.document;
  if (!isOpen()) return;
  reportRecovery();
  showProgress(state);
  $("empty").hidden = !!state.document;
  if (state.document) return showTicket(state, shown.id === more.id ? labels : null, answer);
  hideTicket();
  poll = setTimeout(() => isOpen() && openQueue(), POLL_MS);
}

function answer(labels, onFailure) {
  const row = shown;
  let isRevised;
  return exclusively(async () => {
    try {
      const result = await save([row], labels, { was_asked: true });
      answered.push(...result.saved);
      isRevised = result.revised.length > 0;
      report(null);
      announce(outcomeOf(row.id, result));
    } catch (error) {
      reportUnsaved("Your answer", error, () => shown?.id === row.id && answer(labels, onFailure));
      onFailure();
      return setReady(true);
    }
    await load(isRevised ? { id: row.id } : {});
  });
}

const skip = ifReady(() => {
  clearSearch();
  report(null);
  return exclusively(() => load({ skip: shown.id }));
});

function undo() {
  if (!answered.length) return;
  return exclusively(async () => {
    const { id, labels } = answered.at(-1);
    try {
      const result = await takeBack(answered.slice(-1));
      report(null);
      announce(result.saved.length ? `Took back your answer for ${id}.` : outcomeOf(id, result));
    } catch (error) {
      reportUnsaved("The undo", error, undo);
      return setReady(true);
    }
    answered.pop();
    clearSearch();
    await load({ id }, labels.length ? labels : null);
  });
}

export function openQueue() {
  return exclusively(() => load({ id: shown?.id }));
}

export function queueAction(event) {
  const isSearching = event.target === $("search");
  const own = !isSearching && { u: $("work").hidden ? undo : ifReady(undo), s: skip }[event.key.toLowerCase()];
  return own || ticketAction(event);
}

$("skip").onclick = skip;
$("undo").onclick = ifReady(undo);
$("undo-last").onclick = undo;
// Leaving hands the document back, so that the next person need not wait for it.
addEventListener("pagehide", () => {
  const body = JSON.stringify({ reviewer, leave: true });
  fetch("v1/review/next", { method: "POST", body, headers: authorization(), keepalive: true }).catch(() => {});
});
