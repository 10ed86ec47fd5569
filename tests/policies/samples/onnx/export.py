"""Makes the ONNX files beside it. It needs torch, onnxscript and stable-baselines3."""

from pathlib import Path

import gymnasium
import numpy as np
import onnx
import torch
from stable_baselines3 import PPO, SAC, TD3
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize
from torch import nn

GAINS = torch.tensor([[2.0], [4.0], [11.0], [2.0]])  # they balance pendule-pi
SIZES = np.array([0.1, 0.1, 0.03, 0.2], np.float32)  # of the states


class Noise(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-9, 9, (4,))

    def __init__(self, discrete=False):
        spaces = gymnasium.spaces
        self.action_space = spaces.Discrete(2) if discrete else spaces.Box(-1, 1, (1,))

    def reset(self, **_):
        return np.random.normal(0, SIZES), {}

    def step(self, _):
        return self.reset()[0], 0.0, False, False, {}


class Wrapper(nn.Module):
    def __init__(self, model, call):
        super().__init__()
        self.model, self.call = model, call

    def forward(self, x):
        return self.call(self.model, x)


def export(name, model, call=nn.Module.__call__, shape=(1, 4), dynamo=False, **options):
    path = Path(__file__).with_name(f"{name}.onnx")
    wrapped = Wrapper(model, call).eval()
    torch.onnx.export(wrapped, (torch.zeros(shape),), path, dynamo=dynamo, **options)
    exported = onnx.load(path, load_external_data=False)
    graph = exported.graph
    for part in [graph, *graph.node, *graph.initializer, *graph.value_info]:
        part.ClearField("metadata_props")  # stack traces
    onnx.save(exported, path)
    if (data := path.with_suffix(".onnx.data")).exists() and not data.stat().st_size:
        data.unlink()


def mean_action(policy, x):
    return policy(x, deterministic=True)


def stable_baselines3():
    small = {"policy_kwargs": {"net_arch": [8, 8]}, "seed": 0}
    envs = VecNormalize(DummyVecEnv([Noise]))
    ppo = PPO("MlpPolicy", envs, **small).learn(1).policy
    mean, variance = torch.tensor(envs.obs_rms.mean), torch.tensor(envs.obs_rms.var)

    def normalised(policy, x):
        return mean_action(policy, ((x - mean) / (variance + 1e-8).sqrt()).clamp(-10, 10).float())

    optimiser = torch.optim.Adam(ppo.parameters(), 3e-3)
    for _ in range(3000):  # it learns to copy the gains
        x = torch.randn(256, 4) * torch.tensor(SIZES)
        optimiser.zero_grad()
        nn.functional.mse_loss(normalised(ppo, x)[0], x @ GAINS).backward()
        optimiser.step()
    export("ppo-vecnormalize", ppo, normalised, opset_version=17)
    export("ppo-sampling", ppo)

    choosing = PPO("MlpPolicy", Noise(discrete=True), **small).policy
    export("ppo-index", choosing, mean_action)
    export("ppo-two-actions", choosing, lambda policy, x: 2.0 * mean_action(policy, x)[0] - 1)
    export("sac", SAC("MlpPolicy", Noise(), buffer_size=1, **small).actor, mean_action)
    td3 = TD3("MlpPolicy", Noise(), buffer_size=1, policy_kwargs={"net_arch": [20, 16]})
    export("td3-dynamo", td3.actor, dynamo=True)


def pytorch():
    norms = [nn.LayerNorm(6), nn.BatchNorm1d(6), nn.RMSNorm(6)]
    for tensor in [t for norm in norms for t in norm.state_dict().values() if t.ndim]:
        tensor.uniform_(0.5, 1.5)
    activations = [
        *(nn.ReLU(), nn.Tanh(), nn.Sigmoid(), nn.LeakyReLU(0.1), nn.ELU(), nn.SELU(), nn.CELU(0.7)),
        *(nn.GELU(), nn.GELU("tanh"), nn.SiLU(), nn.Mish(), nn.Softplus(2), nn.Softsign()),
        *(nn.Hardtanh(), nn.PReLU(6), nn.Hardswish(), nn.Hardsigmoid(), nn.Softmax(-1)),
    ]
    layers = nn.ModuleList([nn.Linear(4, 6), nn.Linear(6, 1), *activations, *norms])

    def all_at_once(layers, x):
        hidden = 3 * layers[0](x)
        return layers[1](sum(layer(hidden) for layer in layers[2:])) / 30

    def with_a_skip(layers, state):
        x, x_dot, theta, theta_dot = state.unbind(-1)
        hidden = layers[0](torch.stack([x, x_dot, theta.sin(), theta.cos(), theta_dot], -1))
        hidden = hidden + layers[1](hidden).tanh()
        return (2 * layers[2](torch.cat([hidden, state[1:3]]))).clamp(-0.8, 0.9)

    export("activations-dynamo", layers, all_at_once, dynamo=True, opset_version=23)
    batched = {"input_names": ["state"], "dynamic_axes": {"state": {0: "batch"}}}
    export("activations-opset-13", layers[:-1], all_at_once, opset_version=13, **batched)
    layers = nn.ModuleList([nn.Linear(5, 6), nn.Linear(6, 6), nn.Linear(8, 1)])
    export("skip-unbatched", layers, with_a_skip, shape=(4,))


if __name__ == "__main__":
    torch.distributions.Distribution.set_default_validate_args(False)
    stable_baselines3()
    pytorch()
