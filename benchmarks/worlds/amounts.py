"""Actions that are doses and prices, logged as real numbers."""

import numpy as np

from benchmarks.worlds.base import World, normal_columns, sigmoid, size
from benchmarks.worlds.multi_step import never


class Dose(World):
    """The best dose follows weight, a gene and age. The logger knows only weight."""

    amounts, actions, noise = True, tuple(np.linspace(0, 12, 49)), 0.5

    def start(self, n, rng):
        return {
            "weight": rng.normal(75, 12, n),
            "gene": rng.choice(["aa", "ab", "bb"], n),
            "age": rng.uniform(20, 90, n),
        } | normal_columns(4, n, rng)

    def behave(self, s, step, rng):
        return (5 + 0.06 * (s["weight"] - 75) + rng.normal(0, 1.6, size(s))).clip(0)

    def mean_reward(self, s, a, step):
        best = 5.5 + 0.06 * (s["weight"] - 75) + 1.2 * (s["gene"] == "aa") - 1.2 * (s["gene"] == "bb")
        best -= 0.04 * np.maximum(s["age"] - 55, 0)
        return 2 * np.exp(-((a - best) ** 2) / 8) + 0.5 * s["x0"] - 0.01 * s["age"]


class Price(World):
    """Units sold fall with the price, by more for some products. The logger marks cost up."""

    amounts, actions, sizes = True, tuple(np.linspace(4, 30, 53)), (1000, 10_000)

    def start(self, n, rng):
        return {
            "cost": rng.uniform(5, 10, n),
            "rival": rng.uniform(9, 18, n),
            "premium": 1.0 * (rng.random(n) < 0.4),
        } | normal_columns(3, n, rng)

    def behave(self, s, step, rng):
        return np.round(s["cost"] * 1.7 * np.exp(rng.normal(0, 0.17, size(s))), 2)

    def mean_reward(self, s, a, step):
        units = 20 * np.exp(0.2 * s["x0"]) * sigmoid((s["rival"] + 3 * s["premium"] - a) / 2.2)
        return (a - s["cost"]) * units

    def observe(self, mean, rng):
        return mean * rng.gamma(8, 1 / 8, len(mean))


class Glucose(World):
    """A dose acts over two steps, and more strongly in some. Too low is worse than too high."""

    amounts, actions, steps, sizes, noise = True, tuple(np.linspace(0, 12, 13)), 8, (200, 2000), 0.5

    def start(self, n, rng):
        return {
            "glucose": rng.normal(170, 40, n),
            "meal": rng.uniform(0, 60, n),
            "active": np.zeros(n),
            "sensitivity": rng.uniform(6, 14, n),
        } | normal_columns(2, n, rng)

    def behave(self, s, step, rng):
        return (2.5 + (s["glucose"] - 150) / 40 + rng.normal(0, 1.3, size(s))).clip(0)

    def mean_reward(self, s, a, step):
        return np.zeros(len(a))

    def move(self, s, a, step, rng):
        fall = s["sensitivity"] * (0.7 * a + s["active"])
        glucose = (0.7 * s["glucose"] + 50 + s["meal"] - fall + rng.normal(0, 12, len(a))).clip(30, 400)
        reward = -np.abs(glucose - 115) / 30 - 2 * (glucose < 70)
        return (
            s | {"glucose": glucose, "meal": rng.uniform(0, 60, len(a)), "active": 0.3 * a},
            never(a),
            reward,
        )


class Advertising(World):
    """Spending costs now and builds goodwill that pays later, by less and less."""

    amounts, actions, steps, sizes, noise = True, tuple(np.linspace(0, 6, 13)), 8, (200, 2000), 1.5

    def start(self, n, rng):
        return {"goodwill": rng.uniform(0, 5, n), "market": rng.uniform(0.5, 2, n)} | normal_columns(
            3, n, rng
        )

    def behave(self, s, step, rng):
        return rng.gamma(2.5, 0.5 + 0.06 * s["goodwill"])

    def mean_reward(self, s, a, step):
        return 2.2 * s["market"] * np.sqrt(s["goodwill"]) - a

    def move(self, s, a, step, rng):
        goodwill = (0.7 * s["goodwill"] + 1.2 * np.log1p(a)) * np.exp(rng.normal(0, 0.15, len(a)))
        return s | {"goodwill": goodwill}, never(a), 0.0


KINDS = (Dose, Price, Glucose, Advertising)
