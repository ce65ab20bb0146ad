"""Samples that planning with a generative model takes, fixed and adaptive, and what its policies lose.

python -m benchmarks.online.generative
"""

from dataclasses import replace

import numpy as np

from benchmarks.common import markdown
from benchmarks.online.worlds import random_model
from surefoot import MDP
from surefoot.online import plan_by_sampling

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


if __name__ == "__main__":
    markdown(measure(*goal, adaptive) for goal in ((1.0, 5), (0.8, None)) for adaptive in (False, True))
