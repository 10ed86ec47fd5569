// The buttons, the space bar and the drop target.

import { refuse, tell, whileConnected, whileSame } from "./answer.js";
import { order, refusalHolds, stopWaiting, underWay } from "./orders.js";
import { $, onClick, onSpace, setText } from "./page.js";
import { stop } from "./stop.js";
import { connectTrack, offerTrack } from "./track.js";

const DOUBLE_CLICK = 600; // ms within which a button's second press, by any means, is the first
let previousPolicy;

function pressStop() {
  stop();
  stopWaiting();
}

function connectButton(op, query = () => ({})) {
  let clicked = -Infinity;
  onClick(op, ({ timeStamp }) => {
    if (timeStamp - clicked > DOUBLE_CLICK && !underWay(op)) order(op, query());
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

async function deploy(files, isFolder = false) {
  const decline = (text) => refuse(text, refusalHolds("deploy"));
  if (files.length !== 1) return decline("Drop one policy file.");
  const [file] = files;
  if (isFolder) return decline(`${file.name} is a folder. Drop one policy file.`);
  const readable = await file.slice(0, 1).arrayBuffer().catch(() => false);
  if (!readable) return decline(`${file.name} cannot be read. Drop one policy file.`);
  const answer = await order("deploy", { name: file.name }, file);
  if (!answer) return;
  const [connected, sameName] = [whileConnected(), whileSame("policy_name")];
  const active = (state) => connected(state) && state.policy === answer.policy && sameName(state);
  tell(`Deployed ${file.name}.`, active);
}

export function connectControls() {
  // A hurried press that slips or lingers makes no click, and the Enter key makes nothing else.
  for (const type of ["pointerdown", "click"]) $("stop").addEventListener(type, pressStop);
  onSpace(pressStop);
  for (const op of ["start", "home", "reset", "push"]) connectButton(op);
  connectButton("rollback", () => ({ to: previousPolicy }));
  connectTrack();
  keepFocusInView();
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
  offerTrack(sensible.move ? state : null);
  if (!state) return;
  // The id and the name are from one status, so that the button does what it says.
  const { previous_policy: id, previous_policy_name: name } = state.status;
  previousPolicy = id;
  $("rollback").hidden = !id;
  const alike = !name || name === state.status.policy_name;
  setText($("rollback"), `Roll back to ${alike ? `${name ?? "policy"} (${id})` : name}`);
}
