"""Planning with γ = 1 and no horizon, where nothing contracts and the error bound must be proved otherwise.

1. A loop that pays nothing, such as an absorbing state, is merged into one state that may stop for 0.
2. Policy iteration starts from a policy that always ends. It leaves such policies only if some loop pays.
3. It is run again with a tiny bonus η on every step. If its result U has r + PU < U for every pair,
   then U ≥ V*. Below, the policy's true values are at least V − residual·(expected steps).
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from surefoot.core.arrays import Bools, Floats, Ints
from surefoot.core.validation import SurefootError
from surefoot.mdp.bellman import NO_PAIR, backup
from surefoot.mdp.markov_chain import chain_values
from surefoot.mdp.model import Model
from surefoot.mdp.solvers.plan import Plan
from surefoot.mdp.solvers.reachability import end_components, routes

STOP = -1
BONUS_IN_ROUNDINGS = 64


class Fixed(NamedTuple):
    """Where policy iteration stopped."""

    choice: Ints
    values: Floats
    noise: float
    """The residual of the choice's own equation, with rounding."""
    excess: float
    """The most that any pair's Q exceeds its state's value."""
    iterations: int


def plan_episodic(model: Model, max_iterations: float) -> Plan:
    component, free = end_components(model, model.reward == 0)
    merged = _merged(model, component, free)
    everything = np.ones(merged.pairs, dtype=np.bool_)
    start = _way_out(merged, everything, component, "never ends, whatever is done")
    best = above = _policy_iteration(merged, component, start, 0.0, max_iterations)
    iterations, bonus = best.iterations, 0.0
    while above.excess + above.noise > bonus and iterations < max_iterations:
        bonus = max(2 * bonus, BONUS_IN_ROUNDINGS * above.noise)
        above = _policy_iteration(merged, component, above.choice, bonus, max_iterations - iterations)
        iterations += above.iterations

    values, slack = best.values[component], 2 * best.noise
    resting = (merged.action[best.choice] == STOP)[component]
    optimal = free | (backup(model, values, 1.0).q >= values[model.state] - slack)
    optimal[merged.action[best.choice][merged.action[best.choice] != STOP]] = True
    # Among pairs that tie, head for the end: a free loop is as good as its exit only to one who leaves.
    choice = _homeward(model, optimal, free, resting)
    steps = chain_values(model.chain(model.weights(choice[~resting])), 1.0 * ~resting, 1.0)
    gap = above.values[component] - (values - slack * steps)
    bound = gap.max() if above.excess + above.noise <= bonus else np.inf
    return Plan(values, model.actions_of(choice), float(bound), iterations)


def _policy_iteration(merged: Model, component: Ints, choice: Ints, bonus: float, most: float) -> Fixed:
    values: Floats = np.zeros(merged.states)
    iterations = 0
    while True:
        chain = merged.chain(merged.weights(choice))
        for _ in range(2):  # solving again for the residual takes an iterative solver down to rounding
            values = values + chain_values(
                chain, merged.reward[choice] + bonus + chain @ values - values, 1.0
            )
        q, top, better = backup(merged, values, 1.0, np.full(merged.pairs, bonus))
        noise = merged.rounding * np.abs(values).max() + np.abs(q[choice] - values).max()
        switching, iterations = top > q[choice] + max(4 * noise, bonus / 4), iterations + 1
        if not switching.any() or iterations >= most:
            return Fixed(choice, values, noise, (top - values).max(), iterations)
        choice = np.where(switching, better, choice)
        _way_out(
            merged, merged.weights(choice) > 0, component, "can enter a loop that is worth never leaving"
        )


def _merged(model: Model, component: Ints, free: Bools) -> Model:
    """One state for each component. Its `action` is the pair of `model` that it stands for, or STOP."""
    states = int(component.max()) + 1
    kept = np.flatnonzero(~free)
    stopping = np.union1d(component[model.state[free]], component[np.diff(model.first_pair) == 0])
    owner = np.concatenate([component[model.state[kept]], stopping])
    order = np.argsort(owner, kind="stable")
    source = np.concatenate([kept, np.full(len(stopping), STOP)])[order]
    real = np.flatnonzero(source != STOP)
    pick = csr_array((np.ones(len(real)), (real, source[real])), (len(source), model.pairs))
    join = csr_array((np.ones(model.states), (np.arange(model.states), component)), (model.states, states))
    first_pair = np.searchsorted(owner[order], np.arange(states + 1))
    return Model(first_pair, source, pick @ model.reward, pick @ model.transitions @ join)


def _homeward(model: Model, usable: Bools, free: Bools, resting: Bools) -> Ints:
    """A way to the end of the episode, or to a `resting` state, which stays in its free loop."""
    arrives = model.may_end | (model.transitions @ (1.0 * resting) > 0)
    return routes(model, usable, np.where(resting[model.state], free, usable & arrives))


def _way_out(merged: Model, usable: Bools, component: Ints, otherwise: str) -> Ints:
    choice = routes(merged, usable, usable & merged.may_end)
    if (choice == NO_PAIR).any():
        state = int(np.argmax((choice == NO_PAIR)[component]))
        raise SurefootError(
            f"with gamma=1 the total reward must be finite, but an episode from state {state} {otherwise}: "
            "give a gamma below 1 or a horizon"
        )
    return choice
