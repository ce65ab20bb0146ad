"""A policy that looks its states up."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from surefoot.core.arrays import Ints, index_of
from surefoot.data.schema import States
from surefoot.policy.base import Policy, PolicyTable
from surefoot.policy.metadata import Arrays, Header, PolicyMetadata

NO_RULE = -1


@dataclass(frozen=True, eq=False, repr=False)
class TabularPolicy(Policy):
    """A state with no rule gets the allowed action that was logged most often."""

    kind = "tabular"
    metadata: PolicyMetadata
    states: States
    policy_table: PolicyTable
    """`index` is (rules, states) and may hold NO_RULE. Row a of the table is action a for certain."""
    pairs: Ints
    """s·A + a of the pairs seen in training, in order."""
    visits: Ints

    @property
    def n_stages(self) -> int:
        return self.policy_table.n_stages

    def decide(self, states: States, rule: Ints) -> PolicyTable:
        state = self.states.find(states)
        index = np.where(state >= 0, self.policy_table.index[rule, state], NO_RULE)
        if len(new := np.flatnonzero(index == NO_RULE)):
            index[new] = self._usual_action(states.take(new))
        return PolicyTable(index, self.policy_table.table)

    def support(self, states: States, action: Ints) -> Ints:
        place = index_of(self.pairs, self.states.find(states) * len(self.actions) + action)
        return np.where(place >= 0, self.visits[place], 0)

    def pack(self) -> tuple[Header, Arrays]:
        return {}, {
            "states": self.states.values,
            "index": self.policy_table.index.astype(np.min_scalar_type(-len(self.policy_table.table))),
            "mixes": self.policy_table.table[len(self.actions) :],
            "pairs": self.pairs,
            "visits": self.visits,
        }

    @classmethod
    def unpack(cls, metadata: PolicyMetadata, header: Header, arrays: Arrays) -> Self:
        states, index = States(metadata.columns, arrays["states"]), arrays["index"].astype(np.int64)
        table = np.concatenate([np.eye(len(metadata.actions)), arrays["mixes"]])
        if (
            states.values.shape[1:] != (len(metadata.columns),)
            or index.shape[1:] != (len(states),)
            or not NO_RULE <= index.min() <= index.max() < len(table)
            or arrays["pairs"].shape != arrays["visits"].shape
        ):
            raise ValueError("its tables do not fit together")
        return cls(metadata, states, PolicyTable(index, table), arrays["pairs"], arrays["visits"])

    def _usual_action(self, states: States) -> Ints:
        logged = np.bincount(self.pairs % len(self.actions), self.visits, len(self.actions))
        if (allowed := self.metadata.allowed(states)) is None:
            return np.full(len(states), logged.argmax())
        return np.where(allowed, logged, -1).argmax(axis=1)
