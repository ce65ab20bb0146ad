"""Real-valued worlds in which the checks should pass, and others in which one should fail.

Each takes a generator and a number of episodes, and gives a log.
"""

import numpy as np

import surefoot


def sigmoid(z):
    return 1 / (1 + np.exp(-np.clip(z, -30, 30)))


def coin(rng, z):
    return 1 * (rng.random(len(z)) < sigmoid(z).clip(0.05, 0.95))


def rollout(rng, x, steps, act, pay, move, shown=None, ends=None, extra=None, **options):
    """`x` is (episodes, columns), of which the log shows the first `shown`. `extra(x, a)` adds columns."""
    parts, episode = [], np.arange(len(x))
    for step in range(steps):
        a = act(x)
        after = move(x, a)
        over = np.full(len(x), step == steps - 1) | (False if ends is None else ends(after))
        part = {"episode": episode, "step": np.full(len(x), step), "action": a, "terminal": over}
        part |= {f"x{c}": column for c, column in enumerate(x.T[:shown])} | {"reward": pay(x, a, after)}
        parts.append(part | (extra(x, a) if extra else {}))
        x, episode = after[~over], episode[~over]
    table = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    state = options.pop("state", [name for name in table if name.startswith("x")])
    return surefoot.read(table, state=state, **options)


def drifting(rng, memory, push=0.3, fixed=0):
    """Columns of variance near 1 that keep a share `memory` of themselves. The last `fixed` never move."""

    def move(x, a):
        after = memory * x + np.sqrt(1 - memory**2) * rng.normal(size=x.shape)
        after[:, 0] += push * (a - 0.5)
        after[:, x.shape[1] - fixed :] = x[:, x.shape[1] - fixed :]
        return after

    return move


def scored(rng, n, columns, steps, score, memory, noise=1.0, fixed=0, **options):
    """One `score` of the columns drives both the action and the reward."""
    return rollout(
        rng,
        rng.normal(size=(n, columns)),
        steps,
        lambda x: coin(rng, 1.5 * score(x)),
        lambda x, a, _: score(x) + 0.3 * a * x[:, 1] + noise * rng.normal(size=len(x)),
        drifting(rng, memory, fixed=fixed),
        **options,
    )


def linear(rng, n):
    return scored(rng, n, 6, 5, lambda x: x[:, :3].sum(axis=1) / 2, 0.7)


def sharp(rng, n):
    return scored(rng, n, 5, 5, lambda x: 1.5 * np.sin(3 * x[:, 0]) * np.sign(x[:, 1]), 0.95, 0.3)


def many_kinks(rng, n):
    return scored(rng, n, 10, 5, lambda x: ((np.abs(x[:, :6]) > 1).sum(axis=1) - 1.9) / 1.14, 0.9, 0.5)


def fixed_traits(rng, n):
    def score(x):
        return x[:, 3] * x[:, 4] + np.cos(2 * x[:, 5] + x[:, 6]) + 0.5 * x[:, 0]

    return scored(rng, n, 8, 6, score, 0.6, 0.5, fixed=6)


def shell(rng, n):
    """Only states near a sphere in six slow columns pay, with little noise."""
    return scored(
        rng, n, 6, 5, lambda x: 3 * np.exp(-2 * (np.linalg.norm(x, axis=1) - 2.3) ** 2) - 1.7, 0.97, 0.1
    )


def chequers(rng, n):
    return scored(
        rng, n, 7, 5, lambda x: np.sign(np.sin(2 * x[:, 2]) * np.sin(2 * x[:, 3]) * x[:, 4]), 0.9, 0.5
    )


def heavy_tails(rng, n):
    def pay(x, a, _):
        return np.exp(x[:, 0] + 0.2 * a + rng.normal(size=len(x))) + np.abs(x[:, 1]) * rng.standard_t(
            2, len(x)
        )

    def move(x, a):
        return 0.8 * x + 0.3 * rng.standard_t(3, x.shape).clip(-15, 15) + 0.1 * a[:, None]

    return rollout(rng, rng.normal(size=(n, 4)), 5, lambda x: coin(rng, x[:, 0]), pay, move)


def pendulum(rng, n, shown=2, noise=0.002):
    def move(x, a):
        speed = x[:, 1] + 0.3 * (3 * np.sin(x[:, 0]) + 2 * (a - 0.5)) + noise * rng.normal(size=len(x))
        return np.column_stack([(x[:, 0] + 0.3 * speed + np.pi) % (2 * np.pi) - np.pi, speed])

    start = rng.uniform(-2, 2, (n, 2))
    return rollout(
        rng,
        start,
        10,
        lambda x: coin(rng, -x.sum(axis=1)),
        lambda x, a, y: np.cos(y[:, 0]) - 0.1 * a,
        move,
        shown,
    )


