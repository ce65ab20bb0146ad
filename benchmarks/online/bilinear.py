"""Bilinear-UCB: how often it keeps Q*, what its rounds depend on, and its speed.

python -m benchmarks.online.bilinear
"""

import time

import numpy as np

from benchmarks.common import markdown
from benchmarks.online.rooms import Rooms
from benchmarks.online.worlds import linear_model
from surefoot import MDP
from surefoot.online import LinearHypotheses, bilinear_ucb
from surefoot.theory import bellman_rank

KINDS, LEVELS, FIRST_SEED = ("Q", "V", "generative"), [0.2, 0.5, 0.8], 1000


def one_good_room(rooms, copies, seed):
    """Most hypotheses promise more than any room pays, so every room has to be seen."""
    return Rooms(np.where(np.arange(rooms) == seed % rooms, LEVELS[1], LEVELS[0]), copies, seed)


def soundness(kind, runs=200):
    levels, kept, losses, held = np.linspace(0.1, 0.9, 9), 0, [], 0
    for seed in range(FIRST_SEED, FIRST_SEED + runs):
        world = Rooms(np.random.default_rng(seed).choice(levels, 3), 10, seed)
        found = bilinear_ucb(world.simulator, grid := world.grid(levels), kind, seed=seed)
        kept += world.true_member(grid) in found.version_space
        losses.append(world.optimum - world.value(found.act))
        held += losses[-1] <= found.bound
    near = sum(loss <= 0.05 for loss in losses)
    counts = {"Kept Q*": kept, "Within ε": near, "Bound held": held}
    return {
        "Kind": kind,
        **{name: f"{count}/{runs}" for name, count in counts.items()},
        "Worst loss": f"{max(losses):.3f}",
    }


def measured_rank(rooms, kind):
    world = one_good_room(rooms, 2, FIRST_SEED)
    grid = world.grid(LEVELS)
    some = np.random.default_rng(0).permutation(grid.size)[:400]
    tables = np.stack(
        [grid.q(some, step, np.arange(world.states), 2) for step in range(world.horizon)], axis=1
    )
    return bellman_rank(world.mdp(), tables, kind)


def rounds(rooms, kind):
    row = {"Kind": kind, "Bellman rank": measured_rank(rooms, kind)}
    for copies in (1, 100, 10_000):
        worlds = {seed: one_good_room(rooms, copies, seed) for seed in range(FIRST_SEED, FIRST_SEED + 3)}
        found = [
            bilinear_ucb(w.simulator, w.grid(LEVELS), kind, seed=seed).rounds for seed, w in worlds.items()
        ]
        row[f"Rounds, {copies:,} a node"] = f"{np.mean(found):.1f}"
    return row


def speed(kind):
    world = Rooms([0.15, 0.35, 0.55, 0.25, 0.45], 100, FIRST_SEED)
    began, grid = time.process_time(), world.grid(np.linspace(0.05, 0.95, 10))
    found = bilinear_ucb(world.simulator, grid, kind, seed=FIRST_SEED)
    return {
        "Kind": kind,
        "Hypotheses": f"{grid.size:,}",
        "States": f"{world.states:,}",
        "Rounds": found.rounds,
        "Loss": f"{world.optimum - world.value(found.act):.3f}",
        "CPU seconds": f"{time.process_time() - began:.1f}",
    }


def linear_run(kind, seed, **shape):
    """The policy's loss, the loss of acting at random, and the rounds."""
    world, phi = linear_model(seed, **shape)
    mdp = MDP(world.transitions, world.rewards)
    linear = LinearHypotheses(lambda step, states: phi[states], world.clock, (0, 1))
    found = bilinear_ucb(mdp, linear, kind, batch=20_000, seed=seed)
    actions = np.array([found.act(np.arange(world.states), step) for step in range(world.clock)])
    values = world.value(np.eye(world.actions)[actions]), world.value(world.uniform)
    return world.optimum - values[0], world.optimum - values[1], found.rounds


def linear(kind, size, states, runs=8):
    began = time.process_time()
    seeds = range(FIRST_SEED, FIRST_SEED + runs)
    loss, at_random, played = np.array([linear_run(kind, seed, size=size, states=states) for seed in seeds]).T
    return {
        "Kind": kind,
        "d": size,
        "States": states,
        "Within ε": f"{(loss <= 0.05).sum()}/{runs}",
        "Worst loss": f"{loss.max():.3f}",
        "Loss at random": f"{at_random.mean():.2f}",
        "Rounds": f"{played.mean():.1f}",
        "CPU seconds a run": f"{(time.process_time() - began) / runs:.1f}",
    }


LINEAR = [("Q", 3, 60), ("Q", 3, 600), ("Q", 6, 60), ("V", 3, 60), ("generative", 3, 60)]

if __name__ == "__main__":
    markdown(map(soundness, KINDS))
    markdown(rounds(rooms, kind) for kind in KINDS[:2] for rooms in (2, 4, 8))
    markdown(map(speed, KINDS))
    markdown(linear(*each) for each in LINEAR)
