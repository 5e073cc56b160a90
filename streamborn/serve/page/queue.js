// One document at a time. Each answer is saved before the next document is asked for.

import { outcomeOf, save, takeBack } from "./answers.js";
import { $, announce, authorization, call, patiently, report, reportFailure, showProgress } from "./common.js";
import { clearSearch, hideTicket, ifReady, setReady, showTicket, ticketAction } from "./ticket.js";

const POLL_MS = 2000;
// A copied tab would share a stored name, and so be handed the same document.
const reviewer = crypto.getRandomValues(new Uint32Array(2)).join("-");

let shownId;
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
  shownId = undefined;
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
  shownId = state.document?.id;
  if (!isOpen()) return;
  report(null);
  showProgress(state);
  $("empty").hidden = !!state.document;
  if (state.document) return showTicket(state, shownId === more.id ? labels : null, answer);
  hideTicket();
  poll = setTimeout(() => isOpen() && openQueue(), POLL_MS);
}

function answer(labels, onFailure) {
  const id = shownId;
  return exclusively(async () => {
    try {
      const result = await save(new Map([[id, null]]), labels, { was_asked: true });
      if (result.replaced.size) answered.push({ id, labels, replaced: result.replaced });
      announce(outcomeOf(id, labels, result));
    } catch (error) {
      reportFailure("Your answer was not saved", error, () => shownId === id && answer(labels, onFailure));
      onFailure();
      return setReady(true);
    }
    await load();
  });
}

const skip = ifReady(() => {
  clearSearch();
  return exclusively(() => load({ skip: shownId }));
});

function undo() {
  if (!answered.length) return;
  return exclusively(async () => {
    const { id, labels, replaced } = answered.at(-1);
    try {
      const isDone = await takeBack(replaced, labels);
      announce(isDone ? `Took back your answer for ${id}.` : `${id} was left as it is.`);
    } catch (error) {
      reportFailure("The undo was not saved", error, undo);
      return setReady(true);
    }
    answered.pop();
    clearSearch();
    await load({ id }, labels.length ? labels : null);
  });
}

export function openQueue() {
  return exclusively(() => load({ id: shownId }));
}

export function queueAction(event) {
  const isSearching = event.target === $("search");
  const own = !isSearching && { u: undo, s: skip }[event.key.toLowerCase()];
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
