// Calls to the job, and the pieces that both views draw. Text only ever becomes text nodes.

export const $ = (id) => document.getElementById(id);
export const percent = (share) => (share == null ? "–" : `${Math.round(100 * share)}%`);
export const count = (number) => (number == null ? "–" : number.toLocaleString("en"));

const PATIENCE_MS = 60000;

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

export async function send(path, body) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(`v1/${path}`, {
    method: body ? "POST" : "GET",
    body: body && JSON.stringify(body),
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    signal: AbortSignal.timeout(PATIENCE_MS),
  }).catch(() => {
    throw new Error("the service does not answer");
  });
  if (response.ok) return response;
  if (response.status === 401) dispatchEvent(new Event("needs-token"));
  const { error } = await response.json().catch(() => ({ error: response.statusText }));
  throw Object.assign(new Error(error), { status: response.status });
}

export const call = async (path, body) => (await send(path, body)).json();

export function report(problem) {
  $("problem").textContent = problem ?? "";
  $("problem").hidden = !problem;
}

export function showProgress({ labelled, waiting }) {
  const parts = labelled == null ? [] : [`${count(labelled)} labelled`];
  if (waiting != null) parts.push(`${count(waiting)} waiting`);
  $("progress").textContent = parts.join(" · ");
}

export function marked(passages) {
  return passages.map(([text, strength]) => {
    if (!strength) return text;
    const mark = element("mark", "", text);
    mark.style.setProperty("--share", strength);
    return mark;
  });
}

export function choice(tag, { label, probability }, ...before) {
  const share = element("span", "share", probability == null ? "" : percent(probability));
  const row = element(tag, "choice", ...before, element("bdi", "name", label), share);
  row.style.setProperty("--share", probability ?? 0);
  return row;
}
