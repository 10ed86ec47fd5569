// Who drives, and who drove for what share of a run.

import { $, setText } from "./page.js";

const NAMES = { policy: "the policy", agent: "the agent", fallback: "the fallback policy" };

export function showDriver({ driver, braked }) {
  const name = driver === "fallback" ? "the fallback; the agent is late" : NAMES[driver];
  setText($("driver"), braked ? "the guard" : (name ?? "–"));
  $("driver").classList.toggle("warn", braked || driver === "fallback");
}

/** `drivers` counts each one's ticks. */
export function showShares(id, drivers) {
  const drove = Object.entries(drivers ?? {}).filter(([, ticks]) => ticks);
  const total = drove.reduce((sum, [, ticks]) => sum + ticks, 0);
  const shares = drove
    .sort(([, these], [, those]) => those - these)
    .map(([who, ticks]) => `${NAMES[who]} ${percent(ticks / total)}`);
  setText($(id), shares.join(", ") || "–");
  $(id).classList.toggle("warn", drivers?.fallback > 0);
}

/** Only none is 0%, and only all is 100%. */
function percent(share) {
  return share === 1 ? "100%" : `${Math.min(Math.max(100 * share, 0.1), 99.9).toFixed(1)}%`;
}
