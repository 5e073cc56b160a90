// Switches between the screens, asks for the token and the name, and hands out the keys.

import { reviewerName } from "./answers.js";
import { openClasses } from "./classes.js";
import { $, announce, get, report, reportFailure } from "./common.js";
import { labelsAction, openLabels } from "./labels.js";
import { openOverview } from "./overview.js";
import { openQueue, queueAction } from "./queue.js";
import { clearSearch, hideTicket } from "./ticket.js";
import { openTopics } from "./topics.js";

const SCREENS = {
  queue: { open: openQueue, key: "q", actionOf: queueAction },
  labels: { open: openLabels, key: "l", actionOf: labelsAction },
  topics: { open: openTopics, key: "t" },
  classes: { open: openClasses, key: "c" },
  overview: { open: openOverview, key: "o" },
};

let screen = "queue";

function reveal(shown) {
  hideTicket();
  clearSearch();
  document.body.dataset.screen = shown;
  for (const name of ["login", "introduction", ...Object.keys(SCREENS)]) $(name).hidden = name !== shown;
  for (const name in SCREENS) $(`to-${name}`).setAttribute("aria-current", name === shown);
  $("reviewer").textContent = reviewerName() ?? "";
  $("reviewer").hidden = !reviewerName();
}

function askForName() {
  reveal("introduction");
  $("name").value = reviewerName() ?? "";
  $("name").focus();
}

function show(name) {
  screen = name;
  history.replaceState(null, "", name === "queue" ? location.pathname : `#${name}`);
  report(null);
  announce();
  scrollTo(0, 0);
  if (reviewerName() || name === "overview") {
    reveal(name);
    SCREENS[name].open();
  } else {
    askForName();
    // This shows whether a token is needed first, or whether the job takes no labels at all.
    get("review/classes").catch((error) => (error.status === 409 ? show("overview") : reportFailure("The job could not be reached", error)));
  }
}

function keepToken(token) {
  sessionStorage.setItem("token", token.trim().replace(/[^!-~]/g, "?"));
}

// A + is part of a token, and so is a % that escapes nothing.
function followLink() {
  const [, token] = location.hash.match(/^#(?:.*?&)?token=(.*)/) ?? [];
  if (token) keepToken(token.replace(/%[2-7][0-9a-f]/gi, decodeURIComponent));
  const [named] = location.hash.slice(1).split("&");
  show(Object.hasOwn(SCREENS, named) ? named : screen);
}

addEventListener("needs-token", () => {
  if (sessionStorage.getItem("token")) report("That is not the token.");
  sessionStorage.removeItem("token");
  reveal("login");
  $("token").focus();
});

$("login").onsubmit = (event) => {
  event.preventDefault();
  keepToken($("token").value);
  $("token").value = "";
  show(screen);
};

$("introduction").onsubmit = (event) => {
  event.preventDefault();
  const name = $("name").value.replace(/\p{Cf}/gu, "").replace(/\s+/g, " ").trim();
  if (!name || name === "teacher") return report(name ? "That name marks a teacher’s labels. Choose another." : "Give a name.");
  localStorage.setItem("reviewer", name);
  show(screen);
};

function actionOf(event) {
  const isTyping = event.target.matches("input:not([type=checkbox]), textarea, select");
  const other = !isTyping && Object.keys(SCREENS).find((name) => SCREENS[name].key === event.key.toLowerCase());
  if (other) return () => show(other);
  if (!isTyping && event.key.toLowerCase() === "r" && $("retry").checkVisibility()) return () => $("retry").click();
  const leaveBox = isTyping && event.key === "Escape" && (() => event.target.blur());
  return SCREENS[screen].actionOf?.(event) || leaveBox;
}

addEventListener("keydown", (event) => {
  const isChord = event.ctrlKey || event.metaKey || event.altKey || event.isComposing;
  if (isChord || !event.key || $(screen).hidden || $("dialog").open) return;
  const action = actionOf(event);
  if (!action) return;
  event.preventDefault();
  // A key that is held down must not answer one document after another.
  if (!event.repeat || event.key.startsWith("Arrow")) action();
});

for (const name in SCREENS) $(`to-${name}`).onclick = () => show(name);
$("reviewer").onclick = askForName;
addEventListener("hashchange", followLink);
followLink();
