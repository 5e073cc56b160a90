// Saves answers. One is a list of classes, which is empty for "none of these", or null for no answer.

import { call, chips, counted, element, patiently } from "./common.js";
import { confirm } from "./dialog.js";

const PATIENCE_MS_EACH = 50;

export const reviewerName = () => localStorage.getItem("reviewer");
export const spelled = (labels) => (labels.length ? labels.join(", ") : "none of these");
const same = (one, other) => JSON.stringify(one?.toSorted()) === JSON.stringify(other?.toSorted());

function post(seen, labels, more) {
  const body = { ids: [...seen.keys()], seen: Object.fromEntries(seen), labels, by: reviewerName(), ...more };
  return patiently(call("review/answer", body, 15000 + PATIENCE_MS_EACH * seen.size));
}

function askToReplace(conflicts, labels) {
  const theirs = conflicts.slice(0, 5).map((each) => [
    element("bdi", "", each.by ?? "Someone else"),
    " has answered ",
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

// `seen` maps each id to the answer that was shown for it. In the result, `replaced` does the same
// for the ids that were saved, and `kept` lists the answers of others that stand.
export async function save(seen, labels, more = {}) {
  const { saved, conflicts, gone } = await post(seen, labels, more);
  const replaced = new Map(saved.map((id) => [id, seen.get(id)]));
  const differing = conflicts.filter((each) => !same(each.labels, labels));
  if (!differing.length || !(await askToReplace(differing, labels))) return { replaced, kept: conflicts, gone };
  const second = await save(new Map(differing.map((each) => [each.id, each.labels])), labels, more);
  return {
    replaced: new Map([...replaced, ...second.replaced]),
    kept: [...conflicts.filter((each) => !differing.includes(each)), ...second.kept],
    gone: [...gone, ...second.gone],
  };
}

// Gives each document back the answer that it had before `labels`. Returns how many got it.
export async function takeBack(replaced, labels) {
  let done = 0;
  for (const group of Map.groupBy(replaced, ([, before]) => JSON.stringify(before)).values()) {
    const result = await save(new Map(group.map(([id]) => [id, labels])), group[0][1], { is_undo: true });
    done += result.replaced.size;
  }
  return done;
}

export function outcomeOf(id, labels, { replaced, kept }) {
  if (replaced.size) return labels ? `Saved ${id} as ${spelled(labels)}.` : `Removed the label of ${id}.`;
  if (!kept.length) return `${id} is no longer kept, so nothing was saved.`;
  return `${id} keeps the answer of ${kept[0].by ?? "someone else"}: ${spelled(kept[0].labels)}.`;
}
