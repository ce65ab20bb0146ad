"""The kinds of world that the estimator for real-valued states was designed on."""

import numpy as np
from scipy.special import expit, softmax

from benchmarks.verdicts.simulator import Simulator, coin, normal, treating


def _one_step(columns, probability, mean, **more):
    logger = treating(lambda x, step: probability(x))
    return Simulator(normal(columns), logger, lambda x, a, step, rng: (x, mean(x, a), True), **more)


def branches():
    """Case 27: 200 branches differ in both their habits and their results. No action matters."""
    level = np.random.default_rng(27).normal(size=200)

    def start(count, rng):
        return np.column_stack([rng.normal(size=(count, 3)), rng.integers(200, size=count)])

    def show(x):
        return {f"x{c}": x[:, c] for c in range(3)} | {
            "branch": np.char.add("b", x[:, 3].astype(int).astype(str))
        }

    logger = treating(lambda x, step: expit(1.5 * level[x[:, 3].astype(int)]))
    return Simulator(start, logger, lambda x, a, step, rng: (x, level[x[:, 3].astype(int)], True), show=show)


def abnormal_signs():
    """Case 28: the sick, by a count of abnormal signs, are treated and fare worse. No action matters."""

    def sickness(x):
        return ((np.abs(x[:, :6]) > 1).sum(axis=1) - 1.904) / 1.14

    return _one_step(
        10, lambda x: expit(2 * sickness(x)), lambda x, a: expit(0.5 - 1.5 * sickness(x)), noise=coin
    )


def abnormal_signs_over_time():
    def sickness(x):
        return (np.abs(x[:, :6]).sum(axis=1) - 4.787) / 1.477

    def step(x, a, step, rng):
        return 0.7 * x + 0.714 * rng.normal(size=x.shape), expit(0.5 - 1.5 * sickness(x)), False

    return Simulator(normal(10), treating(lambda x, step: expit(2 * sickness(x))), step, coin, clock=5)


def product(columns=20):
    """Case 29: a product of two columns sways both. No action matters."""
    return _one_step(columns, lambda x: expit(2 * x[:, 0] * x[:, 1]), lambda x, a: -x[:, 0] * x[:, 1])


def kang_schafer():
    """Case 30: Kang and Schafer's (2007) transformed covariates. No action matters."""

    def show(z):
        a, b, c, d = z.T
        columns = np.exp(a / 2), b / (1 + np.exp(a)) + 10, (a * c / 25 + 0.6) ** 3, (b + d + 20) ** 2
        return {f"x{place}": column for place, column in enumerate(columns)}

    return _one_step(
        4,
        lambda z: expit(z @ [-1, 0.5, -0.25, -0.1]),
        lambda z, a: 210 + z @ [27.4, 13.7, 13.7, 13.7],
        show=show,
    )


def triage():
    """A rule of thresholds picks out the frail, who are treated and fare worse. No action matters."""

    def frail(x):
        return 1.0 * ((x[:, 0] > 0.4) & (x[:, 1] < 0.3) | (x[:, 2] * x[:, 3] > 0.8)) + 0.3 * np.tanh(x[:, 4])

    return Simulator(
        normal(12),
        treating(lambda x, step: 0.2 + 0.55 * frail(x)),
        lambda x, a, step, rng: (x, -1.5 * frail(x), True),
        lambda mean, rng: mean + 0.7 * rng.standard_t(4, len(mean)),
    )


def mild_confounding():
    """Case 31: a real gain, under linear confounding."""

    def risk(x):
        return x[:, :5].sum(axis=1) / 5**0.5

    return _one_step(10, lambda x: expit(risk(x)), lambda x, a: -risk(x) + a * 0.5 * (1 + x[:, 5]))


def two_stage_trial():
    def step(x, a, step, rng):
        after = x.copy()
        after[:, 0] = 0.5 * x[:, 0] + (a - 0.5) * x[:, 1] + 0.7 * rng.normal(size=len(x))
        return after, step * (x[:, 0] + 0.5 * x[:, 2] + (a - 0.5) * (0.4 + x[:, 3])), False

    return Simulator(normal(20), treating(lambda x, step: 0.5), step, clock=2, randomised=True)


def ward():
    """Three doses move four vital signs. A stay ends by itself, in survival or not."""
    rng = np.random.default_rng(3)
    pushes, habits = 0.4 * rng.normal(size=(3, 4)), 0.5 * rng.normal(size=(4, 3))

    def step(x, a, step, rng):
        after = 0.8 * x + pushes[a] + 0.5 * rng.normal(size=x.shape)
        ended = rng.random(len(x)) < 0.15 + 0.3 * expit(after[:, 0])
        return after, ended * expit(2 - after[:, 0] ** 2 - np.abs(after[:, 1])), ended

    def logger(x, step):
        return 0.1 + 0.7 * softmax(x @ habits, axis=1)

    return Simulator(normal(4), logger, step, coin, ("a", "b", "c"), clock=None, steps=60)


