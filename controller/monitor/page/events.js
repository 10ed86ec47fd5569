// The list of events, live or recorded.

import { $, count, make, setText } from "./page.js";

const SIGNS = { fault: "✕", policy: "◆", push: "↯", target: "▼", start: "►", stop: "■", event: "●" };
// For each kind in `controller.loop.events`. Any other is a plain event.
const LABELS = {
  deployed: "policy",
  "rolled-back": "policy",
  began: "start",
  "took-over": "start",
  pushed: "push",
  moved: "target",
  sine: "target",
  finished: "stop",
  abandoned: "stop",
  stopped: "stop",
  lost: "stop",
  fault: "fault",
};

let listed; // the live events that are on the page, as JSON
let marked; // how many of a recording's events are shown as passed

/** An element that bears the event's sign. */
export function signedAs(tag, { kind }) {
  const element = make(tag);
  element.dataset.kind = LABELS[kind] ?? "event";
  element.append(make("i", SIGNS[element.dataset.kind], { ariaHidden: "true" }));
  return element;
}

function listItem(tag, when, event) {
  const item = make("li");
  item.appendChild(signedAs(tag, event)).append(make("time", when), make("span", event.text));
  return item;
}

/** The service's last events, newest first. */
export function showEvents(events) {
  if (listed === JSON.stringify(events)) return;
  listed = JSON.stringify(events);
  const when = ({ at }) => new Date(1e3 * at).toLocaleTimeString("en-GB");
  $("events").replaceChildren(...events.map((each) => listItem("div", when(each), each)).reverse());
}

/** A recording's events, oldest first. Choosing one calls `seek` with its time. */
export function listRecorded({ events, events_left_out: leftOut }, seek) {
  for (const event of events) {
    const item = $("events").appendChild(listItem("button", `${event.time.toFixed(2)} s`, event));
    item.firstChild.onclick = () => seek(event.time);
  }
  $("left-out").hidden = !leftOut;
  const shown = `The last ${count(events.length)} of ${count(events.length + leftOut)} are shown`;
  setText($("left-out"), `${shown}, and the rest left out. An export has them all.`);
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
  if (!item) return;
  // A line that can be seen stays where it is, since the pointer may be on it.
  const top = item.offsetTop - list.offsetTop;
  const seen = top + item.offsetHeight > list.scrollTop && top < list.scrollTop + list.clientHeight;
  if (!seen) list.scrollTop = top - list.clientHeight / 4;
}
