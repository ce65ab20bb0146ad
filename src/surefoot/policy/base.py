"""What every policy can do, and its answers for many states as a table."""

import json
import warnings
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self, Unpack

import numpy as np
from numpy.typing import NDArray

from surefoot.core.arrays import Floats, Ints, factorize, pick, splitmix64
from surefoot.core.files import PathLike
from surefoot.core.validation import SurefootError
from surefoot.data.schema import Label, States
from surefoot.ingest.inference_rows import InferenceRows, UnknownLabelWarning, open_rows, rows_of
from surefoot.ingest.sources.opening import Source
from surefoot.ingest.sources.table import FormatOptions, SourceTable
from surefoot.ingest.steps import tells_steps
from surefoot.policy.file.archive import write_archive
from surefoot.policy.metadata import Arrays, Header, PolicyMetadata
from surefoot.policy.observations import observed_rows

DRAWN_CELLS = 1_000_000
"""Rows times actions that are drawn at once, which bounds the memory that draws take."""
Z_95 = 1.959964
"""A normal 95% interval reaches this many standard errors each way."""


@dataclass(frozen=True, eq=False)
class PolicyTable:
    """Case i takes each action with the probabilities `table[index[i]]`.

    For a whole log, `index` is (stages, states): one rule for each step, the last one kept from then on.
    """

    index: Ints
    table: Floats

    @classmethod
    def certain(cls, action: Ints, actions: int) -> "PolicyTable":
        return cls(action, np.eye(actions))

    @property
    def n_stages(self) -> int:
        return len(self.index)

    def row(self, step: Ints | int, state: Ints) -> Ints:
        """The row of `table` that holds at each step and state."""
        return self.index[np.minimum(step, self.n_stages - 1), state]

    def probability(self, step: Ints | int, state: Ints, action: Ints) -> Floats:
        """π_step(action | state)."""
        return self.table[self.row(step, state), action]


class Advice(NamedTuple):
    recommended_action: NDArray[Any]
    support: Floats | Ints


class Advantage(NamedTuple):
    """Q(s, a) − Σ_b μ(b|s)·Q(s, b) of each case, where μ is the behaviour policy, with a 95% interval."""

    estimate: Floats
    low: Floats
    high: Floats

    @classmethod
    def normal(cls, estimate: Floats, standard_error: Floats) -> "Advantage":
        return cls(estimate, estimate - Z_95 * standard_error, estimate + Z_95 * standard_error)


class Choices(NamedTuple):
    """For each row: its action by number, the probability that it had, and the training rows behind it."""

    action: Ints
    propensity: Floats
    support: Floats | Ints


