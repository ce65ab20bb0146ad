"""Kinds of world that were written after the default learner's design was frozen."""

import numpy as np

from benchmarks.worlds.base import World, draw_from, matrix, normal_columns, sigmoid, size
from benchmarks.worlds.multi_step import never


class Ring(World):
    """Treatment helps at a middling distance from the centre of three correlated columns."""

    sizes, noise = (600, 6000), 0.7

    def start(self, n, rng):
        shared = rng.normal(size=n)
        return {name: 0.5 * shared + 0.87 * own for name, own in normal_columns(7, n, rng).items()}

    def behave(self, s, step, rng):
        return 1 * (rng.random(size(s)) < sigmoid(0.7 * s["x4"] - 0.4))

    def mean_reward(self, s, a, step):
        radius = np.linalg.norm(matrix(s)[:, :3], axis=1)
        return s["x4"] - 0.5 * s["x5"] + a * (1.4 * np.exp(-2 * (radius - 1.2) ** 2) - 0.75)


class Loans(World):
    """Approve or refuse. A default is rare and costs ten times the interest. Practice goes by a score."""

    sizes = (1500, 15_000)

    def start(self, n, rng):
        return {
            "score": rng.normal(650, 60, n),
            "debt": rng.beta(2, 5, n),
            "amount": np.exp(rng.normal(0, 0.5, n)),
            "purpose": rng.choice(["car", "home", "business", "other"], n),
        } | normal_columns(5, n, rng)

    def behave(self, s, step, rng):
        return 1 * (rng.random(size(s)) < np.where(s["score"] > 620, 0.9, 0.25))

    def mean_reward(self, s, a, step):
        risk = -2.9 - (s["score"] - 650) / 90 + 5 * (s["debt"] - 0.28) + 1.1 * (s["purpose"] == "business")
        self._amount = s["amount"] * a
        return self._amount * (1 - 11 * sigmoid(risk + 0.4 * s["x0"]))

    def observe(self, mean, rng):
        return self._amount * np.where(
            11 * self._amount * rng.random(len(mean)) < self._amount - mean, -10, 1
        )


class Catalogue(World):
    """Sixteen unrelated items under whole-number codes. Taste is a product of two hidden factors."""

    actions, sizes = tuple(range(16)), (1500, 15_000)

    def __init__(self, seed=0):
        super().__init__(seed)
        self.taste = self.constants.normal(0, 0.35, (8, 2)) @ self.constants.normal(0, 0.4, (2, 16))
        self.quality, self.fame = self.constants.normal(0, 0.2, 16), self.constants.normal(0, 0.6, 16)

    def start(self, n, rng):
        return normal_columns(8, n, rng)

    def behave(self, s, step, rng):
        return draw_from(np.tile(self.fame + 2 * self.quality, (size(s), 1)), rng)

    def mean_reward(self, s, a, step):
        return self.quality[a] + np.tanh(matrix(s) @ self.taste)[np.arange(len(a)), a] + 0.5 * s["x0"]


class Genes(World):
    """A hundred columns of which five matter, and noise with heavy tails."""

    sizes = (400, 3000)

    def start(self, n, rng):
        return normal_columns(40, n, rng) | {f"g{c}": 1.0 * rng.binomial(2, 0.3, n) for c in range(60)}

    def behave(self, s, step, rng):
        return rng.integers(2, size=size(s))

    def mean_reward(self, s, a, step):
        return (
            s["x3"]
            + 0.6 * s["g7"]
            + a * (0.9 * (s["g2"] > 0) - 0.5 + 0.5 * s["x11"] + 0.4 * s["x3"] * s["g9"])
        )

    def observe(self, mean, rng):
        return mean + 0.7 * rng.standard_t(3, len(mean))


class Clinics(World):
    """Three therapies, 40 clinics with habits of their own, and an effect that follows a tree."""

    actions, sizes = (0, 1, 2), (800, 8000)
    names = np.array([f"clinic {number:02}" for number in range(40)])

    def __init__(self, seed=0):
        super().__init__(seed)
        self.habit, self.level = self.constants.normal(0, 0.8, (40, 3)), self.constants.normal(0, 0.6, 40)

    def start(self, n, rng):
        return {
            "clinic": rng.choice(self.names, n),
            "age": rng.uniform(20, 90, n),
            "stage": 1.0 * rng.integers(1, 5, n),
        } | normal_columns(5, n, rng)

    def behave(self, s, step, rng):
        return draw_from(
            self.habit[np.searchsorted(self.names, s["clinic"])] + np.outer(s["stage"] - 2.5, [-0.4, 0, 0.4]),
            rng,
        )

    def mean_reward(self, s, a, step):
        best = np.where(s["age"] > 70, 0, np.where(s["stage"] > 2, 2, 1 * (s["x0"] > -0.5)))
        return self.level[np.searchsorted(self.names, s["clinic"])] - 0.4 * s["stage"] + 0.8 * (a == best)


