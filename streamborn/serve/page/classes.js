// Renames, merges and retires classes, after saying what will change.

import { $, announce, call, chips, counted, element, get, patiently, report, reportFailure, reportRecovery, showProgress } from "./common.js";
import { confirm } from "./dialog.js";

const PATIENCE_MS = 150000; // a change waits for a checkpoint

let names = [];
let isBusy = false;

const ticked = () => names.filter((_, place) => $("class-list").children[place].querySelector("input").checked);

function enableButtons() {
  const old = ticked();
  const name = $("class-name").value.trim();
  const joined = new Set([...old, ...names.filter((each) => each === name)]);
  $("rename").disabled = old.length !== 1 || !name || names.includes(name);
  $("merge").disabled = !old.length || !name || joined.size < 2;
  $("retire").disabled = !old.length;
}

function question(action, { old, new: name, labels }) {
  const these = chips(old, "chip class");
  const its = `${old.length > 1 ? "their" : "its"} ${counted(labels, "label")}`;
  const target = name == null ? [] : chips([name], "chip class");
  const paragraphs = {
    Rename: [[...these, ` and ${its} will be called `, ...target], "A label that comes with the old name will go to the new one."],
    Merge: [[...these, ` and ${its} will become `, ...target], "Labels that come with an old name will go there too. A merge cannot be undone."],
    Retire: [
      [...these, ` will never be answered again. The model forgets ${its}, and refuses new ones.`],
      "The documents keep those labels, and a search for the name under Labels finds them. This cannot be undone.",
    ],
  };
  return { title: `${action} ${old.length > 1 ? "these classes" : "this class"}?`, paragraphs: paragraphs[action], no: "Cancel", yes: action };
}

async function edit(action) {
  if (isBusy) return;
  isBusy = true;
  const change = { old: ticked(), new: action === "Retire" ? null : $("class-name").value, merge: action === "Merge" };
  try {
    const preview = await patiently(call("review/classes", { ...change, preview: true }));
    if (!(await confirm(question(action, preview)))) return;
    const { old, new: name, notes } = await patiently(call("review/classes", change, PATIENCE_MS));
    const done = { Rename: `Renamed ${old} to ${name}.`, Merge: `Merged ${old.join(", ")} into ${name}.`, Retire: `Retired ${old.join(", ")}.` };
    $("class-name").value = "";
    report(null);
    await openClasses();
    announce([done[action], ...notes].join(" "));
    $("class-name").focus();
  } catch (error) {
    const what = error.status ? "The classes were not changed" : "It is not known whether the classes were changed";
    reportFailure(what, error, openClasses);
  } finally {
    isBusy = false;
  }
}

export async function openClasses() {
  let found;
  try {
    found = await patiently(get("review/classes"));
  } catch (error) {
    return reportFailure("The classes could not be fetched", error, openClasses);
  }
  reportRecovery();
  showProgress(found);
  names = found.names;
  const counts = new Map(found.counts);
  const rows = names.map((name) => {
    const box = Object.assign(element("input"), { type: "checkbox" });
    const share = element("span", "share", counted(counts.get(name) ?? 0, "label"));
    return element("li", "", element("label", "choice", box, element("bdi", "name", name), share));
  });
  $("class-list").replaceChildren(...rows);
  $("no-classes").hidden = names.length > 0;
  $("class-names").replaceChildren(...names.map((each) => new Option(each, each)));
  enableButtons();
}

$("class-list").onchange = $("class-name").oninput = enableButtons;
$("class-name").onkeydown = (event) => event.key === "Enter" && ($("rename").disabled ? $("merge") : $("rename")).click();
for (const action of ["Rename", "Merge", "Retire"]) $(action.toLowerCase()).onclick = () => edit(action);
