// How good the model is, how that has grown, each class, a box to try a text in, and the downloads.

import { $, announce, call, choice, count, counted, element, get, getFile, marked, percent, report, reportFailure, reportRecovery, sentence, showProgress } from "./common.js";

const REFRESH_MS = 5000;
const TYPING_MS = 150;
const DOWNLOAD_MS = 3600000;
const [LEFT, RIGHT, TOP, BOTTOM] = [48, 470, 10, 176];
const SUFFIXES = { csv: "csv", xlsx: "xlsx", json: "jsonl" };

let refresh;
let fetches = 0;
let hasFailed = false;
let typing;
let trials = 0;
let classes = [];
let order = { key: "labels", sign: -1 };

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

const spelledRange = ([low, high]) => `${Math.floor(100 * low)} to ${Math.ceil(100 * high)}%`;

function drawChart(growth) {
  $("chart").toggleAttribute("hidden", !growth.length);
  if (!growth.length) return;
  const last = growth.at(-1).labels;
  const x = (labels) => LEFT + ((RIGHT - LEFT) * labels) / Math.max(last, 1);
  const y = (share) => BOTTOM - (BOTTOM - TOP) * share;
  const grid = [0, 0.25, 0.5, 0.75, 1].flatMap((share) => [
    shape("line", { x1: LEFT, x2: RIGHT, y1: y(share), y2: y(share) }),
    shape("text", { x: LEFT - 6, y: y(share) + 4, "text-anchor": "end" }, percent(share)),
  ]);
  const edge = (side) => growth.map((each) => [x(each.labels), y(each.range[side])]);
  const band = shape("polygon", { points: [...edge(0), ...edge(1).reverse()].join(" ") });
  const curve = shape("polyline", { points: growth.map((each) => [x(each.labels), y(each.accuracy)]).join(" ") });
  const said = growth.map((each) => `${counted(each.labels, "label")}: ${percent(each.accuracy)} (${spelledRange(each.range)})`);
  const dots = growth.map((each, place) => shape("circle", { cx: x(each.labels), cy: y(each.accuracy), r: 3.5 }, shape("title", {}, said[place])));
  const ends = [
    shape("text", { x: LEFT, y: 195 }, "0"),
    shape("text", { x: x(last / 2), y: 195, "text-anchor": "middle" }, count(Math.round(last / 2))),
    shape("text", { x: RIGHT, y: 195, "text-anchor": "end" }, counted(last, "label")),
  ];
  $("chart").replaceChildren(...grid, band, curve, ...dots, ...ends);
  $("chart").setAttribute("aria-label", said.join("; "));
}

function growthNote({ growth, accuracy }) {
  if (accuracy == null) return "This appears once there is an accuracy.";
  if (!growth.length) return "The model has learned more labels than can be gone through again here.";
  const now = growth.at(-1);
  const before = growth.findLast((each) => each.labels <= 0.6 * now.labels);
  const method = "Each point shows how the model did with that many labels, on the same documents. The band is its range.";
  if (!before) return method;
  return `With ${counted(before.labels, "label")} it was about ${percent(before.accuracy)}, and with ${count(now.labels)} it is ${percent(now.accuracy)}. ${method}`;
}

const stillOpen = ({ unlabelled, none_of_these, repeats }) => (unlabelled == null ? null : Math.max(unlabelled - none_of_these - repeats, 0));

function methodNote(figures) {
  const { measured_on, trials } = figures;
  if (figures.why_no_accuracy) return `There is no accuracy yet. ${sentence(figures.why_no_accuracy)}`;
  if (figures.accuracy == null) return "The figures are being worked out.";
  if (measured_on === "recent") return "This job takes no labels here, so the figures are over its last 1,000 documents.";
  const folds = `${counted(trials, "answer")}, each predicted by a model that had not learned it`;
  if (measured_on === "labelled") {
    return `No document is unlabelled, so the accuracy is measured on ${folds}. “streamborn evaluate” gives less, since it also counts the time in which the model was still learning.`;
  }
  return `The accuracy is the share of the ${counted(stillOpen(figures), "unlabelled document")} for which the present model’s best guess is right. It is estimated from ${folds}. The range holds the truth about nine times in ten.`;
}

