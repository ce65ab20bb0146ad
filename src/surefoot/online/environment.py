"""What is asked of a Gymnasium environment before it is played."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import gymnasium
import numpy as np

from surefoot.core.validation import SurefootError
from surefoot.envs.gyms import WorldEnv
from surefoot.envs.world import World
from surefoot.mdp.toy_text import changes_nothing, layers_of, make

LOOKS = ("render_mode",)
"""Keywords that change how an environment is shown, and not what it does."""


@contextmanager
def opened(env: Any) -> Iterator[gymnasium.Env[Any, Any]]:
    """The environment itself, or one made from an id or a World and closed afterwards."""
    if isinstance(env, str):
        with make(env) as made:
            yield made
    elif isinstance(env, World):
        yield WorldEnv(env)
    elif isinstance(env, gymnasium.vector.VectorEnv):
        raise SurefootError("expected one environment, not a vector of them")
    elif all(hasattr(env, part) for part in ("reset", "step", "observation_space", "action_space")):
        yield env
    else:
        raise SurefootError(f"expected a Gymnasium environment or its id, got {type(env).__name__}")


def time_limit(env: Any) -> int | None:
    """The most steps in an episode: the tightest of its TimeLimit wrappers, and any `horizon` of its own."""
    *wrappers, inner = layers_of(env)
    limits = [each._max_episode_steps for each in wrappers if isinstance(each, gymnasium.wrappers.TimeLimit)]
    limits.append(getattr(inner, "horizon", 0))
    return min(
        (int(limit) for limit in limits if isinstance(limit, int | np.integer) and limit), default=None
    )


def identity(env: Any) -> str:
    """The id of an environment as registered; and of any other, with a digest of all that sets it apart."""
    *wrappers, inner = layers_of(env)
    spec = getattr(inner, "spec", None)
    registered = gymnasium.registry.get(spec.id) if spec else None
    changes = [
        (type(each).__name__, _stable(getattr(each, "_saved_kwargs", {})))
        for each in wrappers
        if not changes_nothing(each)
    ]
    if spec and registered and not changes and _stable(spec.kwargs) == _stable(registered.kwargs):
        return spec.id
    model = getattr(inner, "P", None), getattr(inner, "initial_state_distrib", None)
    if isinstance(inner, WorldEnv):
        model = inner.world.transitions, inner.world.rewards
    described = repr(_stable([spec and spec.kwargs, changes, model, str(env.observation_space)]))
    digest = hashlib.blake2b(described.encode(), digest_size=4).hexdigest()
    return f"{spec.id if spec else type(inner).__name__} (variant {digest})"


def _stable(value: Any) -> Any:
    """With nothing in it, such as an address, that would differ from run to run."""
    if isinstance(value, dict):
        return sorted((str(name), _stable(part)) for name, part in value.items() if name not in LOOKS)
    if isinstance(value, list | tuple):
        return [_stable(part) for part in value]
    if isinstance(value, np.ndarray | np.generic):
        return _stable(value.tolist()) if value.size == 1 or value.dtype == object else value.tobytes()
    if isinstance(value, str | bytes | int | float | None):
        return value
    return getattr(value, "__qualname__", type(value).__name__)
