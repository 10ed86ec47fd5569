// STOP. A press is sent again and again, until the service confirms it.
//
// Each try goes two ways. A request gets a new connection, in case the news socket hangs. The
// socket is not among the six connections that a browser allows, in case those are all taken.

import { refuse, whileSame } from "./answer.js";
import { stamp } from "./clock.js";
import { $, ask, sentence, setMessage } from "./page.js";

const WARN = 500; // ms after the press
const RETRY = 400; // ms
const PATIENCE = 1600; // ms for one request, so that at most four are open
const LATER_RUN = "A new run began after you pressed STOP. To end it, press STOP again.";

let press = null; // while one is not confirmed: { at, retries, requests }
let warning = null; // its timer
let socket = null;

export function useSocket(open) {
  socket = open;
}

export function stop() {
  forgetPress(); // a later press stops all that an earlier one would
  press = { at: stamp(), retries: setInterval(send, RETRY), requests: new AbortController() };
  send();
  warning ??= setTimeout(() => ($("unconfirmed").hidden = false), WARN);
  $("stop").classList.add("pressed");
}

/** Take the monitor's word that the service has carried out a press. */
export function confirm({ pressed, later_run: laterRun }) {
  if (!press || pressed < press.at) return;
  if (laterRun) {
    const sameRun = whileSame("flight");
    refuse("order", LATER_RUN, (state) => state.owner && sameRun(state));
  }
  forgetPress();
  clearTimeout(warning);
  warning = null;
  $("unconfirmed").hidden = true;
  setMessage($("unconfirmed-cause"), "");
  $("stop").classList.remove("pressed");
}

async function send() {
  const { at, requests } = press;
  if (at !== undefined && socket?.readyState === WebSocket.OPEN) socket.send(`${at}`);
  const signal = impatient(requests.signal);
  try {
    confirm(await ask("/stop", { at }, { method: "POST", signal }));
  } catch (error) {
    if (!signal.aborted) setMessage($("unconfirmed-cause"), sentence(error.message));
  }
}

/** Aborts with `signal`, or when patience ends. Safari has `AbortSignal.any` only from 17.4. */
function impatient(signal) {
  const request = new AbortController();
  const abort = () => request.abort();
  signal.addEventListener("abort", abort, { signal: request.signal });
  setTimeout(abort, PATIENCE);
  return request.signal;
}

function forgetPress() {
  clearInterval(press?.retries);
  press?.requests.abort();
  press = null;
}
