// Asks before something is replaced. Escape, and the button that has the focus, change nothing.

import { $, element } from "./common.js";

// A key or a click that comes this soon was meant for what was shown before.
export const SETTLING_MS = 400;

export function confirm({ title, paragraphs, no, yes }) {
  const dialog = $("dialog");
  const opened = performance.now();
  $("dialog-title").textContent = title;
  $("dialog-text").replaceChildren(...paragraphs.map((parts) => element("p", "", ...[parts].flat())));
  $("dialog-no").textContent = no;
  $("dialog-yes").textContent = yes;
  dialog.setAttribute("aria-busy", true);
  setTimeout(() => dialog.removeAttribute("aria-busy"), SETTLING_MS);
  dialog.returnValue = "no";
  for (const answer of ["no", "yes"]) {
    $(`dialog-${answer}`).onclick = () => performance.now() - opened >= SETTLING_MS && dialog.close(answer);
  }
  dialog.showModal();
  $("dialog-no").focus();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}
