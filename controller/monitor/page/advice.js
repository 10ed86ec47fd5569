// What can be done now, and what to do next. Both follow from the state alone.
//
// A state is the newest frame with the `rig`, the `status` and whether the pole is `swinging`,
// or null while there is no news.

import { balancing } from "./commanders.js";

const KEEP_CLEAR = "Keep clear of the track and of the pole's whole circle";

const othersRun = ({ owner, status }) => owner && owner !== status.holder;
const othersTurn = ({ status }) => status.turn && status.turn.holder !== status.holder;
const othersPolicy = ({ status }) => status.policy && status.policy !== status.chosen_policy;

/** The service has the last word, and STOP is always offered. */
export function sensibleOrders(state) {
  if (state?.status.role !== "operate" || othersRun(state) || othersTurn(state)) return {};
  const steady = balancing(state) && !state.swinging;
  return {
    start: state.mode === "idle" && state.homed && state.policy && !othersPolicy(state),
    choose: othersPolicy(state),
    home: state.mode === "idle",
    reset: state.mode === "fault",
    push: state.status.plant === "simulated" || steady,
    move: steady,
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
  if (state.swinging) return `This run swings the pole up. ${KEEP_CLEAR}. \`stop\` ends it.`;
  if (status.role !== "operate") {
    return "You can watch, and press `stop`. The rest needs a key that may operate.";
  }
  if (othersTurn(state)) return "It is somebody else's turn. You can watch, and press `stop`.";
  if (othersRun(state)) return "This run is somebody else's. Wait for its end, or press `stop`.";
  if (mode === "fault") return "Do as the red banner says. `reset` then clears the fault.";
  if (mode === "homing") return `${KEEP_CLEAR}, while the cart finds its place.`;
  if (mode === "waiting") return whileWaiting(state);
  if (balancing(state)) {
    return "Click or tap the green band to move the cart, or press `push`. `stop` ends the run.";
  }
  if (mode === "running") return "Keep clear of the track. `stop` ends the run.";
  const steps = [];
  if (!state.homed) steps.push("Let the pole hang free, clear the track, and press `home`.");
  if (!state.policy) steps.push("`start` needs a policy.", training(rig));
  if (othersPolicy(state)) {
    steps.push("Somebody else chose the policy. Drop your own, or press `choose` below.");
  }
  if (steps.length) return steps.join(" ");
  return beforeStart(status);
}

/** It says what the policy will do, so that nobody reaches for a pole that is about to swing. */
function beforeStart({ plant, policy_task: task }) {
  const simulated = plant === "simulated";
  const press = simulated ? "Press `start`." : `${KEEP_CLEAR}, and press \`start\`.`;
  if (task === "swing-up") return `${press} This policy swings the pole up at once.`;
  if (task !== "balance" || simulated) return press;
  return `${press} You will be asked to lift the pole.`;
}

function whileWaiting({ awaits, status }) {
  if (awaits === "agent") return "The run begins with the agent's first command.";
  if (status.plant === "simulated") return "A simulated hand is lifting the pole.";
  return "Lift the pole upright, hold it still, and let go when the cart takes over.";
}

function training({ shipped, name }) {
  const [option, which] = shipped ? [name, ""] : ["FILE", " for your rig's file"];
  const command = `cartpole train lspi --rig ${option} -o my.policy`;
  return `Train one${which}, and drop it on this page: \`${command}\``;
}
