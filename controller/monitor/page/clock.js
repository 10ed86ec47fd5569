// The monitor's clock. Each order says when it was given, so that one held up can be told apart.

let reading; // the monitor's clock, and this page's two from just before it was read
let last = -Infinity;

export const pageTime = () => ({ steady: performance.now(), wall: Date.now() });

export function setClock(clock, askedAt) {
  reading = { clock, ...askedAt };
}

/** Now, in the monitor's seconds. It errs late, and no two stamps are alike. */
export function stamp() {
  if (!reading) return undefined;
  const { steady, wall } = pageTime(); // the first may stand still in sleep, the second be set back
  const passed = Math.max(steady - reading.steady, wall - reading.wall) / 1e3;
  return (last = Math.max(reading.clock + passed, last + 1e-3));
}
