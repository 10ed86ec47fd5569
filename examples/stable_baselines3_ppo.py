"""Train Stable-Baselines3's PPO on the service's rig in simulation, then let it drive the plant.

    pip install stable-baselines3
    cartpole serve                                  # in another terminal
    python examples/stable_baselines3_ppo.py

Deploy a policy of ours first, and it will catch the pole whenever PPO is late.
"""

import gymnasium
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env

from sim.scales import scales_of

TRAINING_STEPS = 200_000
LIVE_SECONDS = 20


def scaled(env: gymnasium.Env) -> gymnasium.Env:
    """A network learns best from numbers near 1, so divide by the rig's own ranges."""
    ranges = np.array(scales_of(env.unwrapped.rig).ranges, np.float32)
    return gymnasium.wrappers.TransformObservation(env, lambda s: s / ranges, env.observation_space)


def main() -> None:
    torch.set_num_threads(1)  # quicker for so small a network, and leaves the loop a core
    with scaled(gymnasium.make("controller.env:CartPoleHIL/Live-v0")) as live:
        rig = live.unwrapped.rig

        def simulated() -> gymnasium.Env:
            name = "sim.env:CartPoleHIL/Balance-v0"
            return scaled(gymnasium.make(name, rig=rig, spread=0.1, max_episode_steps=500))

        envs = make_vec_env(simulated, n_envs=16, seed=0)
        options = {"log_std_init": -1.0}
        agent = PPO(
            "MlpPolicy", envs, 1e-3, n_steps=256, batch_size=512, policy_kwargs=options, seed=0
        )
        print(f"Training for {rig.name}")
        agent.learn(TRAINING_STEPS)

        print("Hold the pole upright")
        (observation, info), steps = live.reset(options={"name": "PPO"}), 0
        while steps * rig.loop.period < LIVE_SECONDS and "ending" not in info:
            action, _ = agent.predict(observation, deterministic=True)
            observation, _, _, _, info = live.step(action)
            steps += 1
        ending = info.get("ending", "still balanced")
        print(f"{steps} steps; {ending}. PPO drove {info['agent_share']:.1%} of the ticks")


if __name__ == "__main__":
    main()
