"""Several decisions in a row, with noisy rewards and noisy dynamics."""

import numpy as np

from benchmarks.worlds.base import World, draw_from, matrix, normal_columns, sigmoid, size


def never(action):
    return np.zeros(len(action), bool)


class Trial(World):
    """Two randomised stages, twenty covariates, linear effects, and one outcome at the end."""

    steps, sizes = 2, (300, 3000)

    def start(self, n, rng):
        return normal_columns(20, n, rng) | {"response": np.zeros(n), "first": np.zeros(n)}

    def behave(self, s, step, rng):
        return rng.integers(2, size=size(s))

    def mean_reward(self, s, a, step):
        level = s["response"] + matrix(s)[:, :6].sum(axis=1) * 0.3
        return step * (
            level + (2 * a - 1) * (0.4 * s["x2"] - 0.3 * s["response"] + 0.2 * s["first"] + 0.15 * s["x7"])
        )

    def observe(self, mean, rng):
        return mean + (mean != 0) * rng.normal(size=len(mean))

    def move(self, s, a, step, rng):
        effect = 0.1 + 0.4 * s["x0"] - 0.25 * s["x1"] + 0.15 * s["x8"]
        response = 0.5 * s["x3"] + (2 * a - 1) * effect + rng.normal(0, 0.7, len(a))
        return s | {"response": response, "first": 2.0 * a - 1}, never(a), 0.0


class Customers(World):
    """Twelve months of skewed spending. Mail wears people out, and discounts teach them to wait."""

    actions, steps, sizes = (0, 1, 2), 12, (400, 4000)

    def start(self, n, rng):
        return {
            "engagement": rng.normal(size=n),
            "fatigue": np.zeros(n),
            "wealth": np.exp(rng.normal(0, 0.5, n)),
            "segment": rng.choice(["bargain", "loyal", "new"], n),
        } | normal_columns(3, n, rng)

    def behave(self, s, step, rng):
        return draw_from(
            np.column_stack([0 * s["wealth"], 0.4 * s["engagement"], -0.5 * s["engagement"] - 0.4]), rng
        )

    def mean_reward(self, s, a, step):
        lift = np.choose(a, [0, 0.5 - 0.5 * s["fatigue"], 0.5 + 0.9 * (s["segment"] == "bargain")])
        return 30 * s["wealth"] * sigmoid(s["engagement"] - 0.5 + lift) * np.where(a == 2, 0.75, 1) - 0.5 * (
            a > 0
        )

    def observe(self, mean, rng):
        return mean * (rng.random(len(mean)) < 0.5) * 2 * np.exp(rng.normal(-0.125, 0.5, len(mean)))

    def move(self, s, a, step, rng):
        push = np.choose(a, [-0.05, 0.2 - 0.25 * s["fatigue"], 0.35 * (s["segment"] == "new") - 0.1])
        engagement = 0.85 * s["engagement"] + push + rng.normal(0, 0.35, len(a))
        leaves = rng.random(len(a)) < sigmoid(-3.6 - 0.7 * engagement + 0.5 * s["fatigue"])
        return s | {"engagement": engagement, "fatigue": 0.6 * s["fatigue"] + (a == 1)}, leaves, 0.0


class Ward(World):
    """Up to eight steps, and a reward only for leaving alive. The sickest get the strongest drug."""

    actions, steps, sizes, noise = (0, 1, 2), 8, (400, 4000), 0.0

    def start(self, n, rng):
        return {
            "severity": rng.normal(0.3, 0.7, n),
            "kidney": rng.normal(0, 0.7, n),
            "age": rng.normal(65, 12, n),
        } | normal_columns(4, n, rng)

    def behave(self, s, step, rng):
        return draw_from(np.outer(s["severity"], [-0.8, 0, 0.8]), rng, 0.1)

    def mean_reward(self, s, a, step):
        return np.zeros(len(a))

    def move(self, s, a, step, rng):
        n = len(a)
        helps = np.choose(a, [0, 0.45 * (s["x0"] > 0) - 0.05, 0.45])
        severity = s["severity"] + 0.12 - helps + rng.normal(0, 0.35, n)
        kidney = 0.85 * s["kidney"] + np.choose(a, [-0.15, 0.05, 0.45]) + rng.normal(0, 0.2, n)
        risk = -3.6 + 1.1 * severity + 1.6 * np.maximum(kidney - 0.3, 0) + 0.02 * (s["age"] - 65)
        dies = rng.random(n) < sigmoid(risk)
        leaves = ~dies & ((severity < -1) | (step == self.steps - 1))
        after = s | {"severity": severity, "kidney": kidney, "x1": rng.normal(size=n)}
        return after, dies | leaves, 1.0 * leaves


