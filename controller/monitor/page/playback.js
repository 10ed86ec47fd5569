// A recording, played back. It is fetched a window at a time, around the scrubber.

import { showFrames, showLine, showRig, showTiming } from "./dashboard.js";
import { showShares } from "./drivers.js";
import { listRecorded, showPassed } from "./events.js";
import {
  $, ask, count, onClick, onSpace, plantName, sentence, setMessage, setText,
} from "./page.js";

const ROUNDING = 1e-6; // s

const { rig, name, summary } = await ask("/recording");
const windows = new Map(); // by number: the frames, once they have come
const [first, last] = [summary.first_time, summary.first_time + summary.seconds];
let at = first; // the playhead, in s on the plant's clock, as in an export
let steps = 0; // ticks that it has yet to step, forward or back
let playing = false;
let drawnAt = null;
let fetching = false;

/** Fetch one of the windows that are wanted and missing, and forget the rest. */
async function keep(wanted) {
  for (const number of windows.keys()) if (!wanted.includes(number)) windows.delete(number);
  const number = wanted.find((each) => !windows.has(each));
  if (fetching || number === undefined) return;
  fetching = true;
  try {
    windows.set(number, await ask("/window", { number }));
    $("stale").hidden = true;
  } catch (error) {
    $("stale").hidden = false;
    setText($("stale-title"), "The recording cannot be fetched");
    setMessage($("stale-cause"), sentence(error.message));
    await new Promise((resume) => setTimeout(resume, 1000));
  }
  fetching = false;
}

/** The frames around the playhead, or nothing until they have come. */
function framesAtHand() {
  const here = Math.floor((at - first) / rig.window);
  const exists = (number) => number >= 0 && number * rig.window <= summary.seconds;
  const around = [here, here - 1, here + 1].filter(exists);
  keep(around);
  const needed = steps ? around : around.filter((number) => number <= here);
  if (!needed.every((number) => windows.has(number))) return null;
  return around.sort((a, b) => a - b).flatMap((number) => windows.get(number) ?? []);
}

function draw(frames) {
  const now = (drawnAt = at) + ROUNDING;
  const recent = frames.filter(({ time }) => time <= now && time >= now - rig.window);
  const frame = recent.at(-1);
  showFrames(recent, now);
  showPassed(summary.events.filter(({ time }) => time <= now).length);
  setText($("time"), `${(frame?.time ?? at).toFixed(3)} s`);
  setText($("tick"), `tick ${frame?.tick ?? "–"}`);
  $("scrubber").value = at - first;
}

/** To the frame before or after the one shown. Where many ticks were lost, a window toward it. */
function step(frames) {
  const way = Math.sign(steps);
  const shown = frames.findLastIndex(({ time }) => time <= at + ROUNDING);
  steps -= way;
  moveTo(frames[shown + way]?.time ?? at + way * rig.window);
}

function moveTo(time) {
  at = Math.min(Math.max(time, first), last);
}

function animate(now, before = now) {
  if (playing && at === drawnAt) {
    moveTo(at + Math.min((now - before) / 1e3, 0.25) * $("speed").value);
    if (at === last) play(false);
  }
  let frames;
  while (steps && (frames = framesAtHand())) step(frames);
  if ((frames = framesAtHand()) && at !== drawnAt) draw(frames);
  requestAnimationFrame((next) => animate(next, now));
}

function play(on) {
  if (on && at >= last - ROUNDING) at = first;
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
$("scrubber").max = summary.seconds;
$("scrubber").addEventListener("input", () => moveTo(first + Number($("scrubber").value)));
$("back").addEventListener("click", () => stepBy(-1));
$("on").addEventListener("click", () => stepBy(1));
addEventListener("keydown", onKey);
onClick("play", () => play(!playing));
onSpace(() => play(!playing));
play(true);
requestAnimationFrame(animate);
