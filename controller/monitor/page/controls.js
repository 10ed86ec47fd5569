// The buttons, the space bar and the drop target.

import { stamp } from "./clock.js";
import { $, ask, onClick, sentence, tell } from "./page.js";
import { stop } from "./stop.js";

const WORKING = { start: "Starting…", home: "Homing…", deploy: "Checking and rehearsing…" };
const DOUBLE_CLICK = 600; // ms within which a button's second press, by any means, is the first
let pending = null; // the order whose answer is awaited
let previousPolicy;

/** One at a time, so that hung orders cannot take the connections that STOP needs. */
async function order(op, query, body, done = "") {
  if (pending) return tell(`\`${pending.op}\` is still under way; wait for it, or press STOP.`, true);
  const ours = (pending = { op });
  tell(WORKING[op] ?? "");
  const answer = await ask(`/${op}`, { ...query, at: stamp() }, { method: "POST", body }).then(
    () => [done],
    (error) => [sentence(error.message), true],
  );
  if (pending !== ours) return;
  pending = null;
  tell(...answer);
}

function pressStop() {
  stop();
  pending = null;
  tell("");
}

function connectButton(op, query = () => ({})) {
  let clicked = -Infinity;
  onClick(op, ({ timeStamp }) => {
    if (timeStamp - clicked > DOUBLE_CLICK) order(op, query());
    clicked = timeStamp;
  });
}

/** A message takes room from the controls, and must not push the focused one out of sight. */
function keepFocusInView() {
  const observer = new ResizeObserver(() => {
    if (document.activeElement.matches("main button")) {
      document.activeElement.scrollIntoView({ block: "nearest" });
    }
  });
  for (const part of document.querySelectorAll("body, .banner, #answer")) observer.observe(part);
}

function deploy(files) {
  if (files.length !== 1) return tell("Drop one policy file.", true);
  const [file] = files;
  return order("deploy", { name: file.name }, file, `Deployed ${file.name}.`);
}

export function connectControls() {
  $("stop").addEventListener("click", pressStop);
  for (const op of ["start", "home", "reset", "push"]) connectButton(op);
  connectButton("rollback", () => ({ to: previousPolicy }));
  keepFocusInView();
  // Taken before any element sees it: on a focused Start, the space bar would otherwise start.
  for (const type of ["keydown", "keyup"]) {
    const onKey = (event) => {
      if (event.key !== " " && event.code !== "Space") return;
      event.preventDefault();
      if (type === "keydown" && !event.repeat) pressStop();
    };
    addEventListener(type, onKey, { capture: true });
  }
  onClick("drop", () => $("file").click());
  $("file").addEventListener("change", async ({ target }) => {
    if (target.files.length) await deploy([...target.files]);
    target.value = "";
  });
  // The whole page takes a drop. A near miss would otherwise open the file, and take STOP away.
  for (const type of ["dragover", "dragleave", "drop"]) {
    addEventListener(type, (event) => {
      event.preventDefault();
      document.body.classList.toggle("dragging", type === "dragover");
      if (type === "drop") deploy([...event.dataTransfer.files]);
    });
  }
}

/** Offer only what makes sense now. The service has the last word, and STOP is always offered. */
export function offer(frame, status, cutOff) {
  previousPolicy = frame?.previous_policy;
  const may = !cutOff && frame && status?.role === "operate";
  const sensible = may && {
    start: frame.mode === "idle" && frame.homed && frame.policy,
    home: frame.mode === "idle",
    reset: frame.mode === "fault",
    push: status.plant === "simulated",
    rollback: frame.previous_policy,
    drop: true,
  };
  for (const id of ["start", "home", "reset", "push", "rollback", "drop"]) {
    if ($(id).disabled !== !sensible?.[id]) $(id).disabled = !sensible?.[id];
  }
}
