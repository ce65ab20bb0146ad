"""Kinds of world that were written after the checks' design, and led to no change in it."""

import numpy as np

import surefoot
from benchmarks.checks.worlds import coin, drifting, rollout, scored, sigmoid


def chaos(rng, n):
    """Hénon's map, nudged by the action, with no noise at all."""

    def move(x, a):
        return np.column_stack([(1 - 1.3 * x[:, 0] ** 2 + x[:, 1] + 0.05 * a).clip(-1.5, 1.5), 0.3 * x[:, 0]])

    start = rng.uniform(-0.3, 0.3, (n, 2))
    return rollout(rng, start, 8, lambda x: coin(rng, 3 * x[:, 0]), lambda x, a, y: -np.abs(y[:, 0]), move)


def stock(rng, n, memory=0.0):
    """Whole units, lost sales, and four order sizes. With `memory`, demand has a hidden level."""

    def move(x, order):
        level = memory * x[:, 3] + np.sqrt(1 - memory**2) * rng.normal(size=len(x))
        sold = np.minimum(x[:, 0] + order, rng.poisson(np.exp(1.6 - 0.4 * x[:, 1] + 0.5 * level)))
        return np.column_stack(
            [x[:, 0] + order - sold, 0.8 * x[:, 1] + 0.6 * rng.normal(size=len(x)), x[:, 2], level]
        )

    def pay(x, order, after):
        return (x[:, 0] + order - after[:, 0]) * (3 + x[:, 1] + x[:, 2]) - 1.5 * order - 0.2 * after[:, 0]

    start = np.column_stack([rng.integers(10, size=n), rng.normal(size=n), rng.random(n), rng.normal(size=n)])
    return rollout(
        rng,
        start,
        6,
        lambda x: 4 * np.round((10 - x[:, 0]) / 4 + rng.normal(size=len(x))).clip(0, 3),
        pay,
        move,
        3,
    )


def subscribers(rng, n):
    """Spending is mostly 0 and sometimes huge. A plan is a label, and income is often blank."""

    def pay(x, a, _):
        buys = rng.random(len(x)) < sigmoid(x[:, 0] - 2 + 0.5 * a + (x[:, 2] > 0.5))
        return buys * np.exp(2 + 1.3 * rng.normal(size=len(x)) + 0.5 * x[:, 3].clip(-0.5)) - a

    def extra(x, _):
        plan = np.array(["basic", "plus", "family", "work"])[np.digitize(x[:, 2], [-0.7, 0, 0.5])]
        return {"plan": plan, "income": np.where(x[:, 3] < -0.5, np.nan, 30_000 * np.exp(x[:, 3]))}

    return rollout(
        rng,
        rng.normal(size=(n, 4)),
        6,
        lambda x: coin(rng, -x[:, 0] + (x[:, 2] > 0.5)),
        pay,
        drifting(rng, 0.85, fixed=2),
        shown=2,
        ends=lambda after: rng.random(len(after)) < sigmoid(-2.5 - after[:, 1]),
        extra=extra,
        state=["x0", "x1", "plan", "income"],
    )


def ripples(rng, n):
    """Waves along a slanted line through eight slow columns."""
    return scored(rng, n, 8, 5, lambda x: 1.3 * np.sin(1.5 * x[:, 2:] @ np.linspace(-1, 1, 6)), 0.95, 0.2)


def weakest_link(rng, n):
    def score(x):
        return 2 * (x[:, :5].min(axis=1) > -1) - 1 + np.sort(x[:, 3:], axis=1)[:, -2] - 0.5

    return scored(rng, n, 9, 6, score, 0.98, 0.3, fixed=4)


def regions(rng, n):
    """Each of 25 centres in five columns sets the level of the states that are nearest to it."""
    centres, levels = rng.normal(size=(25, 5)), rng.normal(size=25)
    return scored(
        rng,
        n,
        5,
        6,
        lambda x: levels[(x @ centres.T - (centres**2).sum(axis=1) / 2).argmax(axis=1)],
        0.9,
        0.3,
    )


def bouncing(rng, n):
    """A ball in a box, with no noise. The action kicks it, and a corner pays."""

    def move(x, a):
        speed = x[:, 2:] + 0.05 * np.column_stack([a - 0.5, 0 * a - 0.3])
        place = x[:, :2] + speed
        outside = np.abs(place) > 1
        return np.hstack(
            [np.where(outside, 2 * np.sign(place) - place, place), np.where(outside, -0.8, 1) * speed]
        )

    def pay(x, a, after):
        return 1.0 * (after[:, :2] > 0.3).all(axis=1)

    start = rng.uniform(-1, 1, (n, 4)) * [1, 1, 0.4, 0.4]
    return rollout(rng, start, 8, lambda x: coin(rng, 2 - 4 * x[:, 0] - 6 * x[:, 2]), pay, move)