class Policy(ABC):
    """`rows` is a path, a pandas, Polars or Arrow table, or a dict of columns, with the state columns."""

    kind: ClassVar[str]
    """Its name in a policy file."""
    metadata: PolicyMetadata

    @property
    def actions(self) -> list[Label]:
        """The log's own labels, in the order of the columns of `probabilities`."""
        return list(self.metadata.actions)

    @property
    def n_stages(self) -> int:
        """How many steps have a rule of their own. With 1, the step is ignored."""
        return 1

    @property
    def n_value_stages(self) -> int:
        """How many steps have values of their own. Values may change with the step where the rules do not."""
        return self.n_stages

    @property
    def rules(self) -> int:
        """The same as `n_stages`."""
        return self.n_stages

    def probabilities(self, rows: Source, **options: Unpack[FormatOptions]) -> Floats:
        """(rows, actions)."""
        states, stage, case = _cases(self._read(rows, options), self.n_stages)
        policy_table = self.decide(states, stage)
        return policy_table.table[policy_table.index[case]]

    def values(self, rows: Source, **options: Unpack[FormatOptions]) -> Floats:
        """(rows, actions): the value of taking each action now, and following the policy after.

        It is NaN where the log says nothing of an action. If the advice ignores the step and the rows give
        none, each value is for the first step at which the state has one.
        """
        return self.values_of(self._read(rows, options, values=True))

    def act(self, rows: Source, *, seed: int | None = None, **options: Unpack[FormatOptions]) -> NDArray[Any]:
        """One label a row.

        A policy that mixes actions draws them. With no `seed`, a table gets the same draws each time and a
        lone row gets a new one, so that calls in a loop follow the probabilities.
        """
        return self.labels[self._draw(self._read(rows, options), seed, 0)[0]]

    def advise(self, rows: Source, *, seed: int | None = None, **options: Unpack[FormatOptions]) -> Advice:
        """`act`, and beside each action how many training rows stand behind it."""
        choices = self.choose(self._read(rows, options), seed)
        return Advice(self.labels[choices.action], choices.support)

    def choose(self, rows: InferenceRows, seed: int | None, first: int = 0) -> Choices:
        """`first` is where the rows begin in their table."""
        action, policy_table, case = self._draw(rows, seed, first)
        states, taken, pair = _distinct(rows, action, len(self.actions))
        propensity = policy_table.table[policy_table.index[case], action]
        return Choices(action, propensity, self.support(states, taken)[pair])

    def needs_steps(self, table: SourceTable, values: bool) -> bool:
        wanted = values and self.n_value_stages > 1
        return self.n_stages > 1 or (wanted and tells_steps(table, self.metadata.roles))

    def values_of(self, rows: InferenceRows) -> Floats:
        *_, case, q = self._valued_cases(rows)
        # Losses were negated for learning. An advantage stays positive where it is good.
        return 0 - q[case] if (self.metadata.recipe or {}).get("minimize") else q[case]

    def advantage_of(self, rows: InferenceRows, action: Ints) -> Advantage | None:
        timed = rows.step is not None or self.n_value_stages == 1
        states, stage, case = _cases(rows, self.n_value_stages) if timed else self._valued_cases(rows)[:3]
        pairs, pair = factorize(case * len(self.actions) + action)
        case, action = np.divmod(pairs, len(self.actions))
        found = self.advantage(states.take(case), stage[case], action)
        return found and Advantage(*(part[pair] for part in found))

    def q_values(self, states: States, stage: Ints) -> Floats | None:
        """(states, actions): Q of this policy under `stage` < `n_value_stages`; None if it keeps none."""
        return None

    def advantage(self, states: States, stage: Ints, action: Ints) -> Advantage | None:
        """What each state's `action` is worth over what is usually done there; None if that is not kept."""
        return None

    def with_metadata(self, **changes: Any) -> Self:
        return replace(self, metadata=replace(self.metadata, **changes))  # type: ignore[type-var]

    def with_verdict(self, verdict: Header | None) -> Self:
        """The same policy, remembering how it was judged. The record is kept as a file would return it."""
        return self.with_metadata(verdict=json.loads(json.dumps(verdict, allow_nan=False)))

    def tabulate(self, states: States) -> PolicyTable:
        """Every rule in each of `states`."""
        rule, state = np.indices((self.n_stages, len(states))).reshape(2, -1)
        coded = states.recode(self.metadata.columns)
        policy_table = self.decide(coded if self.n_stages == 1 else coded.take(state), rule)
        return PolicyTable(policy_table.index.reshape(self.n_stages, -1), policy_table.table)

    def save(self, path: PathLike) -> None:
        """Write the policy whole or not at all, and never over the log that it came from."""
        (metadata, shared), (own, arrays) = self.metadata.pack(), self.pack()
        header = {"kind": self.kind, "origin": metadata, "policy": own}
        write_archive(path, header, shared | arrays, self.metadata.sources)

    @abstractmethod
    def decide(self, states: States, rule: Ints) -> PolicyTable:
        """Probabilities in each of `states`, coded as the metadata's columns, under `rule` < `n_stages`."""

    @abstractmethod
    def support(self, states: States, action: Ints) -> Floats | Ints:
        """How many training rows took `action` in, or close to, each of `states`."""

    @abstractmethod
    def pack(self) -> tuple[Header, Arrays]:
        """All that `unpack` needs, as JSON and plain arrays."""

    @classmethod
    @abstractmethod
    def unpack(cls, metadata: PolicyMetadata, header: Header, arrays: Arrays) -> Self:
        """Raises ValueError if the parts do not fit together."""

    def __repr__(self) -> str:
        return f"<{type(self).__name__} by {self.metadata.method}: {', '.join(self.metadata.roles.state)}>"

    @cached_property
    def labels(self) -> NDArray[Any]:
        plain = not any(isinstance(label, str) for label in self.actions)
        return np.array(self.actions, dtype=None if plain else object)

    def _read(self, source: Source, options: FormatOptions, values: bool = False) -> InferenceRows:
        table = open_rows(observed_rows(source, self.metadata), self.metadata.columns, options)
        rows = rows_of(table, self.metadata.columns, self.metadata.roles, self.needs_steps(table, values))
        self.metadata.refuse_near_bans(rows.strangers)
        for found in rows.strangers:
            warnings.warn(found.warning, UnknownLabelWarning, stacklevel=3)
        return rows

    def _valued_cases(self, rows: InferenceRows) -> tuple[States, Ints, Ints, Floats]:
        states, stage, case = _cases(rows, self.n_value_stages)
        if (q := self.q_values(states, stage)) is None:
            raise SurefootError("this policy holds no values. Fit it again to get one that does")
        for later in range(1, self.n_value_stages if rows.step is None else 0):
            if not len(unknown := np.flatnonzero(np.isnan(q).all(axis=1))):
                break
            stage[unknown] = later
            q[unknown] = self.q_values(states.take(unknown), stage[unknown])
        return states, stage, case, q

    def _draw(self, given: InferenceRows, seed: int | None, first: int) -> tuple[Ints, PolicyTable, Ints]:
        """Each row's action, the table that it was drawn from, and its case there."""
        states, stage, case = _cases(given, self.n_stages)
        policy_table = self.decide(states, stage)
        action = policy_table.table.argmax(axis=1)[policy_table.index][case]
        if (mixing := (policy_table.table.max(axis=1) < 1)[policy_table.index]).any():
            rows, lone = np.flatnonzero(mixing[case]), first == 0 and len(case) == 1
            salt = np.random.default_rng(seed if lone else seed or 0).integers(2**64, dtype=np.uint64)
            # A draw follows from the row's place and state, so slicing the table does not change it.
            words = splitmix64(splitmix64((first + rows).astype(np.uint64) + salt) ^ states.keys[case[rows]])
            for some in np.array_split(
                np.arange(len(rows)), len(rows) * len(self.actions) // DRAWN_CELLS + 1
            ):
                probabilities = policy_table.table[policy_table.index[case[rows[some]]]]
                action[rows[some]] = pick(probabilities, (words[some] >> np.uint64(11)) / 2.0**53)
        return action, policy_table, case


def _cases(rows: InferenceRows, stages: int) -> tuple[States, Ints, Ints]:
    """The distinct pairs of a state and a stage, and the pair of each row."""
    if rows.step is None or stages == 1:
        return rows.states, np.zeros(len(rows.states), dtype=np.int64), rows.state
    return _distinct(rows, np.minimum(rows.step, stages - 1), stages)


def _distinct(rows: InferenceRows, beside: Ints, size: int) -> tuple[States, Ints, Ints]:
    """The distinct pairs of a row's state and a number below `size`, and the pair of each row."""
    if len(rows.states) == len(rows.state):
        return rows.states.take(rows.state), beside, np.arange(len(beside))
    pairs, pair = factorize(rows.state * size + beside)
    return rows.states.take(pairs // size), pairs % size, pair
