// The figures, their history, each class, and a box in which to try a text.

import { $, call, choice, count, element, marked, percent, report, send, showProgress } from "./common.js";

const REFRESH_MS = 5000;
const TYPING_MS = 150;
const [LEFT, RIGHT, TOP, BOTTOM] = [40, 470, 10, 176];

let refresh;
let typing;
let trials = 0;

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function drawChart({ history, accuracy, coverage }) {
  const points = [...history, [Math.max(Date.now() / 1000, history.at(-1)?.[0] ?? 0), accuracy, coverage]];
  const [first, last] = [points[0][0], points.at(-1)[0]];
  const x = (time) => (last > first ? LEFT + ((RIGHT - LEFT) * (time - first)) / (last - first) : RIGHT);
  const y = (share) => BOTTOM - (BOTTOM - TOP) * share;
  const style = last - first > 86400 ? { dateStyle: "medium" } : { timeStyle: "short" };
  const when = (time) => new Date(1000 * time).toLocaleString([], style);
  const grid = [0, 0.25, 0.5, 0.75, 1].flatMap((share) => [
    shape("line", { x1: LEFT, x2: RIGHT, y1: y(share), y2: y(share) }),
    shape("text", { x: LEFT - 6, y: y(share) + 4, "text-anchor": "end" }, percent(share)),
  ]);
  const curves = ["accuracy", "coverage"].flatMap((name, place) => {
    const own = points.filter((each) => each[place + 1] != null).map((each) => [x(each[0]), y(each[place + 1])]);
    if (!own.length) return [];
    const [cx, cy] = own.at(-1);
    return [shape("polyline", { class: name, points: own.join(" ") }), shape("circle", { class: name, cx, cy, r: 3.5 })];
  });
  const ends = [
    shape("text", { x: LEFT, y: 195 }, when(first)),
    shape("text", { x: RIGHT, y: 195, "text-anchor": "end" }, "now"),
  ];
  $("chart").replaceChildren(...grid, ...curves, ...ends);
}

function classRow({ label, labels, precision, recall, confused_with }) {
  const confusions = confused_with.map(([name, times]) => element("span", "chip", element("bdi", "", name), ` ×${times}`));
  const cells = [[element("bdi", "", label)], [count(labels)], [percent(precision)], [percent(recall)], confusions];
  return element("tr", "", ...cells.map((content) => element("td", "", ...content)));
}

function draw(figures) {
  const tiles = {
    Accuracy: percent(figures.accuracy),
    Coverage: percent(figures.coverage),
    Labelled: count(figures.labelled),
    Unlabelled: count(figures.unlabelled),
  };
  const tile = ([name, value]) => element("div", "card", element("h2", "", name), element("strong", "", value));
  $("tiles").replaceChildren(...Object.entries(tiles).map(tile));
  $("method").textContent = figures.why_no_accuracy
    ? `There is no accuracy yet: ${figures.why_no_accuracy}.`
    : "Accuracy is over recent documents or, if few of those have a label, over their random checks.";
  $("classes").replaceChildren(...figures.classes.map(classRow));
  $("download").hidden = figures.labelled == null;
  showProgress(figures);
  drawChart(figures);
}

export async function openOverview() {
  clearTimeout(refresh);
  refresh = setTimeout(() => $("overview").hidden || openOverview(), REFRESH_MS);
  try {
    draw(await call("review/overview"));
    report(null);
  } catch (error) {
    if (error.status !== 401) report(`The figures could not be fetched: ${error.message}.`);
  }
}

async function tryText() {
  const [text, number] = [$("trial").value, ++trials];
  try {
    const shown = text.trim() ? await call("review/try", { text }) : { passages: [], suggestions: [] };
    if (number !== trials) return;
    $("trial-text").replaceChildren(...marked(shown.passages));
    $("trial-choices").replaceChildren(...shown.suggestions.slice(0, 3).map((each) => choice("div", each)));
  } catch (error) {
    report(`The text could not be tried: ${error.message}.`);
  }
}

$("trial").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(tryText, TYPING_MS);
};

$("download").onclick = async () => {
  try {
    const href = URL.createObjectURL(await (await send("labels?format=csv")).blob());
    Object.assign(element("a"), { href, download: "labels.csv" }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
  } catch (error) {
    report(`The labels could not be fetched: ${error.message}.`);
  }
};