def wide_trial(rng, n):
    def score(x):
        return np.tanh(x[:, 5:25].sum(axis=1) / 2) + np.maximum(x[:, 25], x[:, 26]) - 0.5

    return scored(rng, n, 30, 2, score, 0.5, fixed=27)


def machines(rng, n):
    """A tenth as many episodes, of 50 steps. Wear builds up until a repair."""

    def move(x, a):
        wear = (1 - a) * x[:, 0] + rng.gamma(2, 0.1 * np.exp(0.5 * x[:, 1]))
        return np.column_stack([wear, 0.98 * x[:, 1] + 0.2 * rng.normal(size=len(x))])

    def pay(x, a, _):
        return -3.0 * a - 20 * (rng.random(len(x)) < sigmoid(3 * x[:, 0] - 8))

    start = np.column_stack([rng.random(n // 10), rng.normal(size=n // 10)])
    return rollout(rng, start, 50, lambda x: coin(rng, 3 * x[:, 0] - 5), pay, move)


def clinics(rng, n):
    """Thirty clinics that joined one after another, each with its own level and its own habit."""
    clinic, x = rng.integers(30, size=n), rng.normal(size=(2, n))
    table = {"clinic": clinic, "time": np.datetime64("2022-01-01") + 20 * clinic + rng.integers(20, size=n)}
    table |= {"x0": x[0], "x1": x[1], "action": coin(rng, 2 * rng.normal(size=30)[clinic])}
    table["reward"] = rng.normal(size=30)[clinic] + x[0] ** 2 + rng.normal(size=n)
    return surefoot.read(table, state=["x0", "x1"], one_step=True, group="clinic")


def fatigue(rng, n):
    """Each message makes later ones less welcome, which the senders allow for and the state omits."""

    def move(x, a):
        return np.column_stack([drifting(rng, 0.6, push=0)(x[:, :3], a), 0.8 * x[:, 3] + a])

    def pay(x, a, _):
        return 1.0 * (rng.random(len(x)) < sigmoid(x[:, 0] + a * (2.5 - 2 * x[:, 3]) - 1))

    start = np.column_stack([rng.normal(size=(n, 3)), np.zeros(n)])
    return rollout(rng, start, 6, lambda x: coin(rng, 1 + x[:, 1] - x[:, 3]), pay, move, shown=3)


def responders(rng, n):
    """A trial in which a hidden half of the patients gain from the drug and the others lose."""

    def pay(x, a, _):
        return np.cos(x[:, 0]) + a * np.sign(x[:, 3]) + rng.normal(size=len(x))

    move = drifting(rng, 0.8, fixed=1)
    return rollout(rng, rng.normal(size=(n, 4)), 5, lambda x: rng.integers(2, size=len(x)), pay, move, 3)


def noisy_gauge(rng, n):
    """The log holds one noisy reading of what the decisions and the rewards follow."""

    def move(x, a):
        true = 0.9 * x[:, 2] + 0.44 * rng.normal(size=len(x)) - 0.2 * (a - 0.5)
        return np.column_stack([true + rng.normal(size=len(x)), rng.normal(size=len(x)), true])

    def pay(x, a, _):
        return -x[:, 2] + rng.normal(size=len(x))

    return rollout(rng, move(rng.normal(size=(n, 3)), 0.5), 5, lambda x: coin(rng, 2 * x[:, 2]), pay, move, 2)


def worn_off(rng, n):
    """The action stops paying for the last third of the episodes."""
    start = np.column_stack([rng.normal(size=(n, 3)), np.arange(n) < 2 * n / 3])

    def pay(x, a, _):
        return np.abs(x[:, 0]) + 0.6 * a * x[:, 3] + rng.normal(size=len(x))

    return rollout(rng, start, 4, lambda x: coin(rng, x[:, 1]), pay, drifting(rng, 0.7, fixed=1), shown=3)


CLEAN = {
    "chaos, no noise": chaos,
    "stock, lost sales": stock,
    "subscribers, rare large spending": subscribers,
    "ripples in slow columns": ripples,
    "weakest link, fixed traits": weakest_link,
    "25 regions": regions,
    "a bouncing ball": bouncing,
    "two stages, 30 columns": wide_trial,
    "few long episodes": machines,
    "thirty clinics as groups": clinics,
}
BROKEN = {
    "hidden level of demand": lambda rng, n: stock(rng, n, memory=0.9),
    "fatigue": fatigue,
    "hidden responders, randomised": responders,
    "a noisy gauge": noisy_gauge,
    "an effect that wears off": worn_off,
}
