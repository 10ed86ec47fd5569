// Small things that every module needs. Text from outside only ever goes into `textContent`.

export const NO_MONITOR =
  "the monitor does not answer; if it has ended, run `cartpole monitor` and open its new address";

export const $ = (id) => document.getElementById(id);

export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** As `setText`, with whatever stands in backticks set as a command. */
export function setMessage(element, text) {
  if (element.dataset.text === text) return;
  element.dataset.text = text;
  const code = (textContent) => Object.assign(document.createElement("code"), { textContent });
  element.replaceChildren(...text.split(/`([^`]+)`/).map((part, n) => (n % 2 ? code(part) : part)));
}

/** Show the answer to an order. */
export function tell(text, refused = false) {
  setMessage($("answer"), text);
  $("answer").classList.toggle("refused", refused);
}

/** Only a double click's first click counts, even if the page moves under the second. */
export function onClick(id, act) {
  $(id).addEventListener("click", (event) => event.detail < 2 && act(event));
}

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export const sentence = (text) => (text ? `${capital(text)}.` : "");

export const count = (number) => number.toLocaleString("en");

export const degrees = (radians) => (radians * 180) / Math.PI;

export function signed(number, digits) {
  const size = Math.abs(number).toFixed(digits);
  return (number < 0 && Number(size) ? "−" : "+") + size;
}

/** The address of one of the monitor's routes, with this page's token. */
export function route(path, query = {}) {
  const token = new URLSearchParams(location.search).get("token");
  const given = Object.entries({ ...query, token }).filter(([, value]) => value !== undefined);
  return new URL(`${path}?${new URLSearchParams(given)}`, location.origin);
}

/** Resolves to the monitor's answer, or rejects with the reason in plain words. */
export async function ask(path, query, options) {
  const response = await fetch(route(path, query), options).catch(() => {
    throw new Error(NO_MONITOR);
  });
  if (response.ok) return response.json();
  const isJson = response.headers.get("Content-Type")?.includes("json");
  throw new Error(isJson ? (await response.json()).error : await response.text());
}
