"""Kinds of world written after the default learner and UCB-VI were settled. Tune nothing on them."""

import numpy as np
from scipy.stats import binom

from benchmarks.discrete.worlds import MOVES
from surefoot.core.arrays import TERMINATED
from surefoot.envs import World


def fishery(seed, levels=25):
    """Harvest a stock that grows logistically in good and bad years. Once it is gone, it stays gone."""
    random = np.random.default_rng(seed)
    growth, effort = random.uniform(0.4, 0.8), random.uniform(0.1, 0.4)

    def outcomes(level, action):
        left = (level + 1) * (1 - 0.15 * action)
        profit = level + 1 - left - effort * action
        for weather, probability in ((0.75, 0.25), (1.0, 0.5), (1.25, 0.25)):
            stock = min(weather * (left + growth * left * (1 - left / levels)), levels)
            for after, share in ((int(stock), 1 - stock % 1), (min(int(stock) + 1, levels), stock % 1)):
                yield probability * share, after - 1 if after else TERMINATED, profit

    return World.of(outcomes, 5, np.eye(levels)[levels // 2], gamma=0.95)


def admission(seed, room=12):
    """Admit or refuse jobs of three worths to a queue, and serve slowly or, at a price, quickly."""
    random = np.random.default_rng(seed)
    worth, mix, waiting = (
        np.sort(random.uniform(1, 10, 3)),
        random.dirichlet([3] * 3),
        random.uniform(0.2, 0.6),
    )

    def outcomes(state, action):
        (queue, job), (quickly, admit) = divmod(state, 3), divmod(action, 2)
        admit = admit and queue < room
        reward, served = admit * worth[job] - waiting * queue - 1.5 * quickly, (0.3, 0.6)[quickly]
        for done, probability in ((0, 1 - served), (1, served)):
            for coming in range(3):
                yield probability * mix[coming], 3 * max(queue + admit - done, 0) + coming, reward

    return World.of(outcomes, 4, np.append(mix, np.zeros(3 * room)), gamma=0.95)


def key_and_door(seed, side=6):
    """Fetch a key from one cell to open the door in another. A move may fail, and two cells are traps."""
    random, cells = np.random.default_rng(seed), side * side
    key, door, *traps = random.permutation(np.arange(side + 2, cells))[:4]

    def outcomes(state, action):
        holding, cell = divmod(state, cells)
        for turn, probability in ((0, 0.8), (1, 0.1), (3, 0.1)):
            row, column = np.clip(np.add(divmod(cell, side), MOVES[(action + turn) % 4]), 0, side - 1)
            after = row * side + column
            if after in traps or (holding and after == door):
                yield probability, TERMINATED, float(after == door)
            else:
                yield probability, (holding or after == key) * cells + after, 0.0

    return World.of(outcomes, 4, np.eye(2 * cells)[0], gamma=0.97)


def dosing(seed, severities=8, toxicities=5):
    """A dose lowers the severity and raises the toxicity. A cure pays 1, and too much of either is fatal."""
    random = np.random.default_rng(seed)
    potency, harm = random.uniform(0.15, 0.25), random.uniform(0.15, 0.28)

    def outcomes(state, dose):
        severity, toxicity = divmod(state, toxicities)
        for eased, first in enumerate(binom.pmf(range(3), 2, 0.25 + potency * dose)):
            for raised, second in enumerate(binom.pmf(range(3), 2, 0.1 + harm * dose)):
                ill, toxic = severity + 1 - eased, max(toxicity - 1 + raised, 0)
                if ill >= severities or toxic >= toxicities or ill < 0:
                    yield first * second, TERMINATED, float(ill < 0 and toxic < toxicities)
                else:
                    yield first * second, ill * toxicities + toxic, 0.0

    return World.of(outcomes, 4, np.eye(severities * toxicities)[4 * toxicities], gamma=0.98)


def windy_cliff(seed, length=10, height=4):
    """Every step costs 1. Gusts that differ by column blow toward a cliff that costs 40 and a new start."""
    gusts = np.random.default_rng(seed).uniform(0, 0.35, length)

    def outcomes(state, action):
        row, column = np.clip(np.add(divmod(state, length), MOVES[action]), 0, (height - 1, length - 1))
        for blown, probability in ((row, 1 - gusts[column]), (max(row - 1, 0), gusts[column])):
            if blown == 0 and column:
                yield (probability, TERMINATED, -1.0) if column == length - 1 else (probability, 0, -40.0)
            else:
                yield probability, blown * length + column, -1.0

    return World.of(outcomes, 4, np.eye(length * height)[0], gamma=0.95)
