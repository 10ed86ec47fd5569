// A recording, played back. It is fetched a window at a time, around the scrubber.

import { showEvents, showFrames, showLine, showRig, showTiming } from "./dashboard.js";
import { showShares } from "./drivers.js";
import { $, ask, count, onClick, sentence, setText } from "./page.js";

const { rig, name, summary } = await ask("/recording");
const windows = new Map(); // by number: the frames, once they have come
let at = 0; // s from the first tick
let playing = false;
let drawnAt = null;
let fetching = false;

function clock(seconds) {
  const tenths = Math.round(10 * seconds);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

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
    setText($("stale-title"), sentence(error.message));
    await new Promise((resume) => setTimeout(resume, 1000));
  }
  fetching = false;
}

/** Returns whether the frames for this moment were at hand. */
function draw() {
  const here = Math.floor(at / rig.window);
  const exists = (number) => number >= 0 && number * rig.window <= summary.seconds;
  const needed = [here - 1, here].filter(exists);
  keep([...needed, here + 1].filter(exists));
  setText($("clock"), `${clock(at)} / ${clock(summary.seconds)}`);
  if (!needed.every((number) => windows.has(number))) return false;
  if (at === drawnAt) return true;
  const now = summary.first_time + (drawnAt = at) + 1e-6;
  const recent = ({ time }) => time <= now && time >= now - rig.window;
  showFrames(needed.flatMap((number) => windows.get(number)).filter(recent), now);
  const past = summary.events.filter(({ time }) => time <= now);
  showEvents(past.map(({ time, text }) => ({ when: clock(time - summary.first_time), text })));
  return true;
}

function animate(now, before = now) {
  if (draw() && playing) {
    const step = Math.min((now - before) / 1e3, 0.25) * $("speed").value;
    $("scrubber").value = at = Math.min(at + step, summary.seconds);
    if (at === summary.seconds) play(false);
  }
  requestAnimationFrame((next) => animate(next, now));
}

function play(on) {
  if (on && at >= summary.seconds) at = 0;
  playing = on;
  setText($("play"), on ? "Pause" : "Play");
}

function showSummary() {
  const { owner, lost, notes, rms_angle_deg: rms } = summary;
  const started = new Date(summary.started).toLocaleString("en-GB");
  setText($("connection"), "Recording");
  setText($("plant"), `${summary.plant} cart · ${name}`);
  setText($("name"), summary.run_name ?? "–");
  showShares("all-shares", summary.drivers);
  setText($("started"), started + (owner ? `, by ${owner}` : ""));
  setText($("upright"), `${summary.upright_s.toFixed(1)} s of ${summary.running_s.toFixed(1)} s`);
  setText($("rms"), rms === null ? "–" : `${rms.toFixed(2)}°`);
  setText($("ending"), summary.ending ?? "–");
  const kept = `${count(summary.ticks)} ticks kept, ${count(lost)} lost`;
  showLine("recorder", [kept, ...notes].join("; "), lost || notes.length);
  showTiming({ ...summary.timing, ticks: summary.ticks });
  for (const { time } of summary.events) {
    const mark = $("marks").appendChild(document.createElement("i"));
    mark.style.left = `${(100 * (time - summary.first_time)) / summary.seconds}%`;
  }
}

document.body.dataset.source = "playback";
document.title = `${name} · ${rig.name}`;
showRig(rig);
showSummary();
Object.assign($("scrubber"), { max: summary.seconds, step: rig.period });
$("scrubber").addEventListener("input", () => (at = Number($("scrubber").value)));
onClick("play", () => play(!playing));
play(true);
requestAnimationFrame(animate);
