"""A policy that computes its choice from the state's columns, and its ε-greedy form."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np
from numpy.typing import NDArray

from surefoot.core.arrays import Floats, Ints
from surefoot.data.schema import States
from surefoot.ingest.sources.opening import Source
from surefoot.ingest.sources.table import FormatOptions
from surefoot.policy.base import Advantage, Policy, PolicyTable
from surefoot.policy.metadata import Arrays, Header, PolicyMetadata

if TYPE_CHECKING:
    from surefoot.regress.chooser import Chooser


@dataclass(frozen=True, eq=False, repr=False)
class FittedPolicy(Policy):
    kind = "fitted"
    metadata: PolicyMetadata
    chooser: "Chooser"

    @property
    def n_stages(self) -> int:
        return len(self.chooser.stage_of_step)

    def decide(self, states: States, rule: Ints) -> PolicyTable:
        return PolicyTable.certain(self._best(states, rule), len(self.actions))

    def tabulate(self, states: States) -> PolicyTable:
        """Steps that share a rule are worked out once."""
        coded, actions = states.recode(self.metadata.columns), len(self.actions)
        steps, shared = np.unique(self.chooser.stage_of_step, return_inverse=True)
        allowed = self.metadata.allowed(coded)
        chosen = [self.chooser.choose(coded.values, np.full(len(coded), step), allowed) for step in steps]
        return PolicyTable.certain(np.array(chosen, dtype=np.min_scalar_type(-actions))[shared], actions)

    def support(self, states: States, action: Ints) -> Ints:
        return self.chooser.nearby.support(states.values, action)

    def q_values(self, states: States, stage: Ints) -> Floats:
        return self.chooser.q_values(states.values, stage)

    def advantage(self, states: States, stage: Ints, action: Ints) -> Advantage:
        return Advantage.normal(*self.chooser.advantage(states.values, stage, action).T)

    def scores(self, states: States, step: Ints) -> Floats:
        """(states, actions): the pessimistic values; −∞ for an action that is forbidden or unsupported."""
        return self.chooser.scores(states.values, step, self.metadata.allowed(states))

    def pack(self) -> tuple[Header, Arrays]:
        from surefoot.policy.file.records import pack

        return pack(self.chooser)

    @classmethod
    def unpack(cls, metadata: PolicyMetadata, header: Header, arrays: Arrays) -> Self:
        from surefoot.policy.file.records import unpack

        policy = cls(metadata, unpack(header, arrays))
        blank, first = np.full((1, len(metadata.columns)), np.nan), np.zeros(1, dtype=np.int64)
        if policy.chooser.scores(blank, first, None).shape != (1, len(metadata.actions)):
            raise ValueError("its functions do not fit its actions")
        return policy

    def act(self, rows: Source, *, seed: int | None = None, **options: Unpack[FormatOptions]) -> NDArray[Any]:
        """A lone observation has nothing to parse, and the reader would take longer than the choice."""
        columns = self.metadata.columns
        if (
            isinstance(rows, np.ndarray)
            and (rows.dtype.kind, rows.shape, self.n_stages) == ("f", (len(columns),), 1)
            and all(column.labels is None for column in columns)
            and math.isfinite(sum(rows.tolist()))
        ):
            lone = States(columns, rows.astype(np.float64)[None])
            return self.labels[self._best(lone, np.zeros(1, dtype=np.int64))]
        return super().act(rows, seed=seed, **options)

    def _best(self, states: States, rule: Ints) -> Ints:
        return self.chooser.choose(states.values, rule, self.metadata.allowed(states))


@dataclass(frozen=True, eq=False, repr=False)
class EpsilonGreedyPolicy(Policy):
    """With chance `epsilon` it takes any allowed action."""

    kind = "dithered"
    metadata: PolicyMetadata
    greedy: FittedPolicy
    epsilon: float

    @property
    def n_stages(self) -> int:
        return self.greedy.n_stages

    def decide(self, states: States, rule: Ints) -> PolicyTable:
        policy_table, allowed = self.greedy.decide(states, rule), self.metadata.allowed(states)
        if allowed is None:
            return PolicyTable(
                policy_table.index, (1 - self.epsilon) * policy_table.table + self.epsilon / len(self.actions)
            )
        anything = allowed / allowed.sum(axis=1, keepdims=True)
        return PolicyTable(
            np.arange(len(states)),
            (1 - self.epsilon) * policy_table.table[policy_table.index] + self.epsilon * anything,
        )

    def support(self, states: States, action: Ints) -> Ints:
        return self.greedy.support(states, action)

    def q_values(self, states: States, stage: Ints) -> Floats:
        """Those of the greedy policy, whose later steps do not explore."""
        return self.greedy.q_values(states, stage)

    def advantage(self, states: States, stage: Ints, action: Ints) -> Advantage:
        return self.greedy.advantage(states, stage, action)

    def pack(self) -> tuple[Header, Arrays]:
        header, arrays = self.greedy.pack()
        return {"epsilon": self.epsilon, "greedy": header}, arrays

    @classmethod
    def unpack(cls, metadata: PolicyMetadata, header: Header, arrays: Arrays) -> Self:
        if not 0 <= header["epsilon"] <= 1:
            raise ValueError("its epsilon is not a chance")
        return cls(metadata, FittedPolicy.unpack(metadata, header["greedy"], arrays), header["epsilon"])
