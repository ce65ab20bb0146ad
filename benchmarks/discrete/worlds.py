"""Kinds of world beyond `surefoot.envs`, each drawn anew from a seed."""

from dataclasses import replace

import numpy as np
from scipy.stats import binom, poisson

from surefoot.core.arrays import TERMINATED
from surefoot.envs import World, habit_logger

MOVES = [(0, 1), (1, 0), (0, -1), (-1, 0)]


def distant_reward(seed, side=10, slip=0.3, holes=0.0):
    """A slippery grid with a few walls, in which only the far corner pays. A hole ends the episode."""
    random = np.random.default_rng(seed)

    def outcomes(state, action):
        for turn in range(4):
            row, column = np.clip(np.add(divmod(state, side), MOVES[turn]), 0, side - 1)
            cell, probability = row * side + column, slip / 4 + (1 - slip) * (turn == action)
            if cell == side * side - 1 or ground[cell] > 1 - holes:
                yield probability, TERMINATED, float(cell == side * side - 1)
            else:
                yield probability, state if ground[cell] < 0.12 else cell, 0.0

    while True:
        ground = random.random(side * side)
        world = World.of(outcomes, 4, np.eye(side * side)[0], gamma=0.97)
        if world.optimum > 0.1:
            return world


def inventory(seed, capacity=15, orders=6):
    """Order stock against Poisson demand, with a fee for each order and a cost of holding."""
    random = np.random.default_rng(seed)
    demand = poisson.pmf(np.arange(9), random.uniform(1.5, 3.5))
    fee, holding = random.uniform(1, 5), random.uniform(0.1, 0.4)

    def outcomes(stock, order):
        held = min(stock + order, capacity)
        for wanted, probability in enumerate(demand / demand.sum()):
            sold = min(wanted, held)
            yield probability, held - sold, 4 * sold - 2 * order - fee * (order > 0) - holding * held

    return World.of(outcomes, orders, np.eye(capacity + 1)[0], gamma=0.95)


def maintenance(seed, levels=20):
    """Run, service or replace a machine that wears. A breakdown is rare and dear."""
    random = np.random.default_rng(seed)
    wear, breakdown = random.uniform(0.3, 0.6), random.uniform(40, 120)

    def outcomes(level, action):
        level, cost = [(level, 0.0), (max(level - 3, 0), 3.0), (0, 12.0)][action]
        hazard, cost = 0.15 * (level / levels) ** 2, cost + 0.1 * level
        yield hazard, 0, -cost - breakdown
        for worse, probability in enumerate(binom.pmf(range(4), 3, wear)):
            yield (1 - hazard) * probability, min(level + worse, levels - 1), -cost

    return World.of(outcomes, 3, np.full(levels, 1 / levels), gamma=0.95)


def funnel(seed, stages=6, kinds=6, actions=4):
    """Leads pass through stages or drop out. Contact costs a little, and only the last stage sells."""
    random = np.random.default_rng(seed)
    keen = random.normal(1.0, 0.6, (stages * kinds, 1)) + random.normal(0, 0.5, (stages * kinds, actions))
    becomes = random.dirichlet(np.ones(kinds), (stages * kinds, actions))

    def outcomes(state, action):
        stage, stays, cost = state // kinds, 1 / (1 + np.exp(-keen[state, action])), 0.05 * action
        yield 1 - stays, TERMINATED, -cost
        for kind, share in enumerate(becomes[state, action]):
            last = stage == stages - 1
            yield stays * share, TERMINATED if last else (stage + 1) * kinds + kind, last * 5.0 * kind - cost

    return World.of(outcomes, actions, (np.arange(stages * kinds) < kinds) / kinds, gamma=0.99)


def seldom_succeeding(world, seed, steps):
    """A wrong habit in 60% of states and 40% random moves: about 2 of 600 episodes reach the reward."""
    undiscounted = replace(world, gamma=1.0, reward=world.reward.clip(0))
    loggers = [habit_logger(world, 1000 * seed + draw, wrong=0.6, exploring=0.4) for draw in range(40)]
    return min(loggers, key=lambda logger: abs(np.log(300 * undiscounted.value(logger, steps) + 1e-9)))


def offers(seed, segments=12, actions=5):
    """Customers pay a steady fee. Dearer offers have known costs, and slight effects on who leaves."""
    random = np.random.default_rng(seed)
    fee, moves = random.uniform(2, 6, segments), random.dirichlet(np.ones(segments) / 3, segments)
    leaving = random.uniform(0.06, 0.2, (segments, 1)) * random.uniform(0.8, 1, (segments, actions))

    def outcomes(state, action):
        profit = fee[state] - 0.4 * action
        yield leaving[state, action], TERMINATED, profit
        for after, share in enumerate(moves[state]):
            yield (1 - leaving[state, action]) * share, after, profit

    return World.of(outcomes, actions, np.full(segments, 1 / segments), gamma=0.97)


def toll_road(seed, gates=15):
    """Each gate costs 1, and one of three lanes leads on. The others turn back for free. The end pays 60."""
    lane = np.random.default_rng(seed).integers(3, size=gates)

    def outcomes(gate, action):
        if action != lane[gate]:
            return [(1.0, TERMINATED, 0.0)]
        return [(1.0, gate + 1, -1.0) if gate < gates - 1 else (1.0, TERMINATED, 60.0)]

    return World.of(outcomes, 3, np.eye(gates)[0], gamma=0.99)


def decoy(seed, rungs=8):
    """Resting pays a little at once. A ladder that is climbed by chance pays a hundred times as much."""
    random = np.random.default_rng(seed)
    climb, grip = random.integers(3, size=rungs), random.uniform(0.35, 0.7, rungs)

    def outcomes(rung, action):
        if action != climb[rung]:
            return [(1.0, 0, 0.02)]
        return [
            (grip[rung], min(rung + 1, rungs - 1), 2.0 * (rung == rungs - 1)),
            (1 - grip[rung], rung, 0.0),
        ]

    return World.of(outcomes, 3, np.eye(rungs)[0], gamma=0.95)
