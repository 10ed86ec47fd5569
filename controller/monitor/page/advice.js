// What can be done now, and what to do next. Both follow from the state alone.
//
// A state is the newest frame with the `rig` and the `status`, or null while there is no news.

import { balancing } from "./drivers.js";

const othersRun = ({ owner, status }) => owner && owner !== status.holder;

/** The service has the last word, and STOP is always offered. */
export function sensibleOrders(state) {
  if (state?.status.role !== "operate" || othersRun(state)) return {};
  return {
    start: state.mode === "idle" && state.homed && state.policy,
    home: state.mode === "idle",
    reset: state.mode === "fault",
    push: state.status.plant === "simulated" || balancing(state),
    move: balancing(state),
    rollback: state.previous_policy,
    drop: true,
  };
}

/** `monitorGone` is whether it is the monitor, and not the service, that gives no news. */
export function nextStep(state, monitorGone) {
  if (!state && monitorGone) {
    return "With no monitor, `stop` may not get through. In a terminal, run cartpole stop.";
  }
  if (!state) return "Until the service answers, only `stop` can be pressed.";
  const { mode, status, rig } = state;
  if (status.role !== "operate") {
    return "You can watch, and press `stop`. The rest needs a key that may operate.";
  }
  if (othersRun(state)) return "This run is somebody else's. Wait for its end, or press `stop`.";
  if (mode === "fault") return "Do as the red banner says. `reset` then clears the fault.";
  if (mode === "homing") return "Keep clear of the track while the cart finds its place.";
  if (mode === "waiting") return whileWaiting(state);
  if (balancing(state)) {
    return "Click or tap the green band to move the cart, or press `push`. `stop` ends the run.";
  }
  if (mode === "running") return "Keep clear of the track. `stop` ends the run.";
  const steps = [];
  if (!state.homed) steps.push("Let the pole hang free, clear the track, and press `home`.");
  if (!state.policy) steps.push("`start` needs a policy.", training(rig));
  if (steps.length) return steps.join(" ");
  if (status.plant === "simulated") return "Press `start`.";
  return "Keep clear of the track and of the pole's whole circle, and press `start`.";
}

function whileWaiting({ note, status }) {
  if (note?.includes("agent")) return "The run begins with the agent's first command.";
  if (status.plant === "simulated") return "A simulated hand is lifting the pole.";
  return "Lift the pole upright, hold it still, and let go when the cart takes over.";
}

function training({ shipped, name }) {
  const [option, which] = shipped ? [name, ""] : ["FILE", " for your rig's file"];
  const command = `cartpole train lspi --rig ${option} -o my.policy`;
  return `Train one${which}, and drop it on this page: \`${command}\``;
}
