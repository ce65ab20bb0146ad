"""Single decisions."""

import numpy as np

from benchmarks.worlds.base import World, draw_from, matrix, normal_columns, sigmoid, size


class Linear(World):
    """Twenty columns, many weak linear effects, and a confounded logger."""

    def __init__(self, seed=0):
        super().__init__(seed)
        self.level = self.constants.normal(0, 0.4, 20)
        self.effect = self.constants.normal(0, 0.25, 20) * (np.arange(20) < 10)

    def start(self, n, rng):
        return normal_columns(20, n, rng)

    def behave(self, s, step, rng):
        return 1 * (rng.random(size(s)) < sigmoid(0.5 * matrix(s) @ self.level))

    def mean_reward(self, s, a, step):
        return matrix(s) @ self.level + a * (0.1 + matrix(s) @ self.effect)


class Thresholds(World):
    """Treatment helps in two boxes and harms elsewhere."""

    def start(self, n, rng):
        return normal_columns(10, n, rng)

    def behave(self, s, step, rng):
        return 1 * (rng.random(size(s)) < np.where(s["x3"] > 0.3, 0.7, 0.35))

    def mean_reward(self, s, a, step):
        helped = ((s["x0"] > 0) & (s["x1"] > -0.5)) | (s["x2"] > 1.2)
        return 1.5 * (s["x3"] > 0.3) + np.abs(s["x4"]) + 0.5 * s["x5"] + a * (1.3 * helped - 0.55)


class Curved(World):
    """Smooth effects with no linear part, over a level that swamps them."""

    def start(self, n, rng):
        return normal_columns(8, n, rng)

    def behave(self, s, step, rng):
        return 1 * (rng.random(size(s)) < sigmoid(s["x3"] + 0.5 * s["x0"]).clip(0.1, 0.9))

    def mean_reward(self, s, a, step):
        level = 2 * np.sin(s["x3"]) + s["x4"] * s["x5"] + 0.5 * s["x6"] ** 2
        return level + a * (0.6 * s["x0"] * s["x1"] + 0.7 * np.cos(2 * s["x2"]))


class Offers(World):
    """Four offers, mixed columns with blanks, and a reward of 0 or 1."""

    actions, sizes = (0, 1, 2, 3), (1500, 20_000)

    def start(self, n, rng):
        score = np.where(rng.random(n) < 0.2, np.nan, rng.normal(600, 80, n))
        return {
            "age": rng.integers(18, 80, n).astype(float),
            "income": np.exp(rng.normal(10.5, 0.6, n)),
            "score": score,
            "region": rng.choice(["north", "south", "east", "west"], n, p=[0.4, 0.3, 0.2, 0.1]),
            "member": 1.0 * (rng.random(n) < 0.3),
        } | normal_columns(3, n, rng)

    def behave(self, s, step, rng):
        rich = np.log(s["income"]) - 10.5
        return draw_from(np.column_stack([0.7 + 0 * rich, rich, 0.5 * s["member"], -0.3 + 0 * rich]), rng)

    def mean_reward(self, s, a, step):
        rich, age = np.log(s["income"]) - 10.5, (s["age"] - 48) / 18
        lift = [0 * age, 0.9 * rich, 0.5 - 0.6 * age**2, 0.9 * (s["region"] == "south") - 0.6 * s["member"]]
        level = -1.2 + 0.5 * rich + 0.6 * s["member"] + np.nan_to_num((s["score"] - 600) / 200, nan=-0.4)
        return sigmoid(level + np.choose(a, lift))

    def observe(self, mean, rng):
        return 1.0 * (rng.random(len(mean)) < mean)


class Spending(World):
    """Most spend nothing and a few a great deal. A coupon multiplies spending, at a fixed cost."""

    actions, sizes = (0, 1, 2), (2000, 20_000)

    def start(self, n, rng):
        return {"history": np.exp(rng.normal(3, 0.8, n)), "visits": 1.0 * rng.poisson(3, n)} | normal_columns(
            6, n, rng
        )

    def behave(self, s, step, rng):
        return draw_from(np.outer(np.log(s["history"]) - 3, [0, -0.3, 0.3]), rng)

    def mean_reward(self, s, a, step):
        base = 5 + 0.6 * s["history"] * (1 + 0.1 * s["visits"])
        return base * np.choose(a, [1, 1.25 + 0.2 * np.tanh(s["x0"]), 1.5]) - np.choose(a, [0, 4, 11])

    def observe(self, mean, rng):
        return mean * (rng.random(len(mean)) < 0.5) * 2 * np.exp(rng.normal(-0.18, 0.6, len(mean)))


class Stores(World):
    """150 stores, each with its own level, habit and effect."""

    sizes = (1500, 15_000)
    names = np.array([f"store {number:03}" for number in range(150)])

    def __init__(self, seed=0):
        super().__init__(seed)
        self.level, self.effect = self.constants.normal(size=150), self.constants.normal(0, 0.6, 150)
        self.share = self.constants.dirichlet(np.full(150, 3.0))

    def start(self, n, rng):
        return {"store": rng.choice(self.names, n, p=self.share)} | normal_columns(4, n, rng)

    def behave(self, s, step, rng):
        return 1 * (rng.random(size(s)) < sigmoid(0.8 * self.level[np.searchsorted(self.names, s["store"])]))

    def mean_reward(self, s, a, step):
        store = np.searchsorted(self.names, s["store"])
        return self.level[store] + s["x0"] + a * (self.effect[store] + 0.3 * s["x1"] - 0.1)


class Expert(World):
    """Five actions, and a logger that is nearly always close to right. There is much to lose."""

    actions = (0, 1, 2, 3, 4)

    def __init__(self, seed=0):
        super().__init__(seed)
        self.effect = self.constants.normal(0, 0.3, (6, 5))
        self.belief = self.effect + self.constants.normal(0, 0.12, (6, 5))

    def start(self, n, rng):
        return normal_columns(6, n, rng)

    def behave(self, s, step, rng):
        return draw_from(5 * matrix(s) @ self.belief, rng)

    def mean_reward(self, s, a, step):
        return np.tanh(s["x0"]) + s["x1"] + (matrix(s) @ self.effect)[np.arange(len(a)), a]


class Categories(World):
    """Six columns of labels. Few combinations recur in a small log, and most do in a large one."""

    actions, sizes, counts = (0, 1, 2), (800, 20_000), (2, 2, 3, 3, 4, 5)

    def __init__(self, seed=0):
        super().__init__(seed)
        self.main = [self.constants.normal(0, 0.15, (count, 3)) for count in self.counts]
        self.pair = self.constants.normal(0, 0.15, (3, 4, 3))

    def start(self, n, rng):
        return {f"c{c}": rng.choice(list("abcde"[:count]), n) for c, count in enumerate(self.counts)}

    def behave(self, s, step, rng):
        return rng.integers(3, size=size(s))

    def mean_reward(self, s, a, step):
        codes = [np.searchsorted(list("abcde"), column) for name, column in s.items() if name[0] == "c"]
        main = sum(table[code, a] for table, code in zip(self.main, codes))
        return main + self.pair[codes[2], codes[4], a] + 0.4 * codes[5]


KINDS = (Linear, Thresholds, Curved, Offers, Spending, Stores, Expert, Categories)
