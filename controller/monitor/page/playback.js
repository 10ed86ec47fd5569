// A recording, played back.

import { tell } from "./answer.js";
import { showFrames, showLine, showRig, showTiming } from "./dashboard.js";
import { showShares } from "./commanders.js";
import { listRecorded, showPassed } from "./events.js";
import { scrollByKeys } from "./keyboard.js";
import { markRecorded } from "./marks.js";
import { $, count, ignoreStrayClicks, onSpace, plantName, setText } from "./page.js";
import { Windows, insist, replaced } from "./windows.js";

const ROUNDING = 1e-6; // s
const LONGEST_LEAP = 0.25; // s of playing between two drawings, however long the browser took

const recording = await insist("/recording");
const { rig, name, summary } = recording;
const windows = new Windows(recording);
const [first, last] = [summary.first_time, summary.first_time + summary.seconds];
let at = first; // the playhead, in s on the plant's clock, as in an export
let steps = 0; // ticks that it has yet to step, forward or back
let playing = false;
let drawnAt = null;

/** Whatever has been fetched is drawn, even if a hand has dragged the playhead on meanwhile. */
async function animate() {
  let before;
  for (;;) {
    const now = await new Promise(requestAnimationFrame);
    if (playing && at === drawnAt) {
      moveTo(at + Math.min((now - before) / 1e3, LONGEST_LEAP) * $("speed").value);
      if (at === last) play(false);
    }
    before = now;
    while (steps) await step();
    if (at === drawnAt) continue;
    const moment = (drawnAt = at);
    draw(await windows.around(moment), moment);
  }
}

function draw(frames, moment) {
  const now = moment + ROUNDING;
  const recent = frames.filter(({ time }) => time <= now && time >= now - rig.window);
  showFrames(recent, now);
  showPassed(summary.events.filter(({ time }) => time <= now).length);
  if (moment === at) showClock(recent.at(-1));
}

/** With no frame, it is the playhead's time. */
function showClock(frame) {
  setText($("time"), `${(frame?.time ?? at).toFixed(3)} s`);
  setText($("tick"), `tick ${frame?.tick ?? "–"}`);
}

/** To the frame before or after the one shown. Where many ticks were lost, a window toward it. */
async function step() {
  const from = at;
  const frames = await windows.around(from, true);
  if (at !== from || !steps) return;
  const way = Math.sign(steps);
  const shown = frames.findLastIndex(({ time }) => time <= at + ROUNDING);
  steps -= way;
  moveTo(frames[shown + way]?.time ?? at + way * rig.window);
}

function moveTo(time) {
  at = Math.min(Math.max(time, first), last);
  $("scrubber").value = at - first;
}

function scrub() {
  moveTo(first + Number($("scrubber").value));
  showClock();
  drawnAt = null;
}

function play(on) {
  if (on && at >= last - ROUNDING) moveTo(first);
  playing = on;
  setText($("play"), on ? "Pause" : "Play");
}

function pauseAt(time) {
  play(false);
  steps = 0;
  moveTo(time);
}

function stepBy(ticks) {
  play(false);
  steps += ticks;
}

function onKey(event) {
  const way = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!way || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  stepBy(way * (event.shiftKey ? Math.round(1 / rig.period) : 1));
}

function showSummary() {
  const { owner, lost, notes, rms_angle_deg: rms } = summary;
  const started = new Date(summary.started).toLocaleString("en-GB");
  setText($("connection"), "Recording");
  setText($("plant"), `${plantName(summary.plant)} · ${name}`);
  setText($("name"), summary.run_name ?? "–");
  showShares("all-shares", summary.drivers);
  setText($("started"), started + (owner ? `, by ${owner}` : ""));
  setText($("upright"), `${summary.upright_s.toFixed(1)} s of ${summary.running_s.toFixed(1)} s`);
  setText($("rms"), rms === null ? "–" : `${rms.toFixed(2)}°`);
  setText($("ending"), summary.ending ?? "–");
  const kept = `${count(summary.ticks)} ticks kept, ${count(lost)} lost`;
  showLine("recorder", [kept, ...notes].join("; "), lost || notes.length);
  showTiming({ ...summary.timing, ticks: summary.ticks });
}

document.body.dataset.source = "playback";
document.title = `${name} · ${rig.name}`;
showRig(rig);
showSummary();
listRecorded(summary, pauseAt);
markRecorded(summary, pauseAt);
if (replaced) tell("file", `${name} was recorded again. This is the new run.`);
$("scrubber").max = summary.seconds;
$("scrubber").addEventListener("input", scrub);
$("back").addEventListener("click", () => stepBy(-1));
$("on").addEventListener("click", () => stepBy(1));
addEventListener("keydown", onKey);
ignoreStrayClicks();
scrollByKeys();
$("play").addEventListener("click", ({ detail }) => detail < 2 && play(!playing));
onSpace(() => play(!playing));
play(true);
animate();
windows.watch();
