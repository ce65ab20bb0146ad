"""A finite Markov decision process, from arrays, counts or a Gymnasium environment."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import issparse

from surefoot.core.arrays import Bools, Floats, Ints, group_sum
from surefoot.core.validation import SurefootError
from surefoot.mdp.empirical import Counts, EmpiricalModel
from surefoot.mdp.model import Model
from surefoot.mdp.validation import check_count, checked_model, checked_moves, distribution, numbers_of


class MDP:
    """S states and A actions, the same at every stage or different at each of H.

    `transitions` is (S, A, S), or (S·A, S) dense or sparse with row s·A + a. `rewards` is (S, A).
    `allowed` is (S, A) and false where an action is forbidden; a reward of -inf forbids it too.
    `ending` is (S, A): the probability that the episode ends there, which the row then lacks of 1.
    Any of these four may have a leading axis of H stages. `start` is μ, uniform if left out.

    Large `transitions` are not copied, so leave them unchanged while the MDP is in use.
    """

    models: tuple[Model, ...]
    """One for each stage, or one for all."""
    actions: int
    horizon: int | None
    """H, if the arrays came by stage."""
    start: Floats

    def __init__(
        self, transitions: Any, rewards: Any, *, allowed: Any = None, ending: Any = None, start: Any = None
    ) -> None:
        rewards = numbers_of(rewards, "rewards")
        if rewards.ndim not in (2, 3) or rewards.size == 0:
            raise SurefootError(
                f"rewards must have shape (S, A) or (H, S, A), and not be empty; got {rewards.shape}"
            )
        states, actions = shape = rewards.shape[-2:]
        tables = {
            "rewards": rewards,
            "allowed": np.ones(shape) if allowed is None else numbers_of(allowed, "allowed"),
            "ending": np.zeros(shape) if ending is None else numbers_of(ending, "ending"),
        }
        kernels = _by_stage(transitions)
        lengths = {name: len(table) for name, table in tables.items() if table.ndim == 3}
        lengths |= {} if kernels is None else {"transitions": len(kernels)}
        for name, table in tables.items():
            if table.shape[-2:] != shape or table.ndim > 3:
                raise SurefootError(f"{name} must have shape {shape} like the rewards, not {table.shape}")
        if len(set(lengths.values())) > 1 or 0 in lengths.values():
            raise SurefootError(f"arrays given by stage must have the same number of stages, not {lengths}")

        horizon = max(lengths.values(), default=None)
        shared = checked_moves(transitions, states, actions, "") if kernels is None else None
        models = []
        for h in range(horizon or 1):
            where = "" if horizon is None else f"stage {h}, "
            moves = shared if kernels is None else checked_moves(kernels[h], states, actions, where)
            reward, permitted, ends = (table[h] if table.ndim == 3 else table for table in tables.values())
            models.append(checked_model(moves, reward, permitted != 0, ends, where))
        self._hold(models, actions, horizon, start)

    @classmethod
    def from_models(cls, models: Model | Sequence[Model], actions: int, start: Any = None) -> "MDP":
        """From one model for all stages, or one for each. They are trusted as they are."""
        mdp = cls.__new__(cls)
        if isinstance(models, Model):
            mdp._hold([models], actions, None, start)
        else:
            mdp._hold(models, actions, len(models), start)
        return mdp

    @classmethod
    def from_counts(cls, counts: Counts | Sequence[Counts], start: Any = None) -> "MDP":
        """The maximum-likelihood MDP. Unseen pairs are forbidden, and where nothing was seen it ends."""
        if isinstance(counts, Counts):
            return cls.from_models(_estimated(counts), counts.actions, start)
        return cls.from_models([_estimated(stage) for stage in counts], counts[0].actions, start)

    @classmethod
    def from_log(cls, log: Any, *, by_stage: bool = False) -> "MDP":
        """`from_counts` for the result of `surefoot.read`, numbered as `log.states` and `log.actions`."""
        if not hasattr(log, "next_state"):
            raise SurefootError(f"expected a log from surefoot.read, got {type(log).__name__}")
        shape = len(log.states), len(log.actions)

        def counted(rows: Ints | slice) -> Counts:
            columns = log.state, log.action, log.reward, log.next_state
            return Counts.of(shape, *(column[rows] for column in columns)).only(log.allowed)

        start = group_sum(log.starts, None, shape[0]) / log.episodes
        if not by_stage:
            return cls.from_counts(counted(slice(None)), start)
        stages = np.split(np.argsort(log.step, kind="stable"), np.cumsum(np.bincount(log.step))[:-1])
        return cls.from_counts([counted(rows) for rows in stages], start)

    @classmethod
    def from_gymnasium(cls, env: Any) -> "MDP":
        """From a toy-text environment, or its id. Its time limit is not part of the model.

        A RewardWrapper or an ActionWrapper is applied. Any other wrapper that changes a step is refused.
        """
        from surefoot.mdp.toy_text import toy_text_arrays

        transitions, rewards, ending, start = toy_text_arrays(env)
        return cls(transitions, rewards, ending=ending, start=start)

    def __repr__(self) -> str:
        stages = "" if self.horizon is None else f", {self.horizon:,} stages"
        return f"<MDP: {self.states:,} states, {self.actions:,} actions{stages}>"

    @property
    def states(self) -> int:
        return self.models[0].states

    def stages(self, horizon: int | None) -> tuple[Model, ...] | None:
        """The model of each stage, or None if there is no last stage."""
        if horizon is None:
            return None if self.horizon is None else self.models
        check_count(horizon, "horizon")
        if self.horizon is not None and horizon > self.horizon:
            raise SurefootError(f"the MDP has {self.horizon} stages, so the horizon cannot be {horizon}")
        return self.models * horizon if self.horizon is None else self.models[:horizon]

    def table(self, model: Model, by_pair: Floats | Bools, otherwise: float = 0.0) -> Floats:
        """(S, A), from a number for each of the model's pairs."""
        table = np.full((self.states, self.actions), otherwise)
        table[model.state, model.action] = by_pair
        return table

    def _hold(self, models: Sequence[Model], actions: int, horizon: int | None, start: Any) -> None:
        self.models, self.actions, self.horizon = tuple(models), actions, horizon
        shape = (self.states,)
        self.start = np.full(shape, 1 / self.states) if start is None else distribution(start, "start", shape)


def _by_stage(transitions: Any) -> Sequence[Any] | None:
    if issparse(transitions):
        return None
    if isinstance(transitions, list | tuple) and any(map(issparse, transitions)):
        return transitions
    dense = numbers_of(transitions, "transitions")
    return list(dense) if dense.ndim == 4 else None


def _estimated(counts: Counts) -> Model:
    """Without the empirical model's extra state, so that what led there ends."""
    model = EmpiricalModel.of(counts)
    return Model(model.first_pair[:-1], model.action, model.reward, model.transitions[:, :-1])
