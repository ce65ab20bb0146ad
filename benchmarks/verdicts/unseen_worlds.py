"""Kinds of world that were written after the estimator's design was frozen."""

import numpy as np
from scipy.special import expit, softmax

from benchmarks.verdicts.simulator import Simulator, coin, normal, treating


def _labels(prefix, column):
    return np.char.add(prefix, column.astype(int).astype(str))


def coupons():
    """A randomised trial of three offers, on columns of labels alone. Few customers buy."""
    rng = np.random.default_rng(101)
    level, liking = 0.4 * rng.normal(size=(3, 6)), 0.5 * rng.normal(size=(6, 3))

    def step(x, a, step, rng):
        x = x.astype(int)
        return x, expit(-2 + level[np.arange(3), x].sum(axis=1) + liking[x[:, 0], a]), True

    return Simulator(
        lambda count, rng: rng.integers(6, size=(count, 3)),
        lambda x, step: np.full((len(x), 3), 1 / 3),
        step,
        coin,
        ("none", "small", "large"),
        randomised=True,
        show=lambda x: {f"c{place}": _labels("v", column) for place, column in enumerate(x.T)},
    )


def referrals():
    """Those whose score of three columns passes a cut-off are referred, and fare worse. No action matters."""

    def risky(x):
        return 1.0 * (x[:, 0] + 0.8 * x[:, 1] - 0.6 * x[:, 2] > 0.7)

    return Simulator(
        normal(8),
        treating(lambda x, step: 0.15 + 0.6 * risky(x)),
        lambda x, a, step, rng: (x, 0.3 * x[:, 3] - 1.2 * risky(x), True),
        lambda mean, rng: mean + rng.normal(size=len(mean)),
    )


def inspections():
    """Parts outside a round tolerance, or past a ratio, are inspected and fail more. No action matters."""

    def suspect(x):
        return 1.0 * ((np.hypot(x[:, 0], x[:, 1]) > 1.7) | (x[:, 2] / (2 + np.abs(x[:, 3])) > 0.45))

    return Simulator(
        normal(6),
        treating(lambda x, step: 0.25 + 0.5 * suspect(x)),
        lambda x, a, step, rng: (x, 0.85 - 0.45 * suspect(x), True),
        lambda mean, rng: 1.0 * (rng.random(len(mean)) < mean),
    )


def claims():
    """One review of an insurance claim, with a skewed cost and a blank column."""

    def step(x, a, step, rng):
        return x, -np.exp(0.6 * x[:, 0]) * (1 - 0.5 * a * expit(3 * x[:, 1])) - 0.3 * a, True

    def show(x):
        return {"size": np.exp(x[:, 0]), "flag": x[:, 1], "age": np.where(x[:, 3] > 1, np.nan, x[:, 2])}

    logger = treating(lambda x, step: expit(x[:, 0] - 0.5 * x[:, 2]))
    return Simulator(
        normal(4), logger, step, lambda mean, rng: mean * rng.gamma(2, 0.5, len(mean)), show=show
    )


def lessons():
    """Four lessons, and only the exam at the end is rewarded."""

    def step(x, a, step, rng):
        after = x.copy()
        after[:, 0] += np.choose(a, [0.15, 0.5 * expit(3 * (x[:, 0] - x[:, 1])) - 0.05]) + 0.2 * rng.normal(
            size=len(x)
        )
        after[:, 1] = 0.6 * x[:, 1] + 0.4 * a + 0.5 * rng.normal(size=len(x))
        return after, (step == 3) * (4 * np.tanh(after[:, 0] / 2) + 0.3 * x[:, 2]), False

    def noise(mean, rng):
        return mean + (mean != 0) * 0.7 * rng.normal(size=len(mean))

    return Simulator(
        normal(5), treating(lambda x, step: expit(0.8 * x[:, 2] + 0.5 * x[:, 1])), step, noise, clock=4
    )


def thermostat():
    """Three levels of heating, discounted, with every episode cut off."""

    def step(x, a, step, rng):
        outside = 0.8 * x[:, 1] + 0.6 * rng.normal(size=len(x))
        inside = 0.6 * x[:, 0] + 0.3 * outside + 0.5 * (a - 1) + 0.3 * rng.normal(size=len(x))
        return np.column_stack([inside, outside]), -np.abs(inside - 0.3) - 0.1 * a, False

    def logger(x, step):
        return softmax(np.outer(-0.4 * x[:, 1], [-1, 0, 1]) + np.array([0.3, 0.3, -0.3]), axis=1)

    return Simulator(
        normal(2), logger, step, actions=("off", "low", "high"), gamma=0.8, clock=None, steps=35, cut_after=8
    )


def arrears():
    """Discrete states: a debt moves through eight levels until it is paid or written off."""

    def step(x, a, step, rng):
        level, luck = x[:, 0], rng.random(len(x))
        better = 0.3 + a * (0.05 * level - 0.1)
        after = level - (luck < better) + (luck > 0.65)
        return (
            after[:, None].clip(0, 7),
            10.0 * (after < 0) - 8.0 * (after > 7) - 0.1 * a,
            (after < 0) | (after > 7),
        )

    logger = treating(lambda x, step: 0.6 - 0.06 * x[:, 0])
    return Simulator(lambda count, rng: rng.integers(8, size=(count, 1)), logger, step, clock=None, steps=300)


UNSEEN = {
    "coupons": (coupons, (1500, 20_000)),
    "referrals": (referrals, (600, 3000, 12_000)),
    "inspections": (inspections, (600, 3000, 12_000)),
    "claims": (claims, (500, 5000)),
    "lessons": (lessons, (200, 1000)),
    "thermostat": (thermostat, (200,)),
    "arrears": (arrears, (200, 2000)),
}