function drawTiles(figures) {
  const { accuracy, accuracy_range, answered_accuracy, measured_on, labelled, repeats, none_of_these } = figures;
  const scope = measured_on ? `on the ${measured_on} documents` : "not known yet";
  const tiles = [
    ["Accuracy", percent(accuracy), accuracy_range ? `${spelledRange(accuracy_range)}, ${scope}` : scope],
    ["The model answers", percent(figures.coverage), answered_accuracy == null ? scope : `of those, and ${percent(answered_accuracy)} of the answers are right`],
    ["Labelled", count(labelled), none_of_these ? `and ${count(none_of_these)} are none of these` : "documents"],
    ["Unlabelled", count(stillOpen(figures)), repeats ? `and about ${count(repeats)} repeat an answered text` : "documents"],
  ];
  const tile = ([name, value, note]) => element("div", "card", element("h2", "", name), element("strong", "", value), element("p", "note", note));
  $("tiles").replaceChildren(...tiles.map(tile));
}

function classRow({ label, labels, precision, recall, confused_with }) {
  const confusions = confused_with.map(([name, times]) => element("span", "chip", element("bdi", "", name), ` ×${times}`));
  const figure = (share) => (share == null ? element("span", "few", "too few") : percent(share));
  const cells = [[element("bdi", "", label)], [count(labels)], [figure(precision)], [figure(recall)], confusions];
  return element("tr", "", ...cells.map((content) => element("td", "", ...content)));
}

// A class with too few labels comes last in either direction.
function compare(one, other) {
  const [a, b] = [one[order.key], other[order.key]];
  if (a == null || b == null) return (a == null) - (b == null);
  return order.sign * (order.key === "label" ? a.localeCompare(b) : a - b);
}

function drawClasses() {
  $("class-figures").replaceChildren(...classes.toSorted(compare).map(classRow));
  for (const head of document.querySelectorAll("th[data-key]")) {
    head.ariaSort = head.dataset.key !== order.key ? "none" : order.sign > 0 ? "ascending" : "descending";
  }
}

function draw(figures) {
  drawTiles(figures);
  const isOld = !figures.is_current && figures.measured_on;
  $("method").textContent = methodNote(figures) + (isOld ? " Newer figures are being worked out." : "");
  drawChart(figures.growth);
  $("growth").textContent = growthNote(figures);
  classes = figures.classes;
  drawClasses();
  $("downloads").hidden = figures.measured_on === "recent";
  $("growth-card").hidden = $("classes-card").hidden = figures.measured_on === "recent";
  showProgress(figures);
}

async function fetchFigures(wait) {
  const number = ++fetches;
  let pause = REFRESH_MS;
  clearTimeout(refresh);
  try {
    const figures = await get("review/overview", { wait });
    if (number !== fetches || $("overview").hidden) return;
    draw(figures);
    if (hasFailed) reportRecovery();
    hasFailed = false;
    if (!figures.is_current) pause = 0;
  } catch (error) {
    if (number !== fetches || $("overview").hidden) return;
    hasFailed = true;
    reportFailure("The figures could not be fetched", error, openOverview);
  }
  refresh = setTimeout(() => $("overview").hidden || fetchFigures(10), pause);
}

export const openOverview = () => fetchFigures(0.5);

async function tryText() {
  const [text, number] = [$("trial").value, ++trials];
  try {
    const shown = text.trim() ? await call("review/try", { text }) : { passages: [], suggestions: [] };
    if (number !== trials) return;
    $("trial-text").replaceChildren(...(text.trim() ? marked(shown.passages) : []));
    $("trial-choices").replaceChildren(...shown.suggestions.slice(0, 3).map((each) => choice("div", each)));
  } catch (error) {
    reportFailure("The text could not be tried", error, tryText);
  }
}

async function download(path, name) {
  announce(`Preparing ${name}…`);
  try {
    const href = URL.createObjectURL(await getFile(path, DOWNLOAD_MS));
    Object.assign(element("a"), { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
    report(null);
    announce(`Downloaded ${name}.`);
  } catch (error) {
    announce();
    reportFailure("Nothing was downloaded", error, () => download(path, name));
  }
}

$("trial").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(tryText, TYPING_MS);
};
for (const head of document.querySelectorAll("th[data-key]")) {
  const { key } = head.dataset;
  head.firstChild.onclick = () => {
    order = { key, sign: order.key === key ? -order.sign : key === "labels" ? -1 : 1 };
    drawClasses();
  };
}
$("download").onclick = () => download(`review/result?format=${$("format").value}`, `result.${SUFFIXES[$("format").value]}`);
$("download-labels").onclick = () => download("labels?format=csv", "labels.csv");
