"""The bases and the network: their values, gradients and action rules."""

import itertools
import math

import numpy as np
import pytest

from policies.features.basis import Basis
from policies.rules import kinds
from policies.rules.network import Network
from sim.dynamics import State

Z = (0.3, -0.7, 1.1, 0.2)
THREE = (-1.0, 0.1, 0.5)
EVERY_KIND = [
    *(Basis(terms=terms, actions=THREE) for terms in ("blocks", "joined", "polynomial", "radial")),
    Network(output="value", hidden=5, actions=THREE),
    Network(output="odds", hidden=5, actions=THREE),
]


def gaussians(z):
    centres = np.array(list(itertools.product((-1, 0, 1), repeat=4)))
    heights = np.exp(-((centres - z) ** 2).sum(axis=1))
    return heights / heights.sum()


def forward(weights, z, u):
    units = weights[:-1].reshape(-1, 7)
    return np.maximum(units[:, :6] @ [*z, u, 1], 0) @ units[:, 6] + weights[-1]


@pytest.mark.parametrize(
    ("terms", "phi"),
    [
        ("blocks", [0, 0, 0, 0, *Z]),
        ("joined", [*Z, 0.5]),
        ("polynomial", [*[0] * 8, *Z, *np.square(Z), 1]),
        ("radial", [*[0] * 81, *gaussians(Z)]),
    ],
)
def test_a_basis_weighs_and_learns_along_its_stated_features(terms, phi):
    features = Basis(terms=terms, actions=(-0.5, 0.5))
    weights = np.random.default_rng(0).normal(size=features.size)
    rule = features.rule(weights.copy())
    assert rule.value(rule.encode(State(*Z)), 1) == pytest.approx(weights @ phi)
    rule.gradient_step(rule.encode(State(*Z)), 1, 0.25)
    assert rule.weights - weights == pytest.approx(0.25 * np.array(phi))


@pytest.mark.parametrize("hidden", [1, 24])
def test_a_network_learns_along_its_finite_difference_gradient(hidden):
    random, features = np.random.default_rng(hidden), Network(output="value", hidden=hidden)
    for _ in range(10):
        weights = random.normal(size=features.size)
        z, u = tuple(random.normal(size=4).tolist()), random.uniform(-1, 1)
        network = features.rule(weights.copy())
        assert network.output(z, u) == pytest.approx(forward(weights, z, u))
        slopes = [
            (forward(weights + h, z, u) - forward(weights - h, z, u)) / 2e-6
            for h in 1e-6 * np.eye(len(weights))
        ]
        network.backpropagate(z, u, 0.5)
        assert (network.weights - weights) / 0.5 == pytest.approx(slopes, abs=1e-7)


def test_the_rules_take_the_best_action_or_the_mean_push_of_the_scaled_state():
    random = np.random.default_rng(0)
    for _ in range(30):
        axes, s = random.normal(size=(4, 4)), State(*random.normal(size=4).tolist())
        shared, z = {"axes": axes.tolist(), "actions": THREE}, axes @ s
        w = random.normal(size=(3, 81))
        radial = Basis(terms="radial", **shared).rule(w.ravel())
        assert kinds.act(radial, s) == THREE[np.argmax(w @ gaussians(z))]
        w = random.normal(size=36)
        value = Network(output="value", hidden=5, **shared).rule(w)
        assert kinds.act(value, s) == max(THREE, key=lambda u: forward(w, z, u))
        last = 1 / (1 + math.exp(-forward(w, z, 0)))
        odds = Network(output="odds", hidden=5, **shared).rule(w)
        assert kinds.act(odds, s) == pytest.approx((1 - last) * THREE[0] + last * THREE[-1])


def test_the_reports_linear_features_push_one_way_whatever_the_state():
    random = np.random.default_rng(0)
    for weights in random.normal(size=(10, 5)):
        rule = Basis(terms="joined").rule(weights)
        pushes = {kinds.act(rule, State(*s)) for s in random.normal(size=(20, 4)).tolist()}
        assert pushes == {np.sign(weights[4])}


@pytest.mark.parametrize("features", EVERY_KIND, ids=lambda f: getattr(f, "terms", "network"))
def test_no_state_leads_outside_the_actions(features):
    rule = features.rule(np.random.default_rng(0).normal(size=features.size))
    for extreme in itertools.product((0.0, -1e300, math.inf, math.nan), repeat=4):
        u = kinds.act(rule, State(*extreme))
        assert math.isnan(u) or THREE[0] <= u <= THREE[-1]  # the guard turns NaN into 0