def wear():
    """A machine wears until it is serviced, which loses that step's output. Every episode is cut off."""

    def step(x, a, step, rng):
        worn = np.where(a == 1, 0.0, x[:, 0]) + 0.2 * np.exp(0.3 * x[:, 1]) * rng.exponential(size=len(x))
        after = np.column_stack([worn, 0.7 * x[:, 1] + 0.7 * rng.normal(size=len(x))])
        return after, (a == 0) * np.exp(-x[:, 0]), False

    def start(count, rng):
        return np.column_stack([rng.random(count), rng.normal(size=count)])

    logger = treating(lambda x, step: 0.05 + 0.6 * expit(3 * (x[:, 0] - 2)))
    return Simulator(start, logger, step, coin, gamma=0.85, clock=None, steps=45, cut_after=12)


def customers():
    """Twelve months of skewed spending, with churn and a column of labels."""

    def start(count, rng):
        return np.column_stack([rng.normal(size=(count, 3)), rng.integers(4, size=count)])

    def step(x, a, step, rng):
        lift = np.choose(a, [0.0, 0.25 * (x[:, 1] > 0), 0.15 + 0.1 * (x[:, 3] == 2)])
        after = x.copy()
        after[:, 0] = 0.8 * x[:, 0] + lift - 0.1 + 0.4 * rng.normal(size=len(x))
        churn = rng.random(len(x)) < expit(-3.2 - 0.6 * x[:, 0])
        return after, 10 * np.exp(0.5 * x[:, 0] + 0.2 * x[:, 2]) - np.choose(a, [0, 1.5, 4]), churn

    def show(x):
        columns = {"spend": np.exp(x[:, 0]), "opens": x[:, 1], "income": np.exp(0.5 * x[:, 2])}
        return columns | {"region": np.array(list("nesw"))[x[:, 3].astype(int)]}

    def logger(x, step):
        return softmax(np.column_stack([0 * x[:, 0] + 0.7, 0.3 * x[:, 2], -0.7 * x[:, 0]]), axis=1)

    def noise(mean, rng):
        return mean + np.abs(mean) * (rng.exponential(size=len(mean)) - 1)

    return Simulator(start, logger, step, noise, ("none", "mail", "call"), clock=12, show=show)


def stock():
    """Six order sizes, and a logger that keeps close to an order-up-to level that is too low."""
    sizes = np.arange(6) * 2.0

    def step(x, a, step, rng):
        held, demand = x[:, 0] + sizes[a], (5 + 1.5 * x[:, 1] + 1.5 * rng.normal(size=len(x))).clip(0)
        left = (held - demand).clip(0)
        after = np.column_stack([left, 0.7 * x[:, 1] + 0.7 * rng.normal(size=len(x))])
        return after, 3 * (held - left) - sizes[a] - 0.3 * left, False

    def logger(x, step):
        return 0.02 + 0.88 * softmax(-(((sizes + x[:, :1] - 4.5) / 2) ** 2), axis=1)

    def start(count, rng):
        return np.column_stack([4 * rng.random(count), rng.normal(size=count)])

    return Simulator(start, logger, step, actions=(0, 2, 4, 6, 8, 10), clock=10)


def dosing():
    """One dose of any size. Practice doses by weight, and the best dose follows another column too."""

    def logger(x, step, rng):
        return (10 + 2 * x[:, 0] + 2.5 * rng.normal(size=len(x))).round(2)

    def step(x, dose, step, rng):
        return x, np.sin(x[:, 0]) + x[:, 2] - ((dose - 11 - 1.5 * x[:, 0] - 1.5 * x[:, 1]) / 4) ** 2, True

    return Simulator(normal(6), logger, step, actions=None)


DESIGNED_ON = {
    "branches": (branches, (5000,)),
    "abnormal signs": (abnormal_signs, (300, 1000, 5000)),
    "abnormal signs over time": (abnormal_signs_over_time, (1000,)),
    "product of columns": (product, (1000,)),
    "Kang and Schafer": (kang_schafer, (1000,)),
    "triage": (triage, (400, 3000, 12_000)),
    "mild confounding": (mild_confounding, (1000, 20_000)),
    "two-stage trial": (two_stage_trial, (150, 1000)),
    "ward": (ward, (300, 2000)),
    "wear": (wear, (150, 600)),
    "customers": (customers, (300, 1500)),
    "stock": (stock, (200, 1000)),
    "dosing": (dosing, (400, 4000)),
}