def stores(rng, n):
    """Sixty stores, each with its own level and its own habits."""
    level, x = rng.normal(size=60), np.column_stack([rng.normal(size=(n, 2)), rng.integers(60, size=n)])
    return rollout(
        rng,
        x,
        5,
        lambda x: coin(rng, level[x[:, 2].astype(int)]),
        lambda x, a, _: level[x[:, 2].astype(int)] * (1 + a) + x[:, 0] + rng.normal(size=len(x)),
        drifting(rng, 0.7, fixed=1),
        extra=lambda x, a: {"store": np.char.add("s", x[:, 2].astype(int).astype(str))},
        state=["x0", "x1", "store"],
    )


def ward(rng, n):
    """Rare deaths, a reward only for going home, and a dose that follows the patient's state."""

    def move(x, dose):
        after = 0.9 * x + 0.4 * rng.normal(size=x.shape)
        after[:, 0] += 0.1 * dose * np.tanh(x[:, 1]) - 0.1
        return after

    return rollout(
        rng,
        0.7 * rng.normal(size=(n, 5)),
        8,
        lambda x: np.round(2 + x[:, 0] + rng.normal(size=len(x))).clip(0, 4),
        lambda x, a, after: 1.0 * (after[:, 0] < -1.2),
        move,
        ends=lambda after: (after[:, 0] < -1.2) | (after[:, 0] > 2),
    )


def single(rng, n, score, trend=0.0, spread=0.0, shift=0.0, time="time", logged=False):
    """One step on each of two years' days. `shift` moves the columns, `spread` practice, `trend` outcomes."""
    day = rng.integers(730, size=n)
    when, x = day / 365 - 1, rng.normal(size=(n, 8))
    x[:, :2] += shift * when[:, None]
    chance = sigmoid(1.5 * score(x) + spread * when).clip(0.05, 0.95)
    a = rng.random(n) < chance
    table = {f"x{c}": column for c, column in enumerate(x.T)} | {time: np.datetime64("2023-01-01") + day}
    table |= {"action": a, "reward": score(x) + trend * when + rng.normal(size=n)}
    table |= {"p": np.where(a, chance, 1 - chance)} if logged else {}
    state = [f"x{c}" for c in range(8)]
    return surefoot.read(table, state=state, one_step=True, propensity="p" if logged else None)


def new_customers(rng, n):
    return single(rng, n, lambda x: x[:, 0] * x[:, 1], spread=1.5, shift=1.0)


def logged_propensities(rng, n):
    return single(rng, n, lambda x: (np.abs(x[:, :6]).sum(axis=1) - 4.8) / 1.5, logged=True)


def hidden_trait(rng, n, sways=1.0):
    return rollout(
        rng,
        rng.normal(size=(n, 5)),
        6,
        lambda x: coin(rng, x[:, 0] + sways * x[:, 4]),
        lambda x, a, _: x[:, 0] + np.abs(x[:, 1]) + 0.7 * x[:, 4] + rng.normal(size=len(x)),
        drifting(rng, 0.7, fixed=1),
        shown=4,
    )


def late_effect(rng, n):
    """An action pays on the following step, and leaves no mark on the state."""

    def move(x, a):
        return np.column_stack([drifting(rng, 0.7, push=0)(x[:, :4], a), a])

    return rollout(
        rng,
        np.column_stack([rng.normal(size=(n, 4)), np.zeros(n)]),
        5,
        lambda x: coin(rng, x[:, 0]),
        lambda x, a, _: np.sin(2 * x[:, 0]) + 0.8 * x[:, 4] + rng.normal(size=len(x)),
        move,
        shown=4,
    )


CLEAN = {
    "linear": linear,
    "sharp, slow columns": sharp,
    "kinks in six of ten columns": many_kinks,
    "non-linear in fixed traits": fixed_traits,
    "a shell in six slow columns": shell,
    "chequers": chequers,
    "heavy tails, uneven noise": heavy_tails,
    "pendulum, nearly no noise": pendulum,
    "sixty stores": stores,
    "ward, doses, rare endings": ward,
    "new customers and new practice": new_customers,
    "logged propensities": logged_propensities,
}
BROKEN = {
    "hidden trait that sways actions": hidden_trait,
    "hidden trait that does not": lambda rng, n: hidden_trait(rng, n, sways=0),
    "late effect": late_effect,
    "pendulum without its speed": lambda rng, n: pendulum(rng, n, shown=1),
    "trend and new practice": lambda rng, n: single(rng, n, lambda x: x[:, 0], trend=0.3, spread=1.5),
}
