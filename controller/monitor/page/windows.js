// A recording's frames, fetched a window at a time. Only those near the playhead are kept.

import { $, ask, sentence, setMessage, setText } from "./page.js";

const RETRY = 1000; // ms
const LOOK_AGAIN = 1000; // ms between two questions whether the file still holds this run
const REPLACED = "#recorded-again"; // tells the page that is loaded anew why it was

/** Whether this page was loaded because the file had been recorded again. */
export const replaced = location.hash === REPLACED;
if (replaced) history.replaceState(null, "", location.search);

/** As `ask`, but it says what is wrong and tries again until the answer comes. */
export async function insist(path, query) {
  for (;;) {
    try {
      const answer = await ask(path, query);
      $("stale").hidden = true;
      return answer;
    } catch (error) {
      $("stale").hidden = false;
      setText($("stale-title"), "The recording cannot be fetched");
      setMessage($("stale-cause"), sentence(error.message));
      await pause(RETRY);
    }
  }
}

const pause = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));

export class Windows {
  kept = new Map(); // by number: a promise of its frames

  constructor({ run, rig, summary }) {
    Object.assign(this, { run, length: rig.window, summary });
  }

  /** The frames from a window before `time` up to it, and with `beyond` for a window after it. */
  async around(time, beyond) {
    const here = Math.floor((time - this.summary.first_time) / this.length);
    const exists = (number) => number >= 0 && number * this.length <= this.summary.seconds;
    const near = [here - 1, here, here + 1].filter(exists);
    for (const number of this.kept.keys()) if (!near.includes(number)) this.kept.delete(number);
    if (this.kept.has(here) && exists(here + 1)) this.get(here + 1); // ahead of need
    const needed = near.filter((number) => beyond || number <= here);
    return (await Promise.all(needed.map((number) => this.get(number)))).flat();
  }

  get(number) {
    if (!this.kept.has(number)) this.kept.set(number, this.fetch(number));
    return this.kept.get(number);
  }

  /** Another run's frames never reach a page that gives this run's verdict. */
  async fetch(number) {
    const { run, frames } = await insist("/window", { number });
    await this.require(run);
    return frames;
  }

  /** For ever. A page that is paused, or has all of a short run, fetches nothing else. */
  async watch() {
    for (;;) {
      await pause(LOOK_AGAIN);
      await this.require((await ask("/run").catch(() => this)).run);
    }
  }

  /** If it is another run, the page is loaded anew, and this never resolves. */
  async require(run) {
    if (run === this.run) return;
    location.hash = REPLACED;
    location.reload();
    return new Promise(() => {});
  }
}
