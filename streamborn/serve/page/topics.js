// Groups of documents that the model does not know. Naming one labels all that are ticked.

import { save, takeBack } from "./answers.js";
import { $, announce, button, chips, count, counted, element, get, report, reportFailure, sentence, showProgress } from "./common.js";
import { excerpt } from "./rows.js";

let searches = 0;

async function undo(replaced, labels) {
  try {
    announce(`Took back ${counted(await takeBack(replaced, labels), "label")}.`);
    openTopics();
  } catch (error) {
    reportFailure("The undo was not saved", error, () => undo(replaced, labels));
  }
}

async function name(card, documents, labels) {
  const fields = card.querySelector("fieldset");
  if (fields.disabled) return;
  fields.disabled = true;
  try {
    const { replaced } = await save(new Map(documents.map((each) => [each.id, each.labels])), labels);
    const undoing = button("Undo", () => undo(replaced, labels), "link");
    announce(`Labelled ${counted(replaced.size, "document")} as ${labels[0]}. `, undoing);
    report(null);
    const next = card.nextElementSibling?.querySelector("summary");
    card.remove();
    (next ?? undoing).focus();
    get("review/classes").then(fillNames, () => {});
  } catch (error) {
    reportFailure("The labels were not saved", error, () => name(card, documents, labels));
  } finally {
    fields.disabled = false;
  }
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
    if (ticked().length) name(card, ticked(), [input.value.trim()]);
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
  if (!found.is_current) return openTopics();
  report(null);
  fillNames(found);
  $("topic-list").replaceChildren(...found.topics.map(drawTopic));
  $("topic-status").textContent = found.topics.length ? "" : `There are no topics. ${sentence(found.why_none ?? "all are labelled")}`;
}
