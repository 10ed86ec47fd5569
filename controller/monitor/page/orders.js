// Sending an order, and telling what came of it.

import { refuse, tell, whileConnected, whileSame } from "./answer.js";
import { stamp } from "./clock.js";
import { Silence, ask, sentence } from "./page.js";

const WORKING = { start: "Starting…", home: "Homing…", deploy: "Checking and rehearsing…" };
const MOVING = ["start", "home"];
const MOMENT = ["policy", "mode", "flight", "homed", "remedy"];

let pending = null; // the order whose answer is awaited

/** One at a time, so that hung orders cannot take the connections that STOP needs.
 *
 * Resolves to the monitor's answer, or to nothing if the order failed.
 */
export async function order(op, query = {}, body = undefined) {
  if (pending) return refuse(`\`${pending.op}\` is still under way; wait for it, or press STOP.`);
  const ours = (pending = { op });
  tell(WORKING[op] ?? "");
  try {
    const answer = await ask(`/${op}`, { ...query, at: stamp() }, { method: "POST", body });
    if (!ours.stopped) tell("");
    return answer;
  } catch (error) {
    if (!ours.stopped) explain(op, error);
  } finally {
    if (pending === ours) pending = null;
  }
}

export const underWay = (op) => pending?.op === op;

/** STOP is the answer to an order that moves the cart. Any other still gets its own. */
export function stopWaiting() {
  if (pending) pending.stopped = MOVING.includes(pending.op);
  if (pending?.stopped) tell("");
  pending = null;
}

/** The cause of a silence is left to the amber banner, which goes when the silence does. */
function explain(op, error) {
  const text = error instanceof Silence ? `\`${op}\` got no answer` : error.message;
  refuse(sentence(text), refusalHolds(op));
}

/** A policy's refusal is about its file, and outlasts a run. Any other is about the moment. */
export function refusalHolds(op) {
  const lasting = whileConnected();
  const same = op === "deploy" ? whileSame("policy") : whileSame(...MOMENT);
  const overtaken = (state) => MOVING.includes(op) && (state.owner || state.fault);
  return (state) => lasting(state) && same(state) && !overtaken(state);
}
