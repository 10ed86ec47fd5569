"""Teach Stable-Baselines3's PPO to swing up the service's rig in simulation, let it drive the
plant, and then deploy it as a policy file, which needs neither PyTorch nor this program.

    pip install stable-baselines3 onnx onnxscript
    cartpole serve                                  # in another terminal
    python examples/stable_baselines3_ppo.py        # writes ppo.onnx and ppo.policy

Deploy a swing-up policy of ours first, and it will act whenever PPO is late.
"""

import gymnasium
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import VecEnvWrapper, VecNormalize

import controller
import policies
from sim.dynamics import State
from sim.rig import Rig
from sim.scales import momentum, scales_of
from sim.stable_baselines import CartPoleVecEnv

TRAINING_STEPS = 2_500_000
EPISODE_SECONDS = 14.8  # from 15 s on, a pole that is not up ends the episode as a failure
LIVE_SECONDS = 20


class Features(BaseFeaturesExtractor):
    """A network learns best from numbers near 1. As part of the policy, this is exported too."""

    def __init__(self, space: gymnasium.Space, rig: Rig) -> None:
        super().__init__(space, features_dim=7)
        scales = scales_of(rig)
        self.ranges, self.omega = scales.ranges, scales.omega

    def forward(self, state: torch.Tensor) -> torch.Tensor:
        x, x_dot, theta, theta_dot = state.split(1, dim=1)
        cart = x / self.ranges.x, x_dot / self.ranges.x_dot
        swing = theta.sin(), theta.cos(), theta_dot / self.omega
        balance = (theta / self.ranges.theta).tanh(), (theta_dot / self.ranges.theta_dot).tanh()
        return torch.cat([*cart, *swing, *balance], dim=1)


class Shaped(VecEnvWrapper):
    """Paid for height alone, PPO spins the pole. So pay for the right energy, and for standing."""

    def reset(self) -> np.ndarray:
        return self.venv.reset()

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict]]:
        observations, rewards, dones, infos = self.venv.step_wait()
        s, scales = State(*observations.T), scales_of(self.venv.rig)
        cos = np.cos(s.theta)
        turning = momentum(scales, s, cos) / (scales.length * scales.omega)
        energy = turning**2 / 4 + (1 + cos) / 2  # 0 hanging at rest, 1 with just enough to stand
        swinging = 1 - np.minimum(abs(np.sqrt(energy) - 1), 1)
        standing = np.exp(-((s.theta / 0.3) ** 2) - (3 * s.theta_dot / scales.omega) ** 2)
        bonus = np.where(dones, 0, 2 * (swinging + standing))  # if done, s is the next episode's
        return observations, rewards + bonus, dones, infos


def train(rig: Rig, seed: int = 0) -> PPO:
    steps = round(EPISODE_SECONDS / rig.loop.period)
    envs = CartPoleVecEnv(128, rig, task="swing-up", spread=0.1, max_episode_steps=steps)
    agent = PPO(
        "MlpPolicy",
        VecNormalize(Shaped(envs), norm_obs=False, gamma=0.96),  # it scales only the rewards
        learning_rate=lambda remaining: 3e-3 * remaining,
        n_steps=64,
        batch_size=512,
        n_epochs=5,
        gamma=0.96,
        gae_lambda=0.8,
        ent_coef=0.005,
        policy_kwargs={
            "features_extractor_class": Features,
            "features_extractor_kwargs": {"rig": rig},
            "log_std_init": -0.5,
        },
        seed=seed,
    )
    return agent.learn(TRAINING_STEPS)


def drive(agent: PPO, live: gymnasium.Env) -> None:
    (observation, info), steps = live.reset(options={"name": "PPO"}), 0
    while steps * live.unwrapped.rig.loop.period < LIVE_SECONDS and "ending" not in info:
        action, _ = agent.predict(observation, deterministic=True)
        observation, _, _, _, info = live.step(action)
        steps += 1
    ending = info.get("ending", "up and balanced")
    print(f"{steps} steps; {ending}. PPO drove {info['agent_share']:.1%} of the ticks")


class Exported(torch.nn.Module):
    """From the state in SI units to the mean action."""

    def __init__(self, agent: PPO) -> None:
        super().__init__()
        self.policy = agent.policy.cpu()

    def forward(self, state: torch.Tensor) -> torch.Tensor:
        return self.policy(state, deterministic=True)[0]


def main() -> None:
    torch.set_num_threads(1)  # quicker for so small a network, and leaves the loop a core
    with gymnasium.make("controller.env:CartPoleHIL/Live-v0", task="swing-up") as live:
        rig = live.unwrapped.rig
        print(f"Training for {rig.name}, which takes a few minutes")
        agent = train(rig)
        print("Swinging up")
        drive(agent, live)

    torch.distributions.Distribution.set_default_validate_args(False)  # checks cannot be exported
    torch.onnx.export(Exported(agent).eval(), torch.zeros(1, 4), "ppo.onnx", verbose=False)

    policy = policies.from_onnx("ppo.onnx", rig, task="swing-up")  # as `cartpole import`
    policy.save("ppo.policy")
    print(f"Imported: {policy.evaluation.success_rate:.1%} of simulated episodes succeed")
    with controller.Client() as client:
        client.deploy("ppo.policy")  # as `cartpole deploy ppo.policy`
    print("Deployed; `cartpole start` runs it")


if __name__ == "__main__":
    main()