class Tutor(World):
    """Six lessons, and only the exam counts. A lesson teaches most when it is just hard enough."""

    actions, steps, sizes, noise = (0, 1, 2), 6, (300, 3000), 0.0

    def start(self, n, rng):
        return {"skill": rng.normal(0, 1, n), "mood": rng.normal(0, 0.5, n)} | normal_columns(5, n, rng)

    def behave(self, s, step, rng):
        return draw_from(np.tile([0.5 - 0.2 * step, 0.3, 0.2 * step - 0.5], (size(s), 1)), rng)

    def mean_reward(self, s, a, step):
        return np.zeros(len(a))

    def move(self, s, a, step, rng):
        gap = np.choose(a, [-1.0, 0.5, 2.0]) - s["skill"]
        skill = (
            s["skill"] + 0.5 * np.exp(-(gap**2)) * sigmoid(1 + 2 * s["mood"]) + rng.normal(0, 0.15, len(a))
        )
        mood = 0.7 * s["mood"] - 0.25 * np.maximum(gap, 0) + 0.1 + rng.normal(0, 0.2, len(a))
        exam = (step == self.steps - 1) * (skill + 0.3 * s["x0"] + rng.normal(0, 0.7, len(a)))
        return s | {"skill": skill, "mood": mood}, never(a), exam


class Debts(World):
    """Wait, call or settle. Settling ends the case for a share of the debt, and cases end by themselves."""

    actions, steps, cut_after, gamma, sizes, noise = (0, 1, 2), 40, 12, 0.97, (400, 4000), 0.0

    def start(self, n, rng):
        return {
            "debt": np.exp(rng.normal(2, 0.5, n)),
            "will": rng.normal(size=n),
            "employed": 1.0 * (rng.random(n) < 0.6),
        } | normal_columns(3, n, rng)

    def behave(self, s, step, rng):
        return draw_from(
            np.column_stack([1 + 0 * s["will"], 0.8 - 0.3 * s["will"], 0.05 * s["debt"] - 1.3]), rng
        )

    def mean_reward(self, s, a, step):
        return -0.35 * (a == 1)

    def move(self, s, a, step, rng):
        pays = rng.random(len(a)) < sigmoid(-2.8 + 0.9 * s["will"] + s["employed"] * (0.3 + 1.1 * (a == 1)))
        lost = rng.random(len(a)) < 0.07
        will = 0.9 * s["will"] - 0.2 * (a == 1) + rng.normal(0, 0.3, len(a))
        return s | {"will": will}, pays | lost | (a == 2), s["debt"] * np.where(a == 2, 0.45, pays)


class Battery(World):
    """Charge, hold or sell, as the price swings through the day."""

    actions, steps, sizes, noise = (0, 1, 2), 12, (150, 1500), 0.5

    def start(self, n, rng):
        return {"charge": rng.uniform(0, 4, n), "price": rng.normal(3, 0.7, n)} | normal_columns(2, n, rng)

    def behave(self, s, step, rng):
        return draw_from(
            np.column_stack([0.5 * (3 - s["price"]), 0.3 + 0 * s["price"], 0.4 * (s["charge"] - 2)]), rng
        )

    def flow(self, s, a):
        return np.choose(a, [np.minimum(1, 4 - s["charge"]), 0, -np.minimum(1, s["charge"])])

    def mean_reward(self, s, a, step):
        return -self.flow(s, a) * s["price"] - 0.15 * np.abs(self.flow(s, a))

    def move(self, s, a, step, rng):
        price = 3 + 0.5 * (s["price"] - 3) + 0.8 * np.sin(step) + rng.normal(0, 0.5, len(a))
        return s | {"charge": s["charge"] + self.flow(s, a), "price": price}, never(a), 0.0


class Fertiliser(World):
    """Yield levels off with the amount, sooner on rich soil. A fifth of the fields get none."""

    amounts, actions, noise, sizes = True, tuple(np.linspace(0, 300, 61)), 0.6, (500, 5000)

    def start(self, n, rng):
        return {
            "soil": rng.uniform(0, 120, n),
            "rain": rng.gamma(6, 1 / 6, n),
            "crop": rng.choice(["maize", "wheat"], n),
        } | normal_columns(3, n, rng)

    def behave(self, s, step, rng):
        return (rng.random(size(s)) > 0.2) * rng.gamma(4, 22 + 8 * (s["crop"] == "maize"))

    def mean_reward(self, s, a, step):
        most = (5 + 3 * (s["crop"] == "maize")) * np.minimum(s["rain"], 1.3)
        return most * (1 - np.exp(-(a + s["soil"]) / 90)) - 0.014 * a + 0.3 * s["x0"]


class Fishery(World):
    """Take a share of the stock each year. Practice takes too much."""

    amounts, actions, steps, sizes, noise = True, tuple(np.linspace(0, 0.72, 13)), 8, (200, 2000), 0.3

    def start(self, n, rng):
        return {
            "stock": rng.uniform(2, 9, n),
            "growth": rng.uniform(0.3, 0.9, n),
            "price": rng.uniform(0.7, 1.3, n),
        } | normal_columns(2, n, rng)

    def behave(self, s, step, rng):
        return (0.25 + 0.015 * s["stock"] + rng.normal(0, 0.14, size(s))).clip(0, 0.9)

    def mean_reward(self, s, a, step):
        return s["price"] * a * s["stock"] - 1.5 * a**2

    def move(self, s, a, step, rng):
        left = (1 - a) * s["stock"]
        stock = (left + s["growth"] * left * (1 - left / 10)) * np.exp(rng.normal(0, 0.1, len(a)))
        return s | {"stock": stock, "price": rng.uniform(0.7, 1.3, len(a))}, never(a), 0.0


KINDS = (Ring, Loans, Catalogue, Genes, Clinics, Tutor, Debts, Battery, Fertiliser, Fishery)
