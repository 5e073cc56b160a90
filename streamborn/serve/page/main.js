// Switches between the views, asks for the token, and hands out the keys.

import { $, report } from "./common.js";
import { openOverview } from "./overview.js";
import { actionOf, openQueue } from "./queue.js";

const VIEWS = { queue: openQueue, overview: openOverview };
const given = new URLSearchParams(location.hash.slice(1));
let view = given.has("overview") ? "overview" : "queue";

function reveal(shown) {
  for (const name of ["login", ...Object.keys(VIEWS)]) $(name).hidden = name !== shown;
  for (const name in VIEWS) $(`to-${name}`).setAttribute("aria-current", name === shown);
}

function show(name) {
  view = name;
  history.replaceState(null, "", name === "queue" ? location.pathname : `#${name}`);
  report(null);
  reveal(name);
  VIEWS[name]();
}

addEventListener("needs-token", () => {
  if (sessionStorage.getItem("token")) report("That is not the token.");
  sessionStorage.removeItem("token");
  reveal("login");
  $("token").focus();
});

$("login").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", $("token").value.trim().replace(/[^!-~]/g, "?"));
  $("token").value = "";
  show(view);
};

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || !$("login").hidden) return;
  const isTyping = event.target.matches("input, textarea");
  const other = !isTyping && { q: "queue", o: "overview" }[event.key.toLowerCase()];
  const leaveBox = event.key === "Escape" && (() => event.target.blur());
  const action = other ? () => show(other) : view === "queue" ? actionOf(event) : leaveBox;
  if (!action) return;
  event.preventDefault();
  // A key that is held down must not answer one document after another.
  if (!event.repeat || event.key.startsWith("Arrow")) action();
});

for (const name in VIEWS) $(`to-${name}`).onclick = () => show(name);
if (given.has("token")) sessionStorage.setItem("token", given.get("token"));
show(view);
