"""Turn a user's arrays into a model, or say what is wrong with them."""

import numbers
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from surefoot.core.arrays import Bools, Floats
from surefoot.core.task import Range
from surefoot.core.validation import SurefootError, is_whole, require
from surefoot.mdp.model import LEAK, Model

SLACK = 1e-5
"""Probabilities that sum to within this of 1, as single precision leaves them, are rescaled to sum to 1."""


def numbers_of(given: Any, name: str) -> Floats:
    try:
        return np.asarray(given, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise SurefootError(f"{name} must be an array of numbers: {error}") from None


def distribution(given: Any, name: str, *shapes: tuple[int, ...]) -> Floats:
    """An array of one of those shapes, whose entries are probabilities that sum to 1."""
    probabilities = numbers_of(given, name)
    if probabilities.shape not in shapes:
        raise SurefootError(
            f"{name} must have shape {' or '.join(map(str, shapes))}, not {probabilities.shape}"
        )
    if not ((probabilities >= 0).all() and abs(probabilities.sum() - 1) <= SLACK):
        found = f"its least is {probabilities.min():g} and its sum {probabilities.sum():.9g}"
        raise SurefootError(f"{name} must hold chances that sum to 1, but {found}")
    return probabilities / probabilities.sum()


def check_gamma(gamma: float) -> None:
    if not (isinstance(gamma, numbers.Real) and 0 <= gamma <= 1):
        raise SurefootError(f"gamma must be a number from 0 to 1, not {gamma!r}")


def check_delta(delta: float) -> None:
    require(isinstance(delta, numbers.Real) and 0 < delta < 1, "delta", "between 0 and 1", delta)


def check_seed(seed: int) -> None:
    require(is_whole(seed, 0), "seed", "a whole number from 0 up", seed)


def checked_range(given: Any, name: str) -> Range:
    ends = numbers_of(given, name)
    sound = ends.shape == (2,) and -np.inf < ends[0] < ends[1] < np.inf
    require(bool(sound), name, "two numbers, the lower first", given)
    return float(ends[0]), float(ends[1])


def check_count(count: int, name: str) -> None:
    if isinstance(count, bool) or not isinstance(count, int | np.integer) or count < 1:
        raise SurefootError(f"{name} must be a whole number of at least 1, not {count!r}")


def checked_moves(transitions: Any, states: int, actions: int, where: str) -> csr_array:
    """(S·A, S). It shares memory with `transitions` where it can."""
    if not issparse(transitions):
        transitions = numbers_of(transitions, "transitions")
    shapes = (states, actions, states), (states * actions, states)
    if transitions.shape not in shapes:
        raise SurefootError(
            f"{where}with rewards for {states} states and {actions} actions, transitions must have shape "
            f"{shapes[0]} or {shapes[1]}, not {transitions.shape}"
        )
    rows = transitions.reshape(shapes[1])
    if issparse(rows) or 2 * np.count_nonzero(rows) < rows.size:
        moves = csr_array(rows, dtype=np.float64)
        try:
            moves.check_format()  # compiled loops would read out of bounds
        except ValueError as error:
            raise SurefootError(f"{where}transitions is not a sound sparse matrix: {error}") from None
        return moves
    index = np.int32 if rows.size < 2**31 else np.int64
    successor = np.tile(np.arange(states, dtype=index), len(rows))
    moves = csr_array((rows.ravel(), successor, np.arange(0, rows.size + 1, states, dtype=index)), rows.shape)
    moves.has_canonical_format = True
    return moves


def checked_model(moves: csr_array, rewards: Floats, allowed: Bools, ending: Floats, where: str) -> Model:
    """The rows of forbidden pairs are dropped unread."""
    actions = rewards.shape[1]
    allowed = allowed & (rewards != -np.inf)
    if not allowed.any(axis=1).all():
        raise SurefootError(
            f"{where}state {allowed.any(axis=1).argmin()} has no allowed action; it needs at least one"
        )
    kept = np.flatnonzero(allowed)
    reward, ends = rewards.ravel()[kept], ending.ravel()[kept]
    moves = moves if allowed.all() else moves[kept]

    def refuse(pair: Any, fault: str) -> SurefootError:
        state, action = divmod(int(kept[pair]), actions)
        return SurefootError(f"{where}row {kept[pair]} (state {state}, action {action}): {fault}")

    if not (sound := np.abs(reward) < 1e150).all():
        raise refuse(
            sound.argmin(),
            f"the reward must be finite, or -inf to forbid the action, not {reward[sound.argmin()]}",
        )
    if not (sound := (ends >= 0) & (ends <= 1)).all():
        raise refuse(sound.argmin(), f"the chance of ending must be from 0 to 1, not {ends[sound.argmin()]}")
    if not moves.data.min(initial=0.0) >= 0:
        edge = np.argmin(moves.data >= 0)
        pair = np.searchsorted(moves.indptr, edge, side="right") - 1
        raise refuse(
            pair, f"the chance of state {moves.indices[edge]} must be from 0 to 1, not {moves.data[edge]}"
        )

    first_pair = np.concatenate([[0], np.cumsum(allowed.sum(axis=1))])
    model = Model(first_pair, kept % actions, reward, moves)
    total = model.row_sums + ends
    error = np.abs(total - 1)
    if not (sound := error <= SLACK).all():
        others = f" ({(~sound).sum():,} rows are wrong)" if (~sound).sum() > 1 else ""
        raise refuse(sound.argmin(), f"the chances must sum to 1, not {total[sound.argmin()]:.9g}{others}")
    if error.max() <= LEAK:
        return model
    rescaled = moves.data / np.repeat(total, np.diff(moves.indptr))
    return Model(
        first_pair, model.action, reward, csr_array((rescaled, moves.indices, moves.indptr), moves.shape)
    )
