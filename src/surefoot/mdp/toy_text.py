"""The model that one of Gymnasium's toy-text environments publishes, as seen through its wrappers."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import wrappers
from scipy.sparse import csr_array

from surefoot.core.arrays import Floats, group_sum
from surefoot.core.validation import SurefootError
from surefoot.mdp.model import pair_keys

ONLOOKERS = (
    wrappers.TimeLimit,
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.RecordEpisodeStatistics,
    wrappers.Autoreset,
    wrappers.RenderCollection,
    wrappers.RecordVideo,
    wrappers.HumanRendering,
)
"""They leave what a step does as it is."""


def make(name: str) -> gymnasium.Env[Any, Any]:
    try:
        return gymnasium.make(name)
    except (gymnasium.error.Error, ImportError) as error:
        raise SurefootError(f"cannot make the environment {name!r}: {error}") from None


def layers_of(env: Any) -> list[Any]:
    """The wrappers from the outside in, and last the environment itself."""
    return [env, *layers_of(env.env)] if isinstance(env, gymnasium.Wrapper) else [env]


def changes_nothing(wrapper: Any) -> bool:
    return any(_steps_as(wrapper, kind) for kind in (gymnasium.Wrapper, *ONLOOKERS))


def toy_text_arrays(env: Any) -> tuple[csr_array, Floats, Floats, Floats | None]:
    """Transitions, expected rewards, probabilities of ending and the start distribution."""
    *layers, world = layers_of(make(env) if isinstance(env, str) else env)
    if not hasattr(world, "P"):
        raise SurefootError(
            "expected a toy-text environment, which lists its transitions as P[state][action]; "
            f"{type(world).__name__} has no P"
        )
    if getattr(world, "fickle_passenger", False):
        raise SurefootError("a fickle passenger's change of mind is not among the transitions listed in P")
    table = [[world.P[s][a] for a in range(len(world.P[0]))] for s in range(len(world.P))]
    for layer in reversed(layers):
        table = _through(layer, table)
    states, actions = len(table), len(table[0])
    outcomes = [(s, a, *outcome) for s, a in np.ndindex(states, actions) for outcome in table[s][a]]
    state, action, probability, successor, reward, ended = map(np.array, zip(*outcomes))
    pair, on = pair_keys(state, action, actions), ~ended.astype(np.bool_)
    transitions = csr_array((probability[on], (pair[on], successor[on])), (states * actions, states))
    rewards, ending = (
        group_sum(pair, probability * x.ravel(), states * actions).reshape(states, actions)
        for x in (reward, ~on)
    )
    return transitions, rewards, np.minimum(ending, 1.0), getattr(world, "initial_state_distrib", None)


def _through(layer: Any, table: list[list[Any]]) -> list[list[Any]]:
    """P[state][action] as it is outside one wrapper."""
    if changes_nothing(layer):
        return table
    if _steps_as(layer, gymnasium.RewardWrapper):
        return [[[(p, s, layer.reward(r), end) for p, s, r, end in pair] for pair in row] for row in table]
    if _steps_as(layer, gymnasium.ActionWrapper) and isinstance(
        layer.action_space, gymnasium.spaces.Discrete
    ):
        first = int(layer.action_space.start)
        inner = [int(layer.action(first + action)) for action in range(layer.action_space.n)]
        return [[row[action] for action in inner] for row in table]
    raise SurefootError(
        f"the wrapper {type(layer).__name__} may change what a step does, and P does not show how; "
        "pass env.unwrapped for the model without any wrapper"
    )


def _steps_as(wrapper: Any, kind: Any) -> bool:
    return isinstance(wrapper, kind) and type(wrapper).step is kind.step and type(wrapper).reset is kind.reset
