// Saves answers. One is a list of classes, which is empty for "none of these", or null for no answer.

import { call, chips, counted, element, patiently } from "./common.js";
import { confirm } from "./dialog.js";

const PATIENCE_MS_EACH = 50;

export const reviewerName = () => localStorage.getItem("reviewer");
export const spelled = (labels) => (labels.length ? labels.join(", ") : "none of these");
const same = (one, other) => JSON.stringify(one?.toSorted()) === JSON.stringify(other?.toSorted());

function post(rows, labels, more) {
  const seen = Object.fromEntries(rows.map((each) => [each.id, each.version]));
  const body = { ids: rows.map((each) => each.id), seen, labels, by: reviewerName(), ...more };
  return patiently(call("review/answer", body, 15000 + PATIENCE_MS_EACH * rows.length));
}

function askToReplace(conflicts, labels) {
  const theirs = conflicts.slice(0, 5).map((each) => [
    element("bdi", "", each.by ?? "Someone else"),
    each.by === reviewerName() ? " (you, earlier or in another window) has answered " : " has answered ",
    ...chips(each.labels, "chip class"),
    " for ",
    element("bdi", "", each.id),
    ".",
  ]);
  const others = conflicts.length > 5 ? [`There are ${counted(conflicts.length, "such answer")} in all.`] : [];
  const yours = labels ? ["Your answer is ", ...chips(labels, "chip class")] : "You were about to remove the label.";
  return confirm({
    title: "There is an answer that you have not seen",
    paragraphs: [...theirs, ...others, yours],
    no: "Keep theirs",
    yes: labels ? "Replace it with mine" : "Remove it",
  });
}

// Each of the `rows` has the id and the version that were shown. The result's `saved` has the new
// versions, and its `conflicts` are the answers of others that stand.
export async function save(rows, labels, more = {}) {
  const first = await post(rows, labels, more);
  const differing = first.conflicts.filter((each) => !same(each.labels, labels));
  if (!differing.length || !(await askToReplace(differing, labels))) return first;
  const second = await save(differing, labels, more);
  first.conflicts = first.conflicts.filter((each) => !differing.includes(each));
  return Object.fromEntries(Object.keys(first).map((key) => [key, [...first[key], ...second[key]]]));
}

// Gives each document back its answer before, unless someone has answered since.
export const takeBack = (saved) => post(saved, null, { is_undo: true });

export function outcomeOf(id, { saved, conflicts, revised }) {
  const [row] = [...saved, ...conflicts];
  if (saved.length) return row.labels ? `Saved ${id} as ${spelled(row.labels)}.` : `${id} has no label now.`;
  if (row?.labels) return `${id} keeps the answer of ${row.by ?? "someone else"}: ${spelled(row.labels)}.`;
  if (row) return `${id} has no label now.`;
  return `Nothing was saved, since ${id} ${revised.length ? "has another text now" : "is no longer kept"}.`;
}
