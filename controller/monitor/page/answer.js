// The answer to an order. Each comes with a test of whether it still holds, and goes when it fails.

import { $, make, setMessage, setText } from "./page.js";

const SETTLING = 150; // ms after an answer, by when the ticks must show what the order did

let stillHolds = () => true;
let toldAt = 0;
let latest; // state

/** `text` is shown as it is. `holds` is given the rig's state again and again. */
export function tell(text, holds = () => true) {
  setText($("answer"), text);
  $("answer").classList.remove("refused");
  [stillHolds, toldAt] = [holds, performance.now()];
}

/** `text` may name commands, in backticks. */
export function refuse(text, holds) {
  tell("", holds);
  setMessage($("answer").appendChild(make("span")), text);
  $("answer").classList.add("refused");
}

export function reviewAnswer(state, tickedAt) {
  latest = state;
  if (tickedAt > toldAt + SETTLING && !stillHolds(state)) tell("");
}

/** A test that passes for as long as these parts of the state stay as it first saw them. */
export function whileSame(...keys) {
  let first;
  return (state) => keys.every((key) => state[key] === (first ??= state)[key]);
}

/** A test that passes until the service has gone and come back. */
export function whileConnected() {
  const connections = latest?.connections;
  return (state) => state.connections === connections;
}
