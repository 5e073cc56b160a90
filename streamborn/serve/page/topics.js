// Groups of documents that the model does not know. Naming one labels all that are ticked.

import { save, takeBack } from "./answers.js";
import { $, announce, button, chips, count, counted, element, get, report, reportFailure, reportRecovery, reportUnsaved, sentence, showProgress } from "./common.js";
import { excerpt } from "./rows.js";

let searches = 0;

async function undo(saved) {
  try {
    const result = await takeBack(saved);
    report(null);
    announce(`Took back ${counted(result.saved.length, "label")}.`);
    openTopics();
  } catch (error) {
    reportUnsaved("The undo", error, () => undo(saved));
  }
}

async function name(card, documents, labels) {
  const fields = card.querySelector("fieldset");
  if (fields.disabled) return;
  fields.disabled = true;
  try {
    const { saved } = await save(documents, labels);
    const undoing = button("Undo", () => saved.length && undo(saved), "link");
    announce(`Labelled ${counted(saved.length, "document")} as ${labels[0]}. `, undoing);
    report(null);
    const next = card.nextElementSibling?.querySelector("summary");
    card.remove();
    (next ?? undoing).focus();
    get("review/classes").then(fillNames, () => {});
  } catch (error) {
    reportUnsaved("The new class", error, () => name(card, documents, labels));
  } finally {
    fields.disabled = false;
  }
}

function existing(typed) {
  const plain = (text) => text.toLowerCase().replaceAll("_", " ");
  const names = [...$("class-names").options].map((each) => each.value);
  return names.includes(typed) ? typed : (names.find((each) => plain(each) === plain(typed)) ?? typed);
}

function drawTopic({ size, words, documents }) {
  const boxes = documents.map((each) => {
    return Object.assign(element("input"), { type: "checkbox", checked: true, ariaLabel: `${each.id} belongs here` });
  });
  const rows = documents.map((each, place) => {
    const row = element("li", "", element("label", "", boxes[place]), excerpt(each));
    if (each.labels) row.lastChild.append(...chips(each.labels));
    return row;
  });
  const ticked = () => documents.filter((_, place) => boxes[place].checked);
  const input = Object.assign(element("input"), { required: true, placeholder: "A new class, or one that exists" });
  input.ariaLabel = "The class of the ticked documents";
  input.setAttribute("list", "class-names");
  const submit = element("button", "primary");
  const form = element("form", "", element("fieldset", "", element("ul", "members", ...rows), element("div", "tools", input, submit)));
  form.onchange = () => {
    submit.textContent = `Label ${counted(ticked().length, "document")}`;
    submit.disabled = !ticked().length;
  };
  form.onchange();
  const summary = element("summary", "", element("strong", "", count(size)), " ", ...words.map((word) => element("bdi", "chip", word)));
  const card = element("details", "card", summary, form);
  form.onsubmit = (event) => {
    event.preventDefault();
    if (ticked().length) name(card, ticked(), [existing(input.value.trim())]);
  };
  return card;
}

function fillNames(about) {
  showProgress(about);
  $("class-names").replaceChildren(...about.names.map((each) => new Option(each, each)));
}

export async function openTopics() {
  const number = ++searches;
  $("topic-list").replaceChildren();
  $("topic-status").textContent = "Looking for topics…";
  let found;
  try {
    found = await get("review/topics", { wait: 5 });
  } catch (error) {
    $("topic-status").textContent = "";
    return reportFailure("The topics could not be fetched", error, openTopics);
  }
  if (number !== searches || $("topics").hidden) return;
  // On a busy job no result is ever the latest, so an earlier one is shown if it has anything.
  if (!found.is_current && !found.topics.length) return openTopics();
  reportRecovery();
  fillNames(found);
  $("topic-list").replaceChildren(...found.topics.map(drawTopic));
  $("topic-status").textContent = found.topics.length ? "" : `There are no topics. ${sentence(found.why_none ?? "all are labelled")}`;
}
