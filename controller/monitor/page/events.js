// Events: as a list, and for a recording also as marks under the scrubber.

import { $, make } from "./page.js";

// The first that fits an event's words gives its label and its sign.
const KINDS = [
  { label: "fault", sign: "✕", words: /^fault:/ },
  { label: "policy", sign: "◆", words: / (deployed|rolled back to) / },
  { label: "push", sign: "↯", words: / pushed the pole |^the pole was pushed/ },
  { label: "target", sign: "▼", words: / set the target / },
  { label: "start", sign: "►", words: /\bbegan |^took the pole/ },
  { label: "stop", sign: "■", words: /^stopped|^the (pole fell|time was up|track ran out)/ },
  { label: "event", sign: "●", words: /./ },
];

let listed; // the live events that are on the page, as JSON
let marked; // how many of a recording's events are shown as passed

/** An element that bears the event's sign. */
function signedAs(tag, text) {
  const { label, sign } = KINDS.find(({ words }) => words.test(text)) ?? KINDS.at(-1);
  const element = make(tag);
  element.dataset.kind = label;
  element.append(make("i", sign, { ariaHidden: "true" }));
  return element;
}

function listItem(tag, when, text) {
  const item = make("li");
  item.appendChild(signedAs(tag, text)).append(make("time", when), make("span", text));
  return item;
}

/** The service's last events, newest first. */
export function showEvents(events) {
  if (listed === JSON.stringify(events)) return;
  listed = JSON.stringify(events);
  const when = (at) => new Date(1e3 * at).toLocaleTimeString("en-GB");
  const items = events.map(({ at, text }) => listItem("div", when(at), text));
  $("events").replaceChildren(...items.reverse());
}

/** All of a recording's events, oldest first. Choosing one calls `seek` with its time. */
export function listRecorded({ events, first_time: first, seconds }, seek) {
  const percent = (span) => `${(100 * span) / (seconds || 1)}%`;
  events.forEach(({ time, text }, n) => {
    const when = `${time.toFixed(2)} s`;
    const item = $("events").appendChild(listItem("button", when, text));
    const mark = $("marks").appendChild(signedAs("button", text));
    mark.append(make("span", mark.dataset.kind));
    mark.title = mark.ariaLabel = `${when}: ${text}`;
    mark.style.left = percent(time - first);
    mark.style.maxWidth = percent((events[n + 1]?.time ?? first + seconds) - time);
    item.firstChild.onclick = mark.onclick = () => seek(time);
  });
}

/** Show that the playhead has passed so many of them, and keep the last of those in view. */
export function showPassed(passed) {
  if (marked === passed) return;
  marked = passed;
  const list = $("events");
  [...list.children].forEach((item, n) => {
    item.classList.toggle("ahead", n >= passed);
    item.ariaCurrent = n === passed - 1;
  });
  const item = list.children[Math.max(passed - 1, 0)];
  if (item) list.scrollTop = item.offsetTop - list.offsetTop - list.clientHeight / 4;
}
