// Answers to orders. Each comes with a test of whether it still holds, and goes when it fails.
//
// Each topic has a line of its own, so that the end of one order erases nothing said of another.

import { $, make, setMessage } from "./page.js";

const SETTLING = 150; // ms after an answer, by when the ticks must show what the order did

const answers = new Map(); // by topic: { line, holds, toldAt }
let latest; // state

/** `text` is shown as it is. `holds` is given the rig's state again and again. */
export function tell(topic, text, holds = () => true) {
  withdraw(topic);
  const line = $("answer").appendChild(make("p", text));
  answers.set(topic, { line, holds, toldAt: performance.now() });
  return line;
}

/** `reason` may name commands, in backticks. `lead` comes before it, as it is. */
export function refuse(topic, reason, holds, lead = "") {
  const line = tell(topic, lead, holds);
  setMessage(line.appendChild(make("span")), reason);
  line.className = "refused";
}

export function withdraw(topic) {
  answers.get(topic)?.line.remove();
  answers.delete(topic);
}

export function reviewAnswers(state, tickedAt) {
  latest = state;
  for (const [topic, { holds, toldAt }] of answers) {
    if (tickedAt > toldAt + SETTLING && !holds(state)) withdraw(topic);
  }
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
