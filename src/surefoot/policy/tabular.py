"""A policy that looks its states up."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from surefoot.core.arrays import Floats, Ints, index_of, safe_divide
from surefoot.data.labels import span
from surefoot.data.schema import States
from surefoot.policy.base import Advantage, Policy, PolicyTable
from surefoot.policy.metadata import Arrays, Header, PolicyMetadata

NO_RULE = -1


class QTable(NamedTuple):
    """Both are (stages, pairs), and NaN where nothing is known. The last stage holds from then on."""

    q: Floats
    standard_error: Floats
    """Of each pair's Q, apart from what the pairs of one state share."""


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
    q_table: QTable | None = None

    @property
    def n_stages(self) -> int:
        return self.policy_table.n_stages

    @property
    def n_value_stages(self) -> int:
        return max(self.n_stages, len(self.q_table.q)) if self.q_table else self.n_stages

    @cached_property
    def usual_ranking(self) -> list[int]:
        """The actions, from the most logged to the least."""
        logged = np.bincount(self.pairs % len(self.actions), self.visits, len(self.actions))
        return np.argsort(-logged, kind="stable").tolist()

    @cached_property
    def spans(self) -> list[tuple[Floats, Floats, Floats]]:
        """For each column: its known values in order, and the least and the most that count as each."""
        return [_spans_of(np.unique(column[~np.isnan(column)])) for column in self.states.values.T]

    def find(self, states: States) -> Ints:
        """The number of each state, or -1. A fraction that has been through float32 is still found."""
        if not len(self.states):
            return np.full(len(states), -1)
        state = self.states.find(states)
        if len(missed := np.flatnonzero(state < 0)):
            values = states.values[missed]
            for column, (known, low, high) in zip(values.T, self.spans):
                if (low < high).any():
                    place = np.minimum(np.searchsorted(high, column), len(known) - 1)
                    np.copyto(column, known[place], where=(low[place] <= column) & (column <= high[place]))
            state[missed] = self.states.find(States(states.columns, values))
        return state

    def decide(self, states: States, rule: Ints) -> PolicyTable:
        state = self.find(states)
        index = np.full(len(state), NO_RULE)
        index[state >= 0] = self.policy_table.index[rule[state >= 0], state[state >= 0]]
        if len(new := np.flatnonzero(index == NO_RULE)):
            index[new] = self._usual_action(states.take(new))
        return PolicyTable(index, self.policy_table.table)

    def support(self, states: States, action: Ints) -> Ints:
        place = index_of(self.pairs, self.find(states) * len(self.actions) + action)
        return np.append(self.visits, 0)[place]

    def q_values(self, states: States, stage: Ints) -> Floats | None:
        return self.q_table and _look_up(self.q_table.q, stage, self._pairs_in(states))

    def advantage(self, states: States, stage: Ints, action: Ints) -> Advantage | None:
        """The contrast Σ_b (1[b = a] − μ(b|s))·Q(s, b), over the logged actions whose Q is known."""
        if self.q_table is None:
            return None
        pairs, chosen = self._pairs_in(states), (np.arange(len(states)), action)
        q, error = (_look_up(table, stage, pairs) for table in self.q_table)
        visits = np.where(np.isnan(q), 0.0, np.append(self.visits, 0)[pairs])
        contrast = -safe_divide(visits, visits.sum(axis=1, keepdims=True))
        contrast[chosen] += 1
        estimate = np.where(np.isnan(q[chosen]), np.nan, (contrast * np.nan_to_num(q)).sum(axis=1))
        variance = ((contrast * np.where(contrast == 0, 0, error)) ** 2).sum(axis=1)
        return Advantage.normal(estimate, np.sqrt(variance))

    def pack(self) -> tuple[Header, Arrays]:
        return {}, {
            "states": self.states.values,
            "index": self.policy_table.index.astype(np.min_scalar_type(-len(self.policy_table.table))),
            "mixes": self.policy_table.table[len(self.actions) :],
            "pairs": self.pairs,
            "visits": self.visits,
            **(self.q_table._asdict() if self.q_table else {}),
        }

    @classmethod
    def unpack(cls, metadata: PolicyMetadata, header: Header, arrays: Arrays) -> Self:
        states, index = States(metadata.columns, arrays["states"]), arrays["index"].astype(np.int64)
        table = np.concatenate([np.eye(len(metadata.actions)), arrays["mixes"]])
        q_table = QTable(*(arrays[name] for name in QTable._fields)) if "q" in arrays else None
        if (
            states.values.shape[1:] != (len(metadata.columns),)
            or index.shape[1:] != (len(states),)
            or not NO_RULE <= index.min(initial=0) <= index.max(initial=0) < len(table)
            or not len(index)
            or arrays["pairs"].shape != arrays["visits"].shape
            or any(part.shape[1:] != arrays["pairs"].shape or not len(part) for part in q_table or ())
        ):
            raise ValueError("its tables do not fit together")
        return cls(metadata, states, PolicyTable(index, table), arrays["pairs"], arrays["visits"], q_table)

    def _pairs_in(self, states: States) -> Ints:
        """(states, actions): the place of each pair in `pairs`, or -1."""
        keys = self.find(states)[:, None] * len(self.actions) + np.arange(len(self.actions))
        return index_of(self.pairs, keys.ravel()).reshape(keys.shape)

    def _usual_action(self, states: States) -> Ints:
        if (allowed := self.metadata.allowed(states)) is None:
            return np.full(len(states), self.usual_ranking[0])
        return np.array(self.usual_ranking)[allowed[:, self.usual_ranking].argmax(axis=1)]


def _spans_of(known: Floats) -> tuple[Floats, Floats, Floats]:
    """Values so close that their spans meet count only as themselves."""
    low, high = known.copy(), known.copy()
    if len(fractions := np.flatnonzero(known != np.floor(known))):
        low[fractions], high[fractions] = np.array([span(value) for value in known[fractions].tolist()]).T
    meeting = low[1:] <= high[:-1]
    crowded = (np.append(meeting, False) | np.append(False, meeting))[: len(known)]
    return known, np.where(crowded, known, low), np.where(crowded, known, high)


def _look_up(table: Floats, stage: Ints, pairs: Ints) -> Floats:
    stage, found = np.minimum(stage, len(table) - 1), np.full(pairs.shape, np.nan)
    known = np.nonzero(pairs >= 0)
    found[known] = table[stage[known[0]], pairs[known]]
    return found
