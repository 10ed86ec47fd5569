"""Closed-loop steps a second under an LSPI policy, in float64: on the default rig and on `gym`."""

import sys

import numpy as np

import policies
import sim
from benchmarks.measuring import apart, quickest
from sim.rig_file import DEFAULT

EPISODES = {DEFAULT: 2048, "gym": 65_536}  # by rig: about half a second of work
ENVIRONMENTS, STEPS = 4096, 500
AVX2 = {"NUMBA_CPU_NAME": "znver3", "NUMBA_CPU_FEATURES": "+avx2,+fma"}


def ours(policy):
    episodes = EPISODES[policy.rig.name]
    result = policies.evaluate(policy, episodes=episodes)
    seconds = quickest(lambda: policies.evaluate(policy, episodes=episodes))
    return result.episodes * result.mean_steps / seconds


def gymnasium(policy):
    import gymnasium

    environment = gymnasium.make_vec("CartPole-v1", ENVIRONMENTS, "vector_entry_point")
    gains = np.array(policy.rule.gains)

    def run():
        states, _ = environment.reset(seed=0)
        for _ in range(STEPS):
            states, *_ = environment.step((states @ gains > 0).astype(np.int64))

    return ENVIRONMENTS * STEPS / quickest(run)


def gymnax(policy):
    import jax

    jax.config.update("jax_enable_x64", True)
    import gymnax

    environment, constants = gymnax.make("CartPole-v1")
    gains = jax.numpy.asarray(policy.rule.gains)

    def episode(key):
        def step(carried, _):
            seen, state = carried
            action = (seen @ gains > 0).astype(int)
            return environment.step(key, state, action, constants)[:2], None

        return jax.lax.scan(step, environment.reset(key, constants), length=STEPS)[0][0]

    run, keys = jax.jit(jax.vmap(episode)), jax.random.split(jax.random.key(0), ENVIRONMENTS)
    return ENVIRONMENTS * STEPS / quickest(lambda: run(keys).block_until_ready())


def on_each_rig():
    rates = {rig: apart(__spec__.name, "ours", rig) for rig in EPISODES}
    for rig, rate in rates.items():
        print(f"{'ours, ' + rig:24} {rate / 1e6:7.1f} M steps/s on one core")
    return rates


def against_peers(one):
    """On `gym`, the only rig that the peers have. `one` is our rate there, on one core."""
    peers = {name: apart(__spec__.name, name, "gym") for name in ("gymnasium", "gymnax")}
    for name, rate in peers.items():
        print(f"{name:24} {rate / 1e6:7.1f} M steps/s")
    narrow = apart(__spec__.name, "ours", "gym", **AVX2)
    for name, rate in (("ours, gym", one), ("ours, gym, AVX2 only", narrow)):
        print(
            f"{name:24} {rate / 1e6:7.1f} M steps/s, {rate / max(peers.values()):.1f}× the faster "
            f"peer, {rate / peers['gymnasium']:.1f}× Gymnasium"
        )
    two = apart(__spec__.name, "ours", "gym", cores=2)
    print(f"{'ours, gym, two cores':24} {two / 1e6:7.1f} M steps/s, {two / one:.2f}× one core")


if __name__ == "__main__":
    match sys.argv[1:]:
        case []:
            against_peers(on_each_rig()["gym"])
        case ["--no-peers"]:
            on_each_rig()
        case [side, rig]:  # one measurement, for `apart`
            print(globals()[side](policies.train("lspi", sim.load_rig(rig))))
        case _:
            sys.exit("usage: python -m benchmarks.steps [--no-peers]")
