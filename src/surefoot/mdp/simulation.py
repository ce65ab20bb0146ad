"""Draw transitions and episodes from a known MDP."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.core.arrays import TERMINATED, Floats, Ints
from surefoot.core.jit import kernel
from surefoot.core.validation import SurefootError
from surefoot.mdp.model import Model
from surefoot.mdp.policy_arrays import stage_rules
from surefoot.mdp.problem import MDP
from surefoot.mdp.solvers.reachability import end_components, routes
from surefoot.mdp.validation import check_count

COLUMNS = "episode", "step", "state", "action", "reward", "terminal", "propensity"


def simulate(
    mdp: MDP, policy: Any, episodes: int, *, horizon: int | None = None, seed: int = 0
) -> dict[str, NDArray[Any]]:
    """A table of episodes, with the columns that `surefoot.read` expects.

    Each reward is the pair's mean. With no horizon, a loop that pays nothing and is never left ends the
    episode. The horizon ends it too, so its last row is terminal.
    """
    check_count(episodes, "episodes")
    stages, rules = stage_rules(mdp, policy, horizon)
    absorbed = np.zeros(mdp.states, dtype=np.bool_) if stages else _absorbing(mdp.models[0], rules[0])
    random = np.random.default_rng(seed)
    episode, state = np.arange(episodes), random.choice(mdp.states, episodes, p=mdp.start)
    parts: list[tuple[NDArray[Any], ...]] = []
    while len(episode):
        step = len(parts)
        model, rule = (stages[step], rules[step]) if stages else (mdp.models[0], rules[0])
        acting = model.first_pair[state] < model.first_pair[state + 1]
        episode, state = episode[acting], state[acting]
        pair = _pick(model.first_pair, rule, state, random.random(len(state)), True)
        after = draw_successors(model, pair, random)
        ended = (after == TERMINATED) | absorbed[after]
        if stages:
            ended |= step + 1 == len(stages) or (np.diff(stages[step + 1].first_pair) == 0)[after]
        parts.append(
            (episode, 0 * state + step, state, model.action[pair], model.reward[pair], ended, rule[pair])
        )
        episode, state = episode[~ended], after[~ended]
    columns = [np.concatenate(column) for column in zip(*parts)]
    order = np.argsort(columns[0], kind="stable")
    return {name: column[order] for name, column in zip(COLUMNS, columns)}


def draw_successors(model: Model, pair: Ints, random: np.random.Generator) -> Ints:
    """One s' ~ P(·|s, a) for each of those pairs, or TERMINATED."""
    moves = model.transitions
    edge = _pick(moves.indptr, moves.data, pair, random.random(len(pair)), False)
    successor = np.full(len(pair), TERMINATED)
    successor[edge >= 0] = moves.indices[edge[edge >= 0]]
    return successor


def _absorbing(model: Model, rule: Floats) -> NDArray[np.bool_]:
    """The states after which the policy earns nothing more."""
    followed = model.under(rule)
    _, absorbed = end_components(followed, model.by_state(rule * np.abs(model.reward)) == 0)
    absorbed |= np.diff(model.first_pair) == 0
    endless = routes(followed, ~absorbed, absorbed | followed.may_end) < 0
    if endless.any():
        raise SurefootError(
            f"under this policy an episode from state {endless.argmax()} never ends: give a horizon"
        )
    return absorbed


@kernel()
def _pick(first: Ints, probability: Floats, row: Ints, luck: Floats, surely: bool) -> Ints:
    """A random entry of each row. What the row lacks of 1 gives -1, unless one is `surely` picked."""
    picked = np.full(len(row), -1)
    for draw in range(len(row)):
        left = luck[draw]
        for entry in range(first[row[draw]], first[row[draw] + 1]):
            left -= probability[entry]
            if left < 0 or (surely and probability[entry] > 0):
                picked[draw] = entry
            if left < 0:
                break
    return picked