class Stock(World):
    """Six order sizes, and a logger who keeps close to a rule that ignores the forecast."""

    actions, steps, sizes, noise = (0, 1, 2, 3, 4, 5), 10, (200, 2000), 1.0

    def start(self, n, rng):
        return {"stock": rng.uniform(0, 10, n), "forecast": rng.uniform(2, 8, n)} | normal_columns(2, n, rng)

    def behave(self, s, step, rng):
        return np.rint((9 - s["stock"]) / 2 + rng.normal(0, 0.55, size(s))).clip(0, 5).astype(int)

    def mean_reward(self, s, a, step):
        return -2.0 * a - 1.0 * (a > 0)

    def move(self, s, a, step, rng):
        held = s["stock"] + 2 * a
        demand = s["forecast"] * np.exp(rng.normal(-0.03, 0.25, len(a)))
        sold = np.minimum(held, demand)
        forecast = (5 + 0.7 * (s["forecast"] - 5) + rng.normal(0, 1.3, len(a))).clip(0.5, 11)
        return (
            s | {"stock": 0.9 * (held - sold), "forecast": forecast},
            never(a),
            2.5 * sold - 0.5 * (held - sold),
        )


class Machine(World):
    """Run, service or replace. The log is cut off, and value is discounted."""

    actions, steps, gamma, cut_after, sizes = (0, 1, 2), 45, 0.9, 15, (150, 1500)

    def start(self, n, rng):
        return {"wear": rng.uniform(0, 2, n), "load": rng.uniform(0.5, 1.5, n)} | normal_columns(3, n, rng)

    def behave(self, s, step, rng):
        return draw_from(np.column_stack([1.5 + 0 * s["wear"], 0.2 * s["wear"], 1.2 * s["wear"] - 2.5]), rng)

    def mean_reward(self, s, a, step):
        return s["load"] * (3 - 0.4 * s["wear"] ** 2) - np.choose(a, [0, 1.2, 4.5])

    def move(self, s, a, step, rng):
        kept = np.choose(a, [s["wear"], np.maximum(s["wear"] - 0.6 * (s["x0"] > -0.3) - 0.1, 0), 0])
        wear = np.minimum(kept + s["load"] * rng.gamma(2, 0.15, len(a)), 4)
        return s | {"wear": wear, "x1": rng.normal(size=len(a))}, never(a), 0.0


class Puddle(World):
    """Noisy steps in a square, around a puddle, to a corner. The logger wanders."""

    actions, steps, gamma, cut_after, sizes, noise = (0, 1, 2, 3), 50, 0.95, 30, (100, 1000), 0.3

    def start(self, n, rng):
        return {"east": rng.random(n), "north": rng.random(n)}

    def behave(self, s, step, rng):
        return rng.integers(4, size=size(s))

    def mean_reward(self, s, a, step):
        return -0.2 - 2 * (np.hypot(s["east"] - 0.55, s["north"] - 0.6) < 0.22)

    def move(self, s, a, step, rng):
        east = (s["east"] + 0.1 * np.choose(a, [1, -1, 0, 0]) + rng.normal(0, 0.04, len(a))).clip(0, 1)
        north = (s["north"] + 0.1 * np.choose(a, [0, 0, 1, -1]) + rng.normal(0, 0.04, len(a))).clip(0, 1)
        arrives = (east > 0.85) & (north > 0.85)
        return {"east": east, "north": north}, arrives, 5.0 * arrives


KINDS = (Trial, Customers, Ward, Stock, Machine, Puddle)
