"""Samples that planning with a generative model takes, fixed and adaptive, and what its policies lose.

python -m benchmarks.online.generative
"""

from dataclasses import replace

import numpy as np

from benchmarks.common import markdown
from benchmarks.online.worlds import random_model
from surefoot import MDP
from surefoot.online import Simulator, plan_by_sampling
from surefoot.theory import generative_sample_complexity

EPSILON, SEEDS = 0.2, range(1000, 1010)


def loss(world, policy):
    """In the state where it is largest."""
    from_each = (replace(world, start=start) for start in np.eye(world.states))
    return max(each.optimum - each.value(np.eye(world.actions)[policy]) for each in from_each)


def measure(gamma, horizon, adaptive):
    samples, losses = [], []
    for seed in SEEDS:
        world = replace(random_model(seed, 5, 3, horizon, 1.0), gamma=gamma)
        mdp, goal = MDP(world.transitions, world.rewards), {"gamma": gamma, "horizon": horizon}
        plan = plan_by_sampling(mdp, epsilon=EPSILON, adaptive=adaptive, seed=seed, **goal)
        samples.append(plan.samples)
        losses.append(loss(world, plan.policy))
    return {
        "Goal": f"H = {horizon}" if horizon else f"γ = {gamma}",
        "Stopping": "adaptive" if adaptive else "fixed",
        "Median samples": f"{np.median(samples):,.0f}",
        "Most": f"{max(samples):,}",
        "Worst loss": f"{max(losses):z.3f}",
    }


def ties(states, actions, horizon):
    """The hard case: every action pays 1, and goes on with probability 1 − 1/H.

    No action ever stands out, and a return is as uncertain as it can be.
    """

    def sample(state, action, rng):
        return np.ones(len(state)), np.where(rng.random(len(state)) < 1 / horizon, -1, state)

    return Simulator(states, actions, sample)


def growth(name, sizes):
    """As one of S, A, H and ε moves. The count doubles, so its exponent is fitted over a wide range."""
    ratios, counts = [], []
    for size in sizes:
        given = {"S": 2, "A": 2, "H": 4, "ε": 0.25} | {name: size}
        states, actions, horizon, epsilon = given.values()
        plan = plan_by_sampling(
            ties(states, actions, horizon), epsilon=epsilon, horizon=horizon, seed=SEEDS[0]
        )
        counts.append(plan.samples)
        ratios.append(plan.samples / generative_sample_complexity(states, actions, horizon, epsilon=epsilon))
    return {
        "Varied": f"{name} from {sizes[0]:g} to {sizes[-1]:g}",
        "Samples": f"{counts[0]:,} to {counts[-1]:,}",
        "Exponent": f"{np.polyfit(np.log(sizes), np.log(counts), 1)[0]:.2f}",
        "Samples ÷ (SAH³/ε²)": f"{min(ratios):.0f} to {max(ratios):.0f}",
    }


SIZES = {
    "S": [2, 4, 8, 16, 32, 64],
    "A": [2, 4, 8, 16, 32],
    "H": [4, 6, 8, 12, 16, 24, 32],
    "ε": 0.5 ** np.arange(2, 7),
}

if __name__ == "__main__":
    markdown(measure(*goal, adaptive) for goal in ((1.0, 5), (0.8, None)) for adaptive in (False, True))
    markdown(growth(*each) for each in SIZES.items())
