"""The ranges outside which the formulas mean nothing."""

import numbers
from typing import Any

import numpy as np

from surefoot.core.arrays import Floats
from surefoot.core.validation import SurefootError
from surefoot.mdp.model import Model
from surefoot.mdp.problem import MDP
from surefoot.mdp.validation import numbers_of


def at_least(least: float, **named: float) -> None:
    for name, value in named.items():
        if not (isinstance(value, numbers.Real) and value >= least):
            raise SurefootError(f"{name} must be a number of at least {least:g}, not {value!r}")


def between(low: float, high: float, **named: float) -> None:
    for name, value in named.items():
        if not (isinstance(value, numbers.Real) and low < value < high):
            raise SurefootError(f"{name} must be a number above {low:g} and below {high:g}, not {value!r}")


def shaped(given: Any, name: str, *shape: int | None) -> Floats:
    """A finite array of that shape, where None stands for any length."""
    array = numbers_of(given, name)
    fits = array.ndim == len(shape) and all(wanted in (None, got) for wanted, got in zip(shape, array.shape))
    if not fits or array.size == 0:
        raise SurefootError(f"{name} must have shape {str(shape).replace('None', 'any')}, not {array.shape}")
    if not np.isfinite(array).all():
        raise SurefootError(f"{name} must be finite, but holds {array[~np.isfinite(array)][0]}")
    return array


def unit_stages(mdp: MDP, horizon: int) -> tuple[Model, ...]:
    """The stages of an MDP whose rewards lie in [0, 1], as the bonus assumes."""
    rewards = np.concatenate([model.reward for model in mdp.models])
    if rewards.min() < -1e-12 or rewards.max() > 1 + 1e-12:
        found = f"from {rewards.min():g} to {rewards.max():g}"
        raise SurefootError(f"this bound needs rewards from 0 to 1, but the MDP's run {found}: rescale them")
    return mdp.stages(horizon) or ()


def stationary(mdp: MDP) -> Model:
    if mdp.horizon is not None:
        raise SurefootError(
            f"expected an MDP that is the same at every stage, got one of {mdp.horizon} stages"
        )
    return mdp.models[0]
