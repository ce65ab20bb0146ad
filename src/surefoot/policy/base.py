"""What every policy can do, and its answers for many states as a table."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self, Unpack

import numpy as np
from numpy.typing import NDArray

from surefoot.core.arrays import Floats, Ints, factorize, pick, splitmix64
from surefoot.core.files import PathLike
from surefoot.data.schema import Label, States
from surefoot.ingest.inference_rows import InferenceRows, read_rows
from surefoot.ingest.sources.opening import Source
from surefoot.ingest.sources.table import FormatOptions
from surefoot.policy.file.archive import write_archive
from surefoot.policy.metadata import Arrays, Header, PolicyMetadata

DRAWN_CELLS = 1_000_000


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
    def rules(self) -> int:
        """The same as `n_stages`."""
        return self.n_stages

    def probabilities(self, rows: Source, **options: Unpack[FormatOptions]) -> Floats:
        """(rows, actions)."""
        states, rule, case = self._cases(self._read(rows, options))
        policy_table = self.decide(states, rule)
        return policy_table.table[policy_table.index[case]]

    def act(self, rows: Source, *, seed: int | None = None, **options: Unpack[FormatOptions]) -> NDArray[Any]:
        """One label a row.

        A policy that mixes actions draws them. With no `seed`, a table gets the same draws each time and a
        lone row gets a new one, so that calls in a loop follow the probabilities.
        """
        return self.labels[self._draw(*self._cases(self._read(rows, options)), seed, 0)]

    def advise(self, rows: Source, *, seed: int | None = None, **options: Unpack[FormatOptions]) -> Advice:
        """`act`, and beside each action how many training rows stand behind it."""
        action, support = self.choose(self._read(rows, options), seed)
        return Advice(self.labels[action], support)

    def choose(self, rows: InferenceRows, seed: int | None, first: int = 0) -> tuple[Ints, Floats | Ints]:
        """Each row's action by number, and its support. `first` is where the rows begin in their table."""
        action = self._draw(*self._cases(rows), seed, first)
        states, taken, case = _distinct(rows, action, len(self.actions))
        return action, self.support(states, taken)[case]

    def propensity_of(self, rows: InferenceRows, action: Ints) -> Floats:
        states, rule, case = self._cases(rows)
        policy_table = self.decide(states, rule)
        return policy_table.table[policy_table.index[case], action]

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

    def _read(self, rows: Source, options: FormatOptions) -> InferenceRows:
        return read_rows(rows, self.metadata.columns, self.metadata.roles, steps=self.n_stages > 1, **options)

    def _cases(self, rows: InferenceRows) -> tuple[States, Ints, Ints]:
        if rows.step is None:
            return rows.states, np.zeros(len(rows.states), dtype=np.int64), rows.state
        return _distinct(rows, np.minimum(rows.step, self.n_stages - 1), self.n_stages)

    def _draw(self, states: States, rule: Ints, case: Ints, seed: int | None, first: int) -> Ints:
        policy_table = self.decide(states, rule)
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
        return action


def _distinct(rows: InferenceRows, beside: Ints, size: int) -> tuple[States, Ints, Ints]:
    """The distinct pairs of a row's state and a number below `size`, and the pair of each row."""
    if len(rows.states) == len(rows.state):
        return rows.states.take(rows.state), beside, np.arange(len(beside))
    pairs, pair = factorize(rows.state * size + beside)
    return rows.states.take(pairs // size), pairs % size, pair
