// A recording's events, as marks under the scrubber. No mark covers another.

import { signedAs } from "./events.js";
import { $, make } from "./page.js";

const SIZE = 24; // px each way: the least that a finger can hit
const ROWS = [0, 1, 2];
const ENDINGS = ["fault", "stop"];

/** Choosing one calls `seek` with its time. */
export function markRecorded({ events, first_time: first, seconds }, seek) {
  const marks = events.map((event) => {
    const button = $("marks").appendChild(signedAs("button", event));
    button.append(make("span", button.dataset.kind));
    button.title = button.ariaLabel = `${event.time.toFixed(2)} s: ${event.text}`;
    button.onclick = () => seek(event.time);
    return { button, share: (event.time - first) / (seconds || 1) };
  });
  // Room goes first to the ends of runs, and then to the latest events, which led up to the last.
  const isEnding = ({ button }) => ENDINGS.includes(button.dataset.kind);
  marks.reverse().sort((one, other) => isEnding(other) - isEnding(one));
  new ResizeObserver(() => arrange(marks)).observe($("scrubber"));
}

/** Each takes the first row with room at its time. Of a crowd of one kind, one mark is enough. */
function arrange(marks) {
  const width = $("marks").clientWidth;
  const placed = [];
  for (const { button, share } of marks) {
    const [x, kind] = [share * width, button.dataset.kind];
    const near = placed.filter((other) => Math.abs(other.x - x) < SIZE);
    const row = ROWS.find((each) => near.every((other) => other.row !== each));
    button.hidden = row === undefined || near.some((other) => other.kind === kind);
    if (!button.hidden) placed.push({ button, kind, x, row });
  }
  for (const { button, x, row } of placed) {
    const later = placed.filter((other) => other.row === row && other.x > x);
    const room = Math.min(width + SIZE, ...later.map((other) => other.x)) - x;
    Object.assign(button.style, { left: `${x}px`, top: `${row * SIZE}px`, maxWidth: `${room}px` });
  }
  $("marks").style.height = `${SIZE * new Set(placed.map(({ row }) => row)).size}px`;
}
