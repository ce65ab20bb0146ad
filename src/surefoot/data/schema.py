"""What describes a log apart from its rows: its roles, states and experiment arms."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from surefoot.core.arrays import Floats, Hashes, Ints, index_of, splitmix64
from surefoot.data.labels import BLANK_SPELLINGS, fold, normalise, spellings

UNKNOWN_LABEL = -1.0
FLAG_WORDS = {"0": "false", "1": "true"}

Label = int | float | str | bool

ARM_COLUMN = "surefoot_arm"
USUAL, EXPLORE, TRIAL = range(3)
"""Today's practice; a policy that looks for gains; the very policy that the earlier rounds teach."""
KINDS = ("usual", "explore", "trial")


@dataclass(frozen=True)
class Roles:
    """The columns that a log was read from. Policies keep them, to read later tables the same way."""

    state: tuple[str, ...] = ("state",)
    action: str = "action"
    reward: str = "reward"
    episode: str | None = None
    time: str | None = None
    terminal: str | None = None
    propensity: str | float | None = None
    """A column, or the one probability that every logged action had."""
    next_state: tuple[str, ...] | None = None
    gathered: str | None = None
    one_step: bool = False
    one_trajectory: bool = False
    reward_on_next_row: bool = False
    last_row: str | None = None
    """How episodes stop where there is no terminal column, if the user said."""
    first_step: int | None = 0
    """The time on every episode's first row, where time counts steps; None where it is a clock."""
    truncated: str | None = None
    group: str | None = None
    cost: str | None = None
    categorical: tuple[str, ...] = ()
    """Those of the state columns and the action whose numbers are labels."""
    levels: tuple[float, ...] | None = None
    """What amounts are rounded to, if they are."""
    missing_reward: str = "error"
    date: str | None = None
    """When each episode began, where `time` does not say."""
    reward_is: str | None = None
    """What the reward column holds, if the user said."""
    ignore: tuple[str, ...] = ()
    """Columns that take no role unasked."""
    accept: tuple[str, ...] = ()
    """What looks like a slip, but is none."""
    history: int = 0
    """How many earlier steps join the state, as columns that `state` does not name."""


@dataclass(frozen=True)
class Column:
    """A state column: numbers if `labels` is None, and otherwise places in `labels`."""

    name: str
    labels: tuple[str, ...] | None = None

    @cached_property
    def places(self) -> dict[str, float]:
        """The value that stands for each label."""
        return {label: float(place) for place, label in enumerate(self.labels or ())}

    @cached_property
    def spellings(self) -> dict[str, int]:
        return spellings(self.labels or ())

    def place_of(self, label: str) -> float:
        """The label itself, or else the first that means the same; NaN for a blank; or UNKNOWN_LABEL."""
        if label and label in self.places:
            return self.places[label]
        folded = fold(normalise(label))
        return self.spellings.get(folded, np.nan if folded in BLANK_SPELLINGS else UNKNOWN_LABEL)

    def synonyms(self, label: str) -> list[int]:
        """The places of all the labels that mean the same as `label`."""
        return self._synonyms.get(self.spellings.get(fold(normalise(label)), -1), [])

    def knowing(self, labels: Iterable[str]) -> "Column":
        """With those of `labels` added that mean none of its own."""
        if self.labels is None:
            return self
        return replace(self, labels=(*self.labels, *(label for label in labels if not self.synonyms(label))))

    @cached_property
    def _synonyms(self) -> dict[int, list[int]]:
        groups: dict[int, list[int]] = {}
        for place, label in enumerate(self.labels or ()):
            groups.setdefault(self.spellings[fold(normalise(label))], []).append(place)
        return groups

    def show(self, value: float) -> str:
        if np.isnan(value):
            return "(blank)"
        if self.labels is None:
            return f"{value:.15g}"
        return "(unknown)" if value == UNKNOWN_LABEL else self.labels[int(value)]


@dataclass(frozen=True, eq=False)
class States:
    """`values[s, c]` is state s in column c. A blank is NaN; a label not in the column is UNKNOWN_LABEL."""

    columns: tuple[Column, ...]
    values: Floats

    def __len__(self) -> int:
        return len(self.values)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    def take(self, states: Ints) -> "States":
        return replace(self, values=self.values[states])

    def describe(self, state: int) -> str:
        return ", ".join(f"{c.name}={c.show(value)}" for c, value in zip(self.columns, self.values[state]))

    def recode(self, columns: tuple[Column, ...]) -> "States":
        """The same states in the order and coding of `columns`, whose names must all be here."""
        if columns == self.columns:
            return self
        values = np.empty((len(self), len(columns)))
        for place, wanted in enumerate(columns):
            own = self.names.index(wanted.name)
            values[:, place] = _recode(self.values[:, own], self.columns[own], wanted)
        return States(columns, values)

    def find(self, others: "States") -> Ints:
        """The number here of each of `others`, or -1 for a state that is not here."""
        order, keys = self._index
        place = index_of(keys, others.recode(self.columns).keys)
        return np.where(place >= 0, order[place], -1)

    @cached_property
    def keys(self) -> Hashes:
        """A 64-bit hash of each state that does not depend on how labels were numbered."""
        keys = np.zeros(len(self), dtype=np.uint64)
        for column, values in zip(self.columns, self.values.T):
            if column.labels is None:
                words = hash_numbers(values)
            else:
                table = np.append(hash_labels(column.labels), np.array([1, 2], dtype=np.uint64))
                words = table[np.nan_to_num(values, nan=-2).astype(np.int64)]
            keys = splitmix64(keys ^ words)
        return keys

    @cached_property
    def _index(self) -> tuple[Ints, Hashes]:
        order = np.argsort(self.keys)
        return order, self.keys[order]


def hash_numbers(values: Floats) -> Hashes:
    """The bits of each number, with one pattern for the zeros and one for the NaNs."""
    return np.where(np.isnan(values), np.nan, values + 0.0).view(np.uint64)


def hash_labels(labels: Iterable[str]) -> Hashes:
    digests = b"".join(hashlib.blake2b(label.encode(), digest_size=8).digest() for label in labels)
    return np.frombuffer(digests, dtype="<u8")


def _recode(values: Floats, own: Column, wanted: Column) -> Floats:
    """One file may hold a column as numbers where another, with a word among them, holds it as text."""
    if own.labels == wanted.labels:
        return values
    distinct, place = np.unique(values, return_inverse=True)

    def convert(text: str) -> float:
        if wanted.labels is not None:
            return wanted.place_of(text)
        try:
            return float({word: digit for digit, word in FLAG_WORDS.items()}.get(text, text))
        except ValueError:
            return np.nan

    return np.array([np.nan if np.isnan(value) else convert(own.show(value)) for value in distinct])[place]
