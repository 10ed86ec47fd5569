// The live page. It asks for news whenever it has drawn the last, so it never falls behind.

import { pageTime, setClock } from "./clock.js";
import { connectControls, offer } from "./controls.js";
import { showEvents, showFrames, showLine, showRig, showTiming } from "./dashboard.js";
import { $, NO_MONITOR, route, sentence, setMessage, setText } from "./page.js";
import { confirm, useSocket } from "./stop.js";

const PACE = 30; // ms between an answer and the next question
const STALE = 700; // ms after the last tick
const PATIENCE = 3000; // ms for an answer, before connecting anew
const RETRY = 500; // ms

let rig, status, problem;
let frames = [];
let tickedAt = -Infinity; // on this page's clock

function connect() {
  const url = route("/news");
  url.protocol = "ws:";
  const socket = new WebSocket(url);
  let askedAt;
  let deadline = setTimeout(giveUp, PATIENCE);

  function askForNews() {
    if (socket.readyState !== WebSocket.OPEN) return;
    askedAt = pageTime();
    socket.send("");
    deadline = setTimeout(giveUp, PATIENCE);
  }

  function giveUp() {
    clearTimeout(deadline);
    socket.onopen = socket.onmessage = socket.onclose = null;
    socket.close();
    problem = NO_MONITOR;
    setTimeout(connect, RETRY);
  }

  socket.onclose = giveUp;
  socket.onopen = () => {
    clearTimeout(deadline);
    useSocket(socket);
    askForNews();
  };
  socket.onmessage = ({ data }) => {
    const message = JSON.parse(data);
    if ("pressed" in message) return confirm(message);
    clearTimeout(deadline);
    setTimeout(() => requestAnimationFrame(askForNews), PACE); // a hidden tab asks for nothing
    take(message, askedAt);
  };
}

function take(news, askedAt) {
  problem = news.problem;
  setClock(news.clock, askedAt);
  tickedAt = askedAt.steady - 1e3 * (news.age ?? Infinity); // an answer held up counts as old
  if (news.rig) {
    [rig, frames] = [news.rig, []];
    showRig(rig);
    document.title = `${rig.name} · cartpole`;
  }
  if (news.frames.length) {
    const now = news.frames.at(-1).time;
    frames = frames.concat(news.frames).filter((frame) => frame.time >= now - rig.window);
    showFrames(frames, now);
  }
  if (news.status && rig) showStatus((status = news.status));
  showFreshness();
}

function showStatus({ plant, period, role, timing, recorder, events }) {
  const where = plant === "serial" ? "serial cart" : "simulated cart";
  const watching = role === "operate" ? "" : " · your key may only watch and stop";
  setText($("plant"), `${where} · ${Number((1 / period).toPrecision(3))} Hz${watching}`);
  showTiming(timing);
  showLine("recorder", recorder.summary, recorder.lost);
  const when = (at) => new Date(1e3 * at).toLocaleTimeString("en-GB");
  showEvents(events.map(({ at, text }) => ({ when: when(at), text })));
}

function showFreshness() {
  const age = performance.now() - tickedAt;
  const stale = age > STALE;
  const known = Number.isFinite(age);
  document.body.classList.toggle("stale", stale);
  $("stale").hidden = !stale;
  setText($("connection"), !stale ? "Live" : known ? "Stale" : "Connecting");
  const since = `Stale: no data for ${Math.max(Math.round(age / 1e3), 1)} s. Reconnecting…`;
  if (stale) {
    setText($("stale-title"), known ? since : "Waiting for the service…");
    setMessage($("stale-cause"), sentence(problem ?? "what is shown may no longer be true"));
  }
  offer(frames.at(-1), status, stale && Boolean(problem)); // a mere hiccup swallows no click
}

document.body.dataset.source = "live";
connectControls();
connect();
showFreshness();
setInterval(showFreshness, 100);
