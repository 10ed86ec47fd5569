"""Train Stable-Baselines3's PPO on the service's rig in simulation, let it drive the plant, and
then deploy it as a policy file, which needs neither PyTorch nor this program.

    pip install stable-baselines3 onnx onnxscript
    cartpole serve                                  # in another terminal
    python examples/stable_baselines3_ppo.py        # writes ppo.onnx and ppo.policy

Deploy a policy of ours first, and it will catch the pole whenever PPO is late.
"""

import gymnasium
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env

import controller
import policies
from sim.rig import Rig
from sim.scales import scales_of

TRAINING_STEPS = 200_000
LIVE_SECONDS = 20


def ranges_of(rig: Rig) -> np.ndarray:
    """A network learns best from numbers near 1, so the state is divided by these."""
    return np.array(scales_of(rig).ranges, np.float32)


def scaled(env: gymnasium.Env) -> gymnasium.Env:
    ranges = ranges_of(env.unwrapped.rig)
    return gymnasium.wrappers.TransformObservation(env, lambda s: s / ranges, env.observation_space)


def train(rig: Rig) -> PPO:
    def simulated() -> gymnasium.Env:
        name = "sim.env:CartPoleHIL/Balance-v0"
        return scaled(gymnasium.make(name, rig=rig, spread=0.1, max_episode_steps=500))

    envs = make_vec_env(simulated, n_envs=16, seed=0)
    options = {"log_std_init": -1.0}
    agent = PPO("MlpPolicy", envs, 1e-3, n_steps=256, batch_size=512, policy_kwargs=options, seed=0)
    return agent.learn(TRAINING_STEPS)


def drive(agent: PPO, live: gymnasium.Env) -> None:
    (observation, info), steps = live.reset(options={"name": "PPO"}), 0
    while steps * live.unwrapped.rig.loop.period < LIVE_SECONDS and "ending" not in info:
        action, _ = agent.predict(observation, deterministic=True)
        observation, _, _, _, info = live.step(action)
        steps += 1
    ending = info.get("ending", "still balanced")
    print(f"{steps} steps; {ending}. PPO drove {info['agent_share']:.1%} of the ticks")


class Exported(torch.nn.Module):
    """From the state in SI units to the mean action."""

    def __init__(self, agent: PPO, rig: Rig) -> None:
        super().__init__()
        self.policy, self.ranges = agent.policy.cpu(), torch.tensor(ranges_of(rig))

    def forward(self, state: torch.Tensor) -> torch.Tensor:
        return self.policy(state / self.ranges, deterministic=True)[0]


def main() -> None:
    torch.set_num_threads(1)  # quicker for so small a network, and leaves the loop a core
    with scaled(gymnasium.make("controller.env:CartPoleHIL/Live-v0")) as live:
        rig = live.unwrapped.rig
        print(f"Training for {rig.name}")
        agent = train(rig)
        print("Hold the pole upright")
        drive(agent, live)

    torch.distributions.Distribution.set_default_validate_args(False)  # checks cannot be exported
    torch.onnx.export(Exported(agent, rig).eval(), torch.zeros(1, 4), "ppo.onnx", verbose=False)

    policy = policies.from_onnx("ppo.onnx", rig)  # as `cartpole import ppo.onnx -o ppo.policy`
    policy.save("ppo.policy")
    print(f"Imported: {policy.evaluation.success_rate:.1%} of simulated episodes succeed")
    with controller.Client() as client:
        client.deploy("ppo.policy")  # as `cartpole deploy ppo.policy`
    print("Deployed; `cartpole start` runs it")


if __name__ == "__main__":
    main()
