"""The worlds that Surefoot is measured on, and the demo's."""

from collections.abc import Iterator
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.core.arrays import TERMINATED, Floats
from surefoot.core.validation import SurefootError
from surefoot.envs.world import Outcome, World
from surefoot.mdp.validation import check_count

LEFT = 0

FEES = {"basic": 10.0, "premium": 25.0}
LEAVING = {"keen": 0.12, "cooling": 0.25, "dormant": 0.5}
OFFERS = ["nothing", "call", "discount"]
STATES = list(product(FEES, LEAVING))
MONTHS = 12


def icu_sepsis() -> tuple[World, Floats]:
    """ICU-Sepsis (Choudhary, Gupta and Thomas 2024) and its clinicians' policy. The value is survival."""
    package = find_spec("icu_sepsis")
    if package is None or package.origin is None:
        raise SurefootError("this world comes with another package: pip install icu-sepsis")
    arrays = np.load(Path(package.origin).parent / "envs" / "assets" / "dynamics.npz")
    patients, survival = 713, 714
    dense = arrays["tx_mat"][:patients]
    successor = np.argsort(dense == 0, axis=2, kind="stable")[..., : (dense > 0).sum(axis=2).max()]
    world = World(
        chance=np.take_along_axis(dense, successor, axis=2),
        successor=np.where(successor < patients, successor, TERMINATED),
        reward=(successor == survival).astype(np.float64),
        start=arrays["d_0"][:patients],
    )
    return world, arrays["expert_policy"][:patients]


def random_goal(seed: int, states: int = 50, actions: int = 4, successors: int = 4) -> World:
    """A random model of the SPIBB paper (Laroche et al. 2019): reaching the hardest state pays 1."""
    gamma, random = 0.95, np.random.default_rng(seed)
    successor = random.random((states, actions, states)).argsort(axis=2)[..., :successors]
    probability = random.dirichlet(np.ones(successors), (states, actions))

    def with_goal(goal: int) -> World:
        there = successor == goal
        return World(
            probability, np.where(there, TERMINATED, successor), there * 1.0, np.eye(states)[0], gamma
        )

    reachable = (world for world in map(with_goal, range(1, states)) if world.optimum > gamma**states)
    return min(reachable, key=lambda world: world.optimum)


def random_rewards(
    seed: int, states: int = 12, actions: int = 3, ending: float = 0.15, gamma: float = 1.0
) -> World:
    """Four random outcomes a pair, with rewards in [0, 1]; each step ends the episode with `ending`."""
    random = np.random.default_rng(seed)
    successor = random.integers(states, size=(states, actions, 5))
    successor[..., -1] = TERMINATED
    probability = np.full(successor.shape, float(ending))
    probability[..., :-1] = (1 - ending) * random.dirichlet(np.ones(4), (states, actions))
    reward = (random.random((states, actions, 1)) + random.random(successor.shape)) / 2
    return World(probability, successor, reward.round(3), np.full(states, 1 / states), gamma)


def wet_chicken() -> World:
    """The 5 × 5 river of Scholl et al. (2022): stay near the waterfall without going over. It never ends."""
    side, strokes = 5, [(0, 0), (-1, 0), (-2, 0), (0, 1), (0, -1)]

    def outcomes(state: int, action: int) -> Iterator[Outcome]:
        (x, y), (along, across) = divmod(state, side), strokes[action]
        current = y * 3 / side
        centre, turbulence = x + along + current, 3.5 - current
        for landing in range(-6, 12):
            overlap = min(landing + 0.5, centre + turbulence) - max(landing - 0.5, centre - turbulence)
            if overlap > 0:
                to_x, to_y = (
                    (max(landing, 0), min(max(y + across, 0), side - 1)) if landing < side else (0, 0)
                )
                yield overlap / (2 * turbulence), to_x * side + to_y, to_x

    return World.of(outcomes, len(strokes), np.eye(side * side)[0], gamma=0.95)


def maze(seed: int, side: int = 7, slip: float = 0.2, step_cost: float = 0.0) -> World:
    """From one corner to the other (+1), past random walls and pits (−1). A move may slip sideways."""
    random = np.random.default_rng(seed)
    goal, moves = side * side - 1, [(0, 1), (1, 0), (0, -1), (-1, 0)]

    def outcomes(state: int, action: int) -> Iterator[Outcome]:
        for turn, probability in ((0, 1 - slip), (1, slip / 2), (3, slip / 2)):
            row, column = np.clip(np.add(divmod(state, side), moves[(action + turn) % 4]), 0, side - 1)
            cell = row * side + column
            if cell == goal or ground[cell] == "pit":
                yield probability, TERMINATED, (1.0 if cell == goal else -1.0) - step_cost
            else:
                yield probability, state if ground[cell] == "wall" else cell, 0.0 - step_cost

    while True:
        ground = random.choice(["floor", "wall", "pit"], side * side, p=[0.76, 0.18, 0.06])
        ground[0] = "floor"
        world = World.of(outcomes, len(moves), np.eye(side * side)[0], gamma=0.97)
        if world.optimum > 0.1:
            return world


def river_swim(states: int = 6, horizon: int = 20) -> World:
    """Drifting left always works, and pays 0.005 in state 0. Swimming right pays 1 in the last state."""
    check_count(states - 1, "one less than the number of states")
    check_count(horizon, "horizon")
    last = states - 1

    def outcomes(state: int, action: int) -> Iterator[Outcome]:
        if action == LEFT:
            yield 1.0, max(state - 1, 0), 0.005 * (state == 0)
            return
        probabilities = {0: (0.0, 0.4, 0.6), last: (0.4, 0.6, 0.0)}.get(state, (0.05, 0.6, 0.35))
        for move, probability in zip((-1, 0, 1), probabilities):
            if probability:
                yield probability, state + move, float(state == last)

    return World.of(outcomes, 2, np.eye(states)[0], clock=horizon)


def subscribers() -> tuple[World, Floats]:
    """The world, and the sales team's habit: discount whoever has gone quiet, and call the keen."""

    def outcomes(state: int, action: int) -> Iterator[Outcome]:
        (plan, usage), offer = STATES[state], OFFERS[action]
        profit = {"nothing": FEES[plan], "call": FEES[plan] - 4, "discount": 0.6 * FEES[plan]}[offer]
        leaving = LEAVING[usage] * (0.85 if offer == "discount" else 1)
        warming = 0.6 if offer == "call" and usage == "cooling" else 0.1
        keen, level = state - state % len(LEAVING), state % len(LEAVING)
        yield leaving, TERMINATED, profit
        for probability, change in ((warming, -1), (0.7 - warming, 0), (0.3, 1)):
            yield (1 - leaving) * probability, keen + min(max(level + change, 0), len(LEAVING) - 1), profit

    habits = {"keen": [0.4, 0.5, 0.1], "cooling": [0.3, 0.2, 0.5], "dormant": [0.2, 0.15, 0.65]}
    start = np.array([0.4, 0.15, 0.05, 0.25, 0.1, 0.05])
    return World.of(outcomes, len(OFFERS), start, clock=MONTHS), np.array(
        [habits[usage] for _, usage in STATES]
    )


def as_words(state: NDArray[Any]) -> dict[str, NDArray[Any]]:
    plan, usage = np.array(STATES)[state].T
    return {"plan": plan, "usage": usage}
