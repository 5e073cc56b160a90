// A document in a list: the start of its text, and all of it on request.

import { button, element, get, marked, plainText, reportFailure } from "./common.js";

export function excerpt({ id, text, is_cut }) {
  const box = element("div", "excerpt", plainText(is_cut ? `${text}…` : text));
  async function showAll() {
    try {
      const { document: whole } = await get("review/document", { id });
      const all = Object.assign(element("div", "text whole"), { tabIndex: 0 });
      for (const block of marked(whole.passages)) all.append(block);
      box.replaceChildren(all);
      all.focus();
    } catch (error) {
      reportFailure("The text could not be fetched", error, showAll);
    }
  }
  if (is_cut) box.append(button("Show all", showAll, "link"));
  return box;
}
