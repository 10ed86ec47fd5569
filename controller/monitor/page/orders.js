// Sending an order, and telling what came of it.

import { refuse, tell, whileConnected, whileSame, withdraw } from "./answer.js";
import { stamp } from "./clock.js";
import { Silence, ask, sentence } from "./page.js";

const WORKING = {
  start: "Starting…",
  home: "Homing…",
  reset: "Resetting…",
  deploy: "Checking and rehearsing…",
};
const MOVING = ["start", "home"];
const SWAPPING = ["deploy", "rollback"];
const MOMENT = ["policy", "mode", "flight", "homed", "remedy"];

const pending = new Set(); // the orders whose answers are awaited

/** One at a time, so that hung orders cannot take the connections that STOP needs.
 *
 * Only a change of policy may go beside a homing. Resolves to the monitor's answer, or to nothing
 * if the order failed.
 */
export async function order(op, query = {}, file = undefined) {
  const fail = (error) => (file ? declinePolicy(file.name, error) : decline(op, error));
  const other = [...pending].find((each) => !(each.op === "home" && SWAPPING.includes(op)));
  if (other) return fail(new Error(`\`${other.op}\` was under way; try again after it`));
  const ours = { op };
  pending.add(ours);
  withdraw("order");
  if (op === "start" || SWAPPING.includes(op)) withdraw("policy");
  if (op in WORKING) tell(op, WORKING[op]);
  try {
    return await ask(`/${op}`, { ...query, at: stamp() }, { method: "POST", body: file });
  } catch (error) {
    if (!ours.stopped) fail(error);
  } finally {
    finish(ours);
  }
}

/** STOP is the answer to an order that moves the cart. Any other still gets its own. */
export function stopWaiting() {
  for (const each of pending) {
    each.stopped = MOVING.includes(each.op);
    finish(each);
  }
}

function finish(order) {
  if (pending.delete(order)) withdraw(order.op);
}

/** About the moment. The cause of a silence is left to the amber banner, which goes with it. */
function decline(op, error) {
  const reason = error instanceof Silence ? `\`${op}\` got no answer` : error.message;
  const [connected, same] = [whileConnected(), whileSame(...MOMENT)];
  const overtaken = (state) => MOVING.includes(op) && (state.owner || state.fault);
  const holds = (state) => connected(state) && same(state) && !overtaken(state);
  refuse("order", sentence(reason), holds);
}

/** It stays for as long as somebody could take another policy for the one that they dropped. */
export function declinePolicy(name, error) {
  const [connected, same] = [whileConnected(), whileSame("policy")];
  const holds = (state) => connected(state) && (same(state) || state.policy_name !== name);
  if (error instanceof Silence) refuse("policy", "", holds, `Deploying ${name} got no answer.`);
  else refuse("policy", sentence(error.message), holds, `${name} was not deployed. `);
}
