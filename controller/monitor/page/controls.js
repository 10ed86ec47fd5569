// The buttons, the space bar and the drop target.

import { refuse, tell, whileConnected, whileSame } from "./answer.js";
import { keepFocusInView, scrollByKeys } from "./keyboard.js";
import { declinePolicy, order, stopWaiting } from "./orders.js";
import { $, ignoreStrayClicks, onClick, onSpace, setText } from "./page.js";
import { stop } from "./stop.js";
import { connectTrack, offerTrack } from "./track.js";

const PUSH_AGAIN = 250; // ms; unlike the other orders, a push is often meant twice in a row
let status; // as last shown, so that each button acts on the policy that was seen

function pressStop() {
  stop();
  stopWaiting();
}

async function start() {
  const answer = await order("start", { policy: status.policy });
  if (!answer?.unrecorded) return;
  refuse("order", `This run is not recorded: ${answer.unrecorded}.`, whileSame("flight"));
}

async function deploy(files, isFolder = false) {
  const [file] = files;
  const decline = (name, why) => declinePolicy(name, new Error(`${why}; drop one policy file`));
  if (files.length !== 1) return decline("That", `it has ${files.length} files`);
  if (isFolder) return decline(file.name, "it is a folder");
  const readable = await file.slice(0, 1).arrayBuffer().catch(() => false);
  if (!readable) return decline(file.name, "it cannot be read");
  const answer = await order("deploy", { name: file.name }, file);
  if (!answer) return;
  const [connected, sameName] = [whileConnected(), whileSame("policy_name")];
  const active = (state) => connected(state) && state.policy === answer.policy && sameName(state);
  tell("policy", `Deployed ${file.name}.`, active);
}

export function connectControls() {
  // A hurried press that slips or lingers makes no click, and the Enter key makes nothing else.
  for (const type of ["pointerdown", "click"]) $("stop").addEventListener(type, pressStop);
  onSpace(pressStop);
  ignoreStrayClicks();
  for (const op of ["home", "reset"]) onClick(op, () => order(op));
  onClick("start", start);
  onClick("push", () => order("push"), PUSH_AGAIN);
  onClick("rollback", () => order("rollback", { to: status.previous_policy }));
  onClick("choose", () => order("rollback", { to: status.policy })); // it is named, and stays
  connectTrack();
  keepFocusInView();
  scrollByKeys();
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
      if (type !== "drop") return;
      const { files, items } = event.dataTransfer;
      deploy([...files], [...items].some((item) => item.webkitGetAsEntry()?.isDirectory));
    });
  }
}

/** Enable just the controls that are `sensible` in this state. */
export function offer(sensible, state) {
  for (const id of ["start", "home", "reset", "push", "rollback", "drop"]) {
    if ($(id).disabled !== !sensible[id]) $(id).disabled = !sensible[id];
  }
  $("choose").hidden = !sensible.choose;
  offerTrack(sensible.move ? state : null);
  if (!state) return;
  status = state.status;
  const { previous_policy: id, previous_policy_name: name } = status;
  $("rollback").hidden = !id;
  const alike = !name || name === status.policy_name;
  setText($("rollback"), `Roll back to ${alike ? `${name ?? "policy"} (${id})` : name}`);
}
