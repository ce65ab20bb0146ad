"""What a policy remembers of its training log: enough to know the log again, too little to know a person.

Each episode's *opening* (its first few states and actions, coarsely, and the size of its first reward) is
hashed to one of a few counters, which about four different episodes share. A second row of counters hashes
the opening with the id. No id is hashed alone, so a list of ids can be matched against nothing. Policy
files hold these counts, so the hashes must never change.
"""

import string
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from surefoot.core.arrays import Floats, Hashes, Ints, splitmix64
from surefoot.data.hashing import HashSplit
from surefoot.data.log import Dataset, Log
from surefoot.data.schema import Column, States, hash_labels, hash_numbers

OPENING_ROWS = 3
"""More rows tell episodes apart better, but fewer of them outlast an export in which episodes have grown."""
OPENING_COLUMNS = 6
"""The most varied ones. Each further column is another chance for rounding to change a hash."""
OPENINGS, DIVISIONS = 1e5, (5, 32)
"""Real columns are divided finely enough for that many openings, but not so that rounding changes most."""
REWARD_EDGES = np.array([-0.6513, 0.0317, 0.6931])
"""In standard deviations from the mean: near the quartiles, and off any value that rewards tend to have."""
SHARING_CONTENT, SHARING_ID = 4, 8
"""Episodes to a counter. Fewer would find a smaller overlap, and say more of whether one person is there."""
MIN_COUNTERS, USUAL_COUNTERS, MAX_COUNTERS = 16, 64, 65_536
"""Under the first, not even the very same log is sure to be known. The second parts a few common openings."""
FINE_BITS = 18
"""Counting starts with this many bits of each hash, before it is known how many counters there may be."""
SAMPLED_STATES = 10_000
MARK_SPACING = 10
"""A high-water mark is rounded up past about this many episodes, so that it is no one's own id or time."""
DAY = 86_400.0


class Opening(NamedTuple):
    """How an episode is summed up. It is settled by the training log, and used on every later one."""

    rows: int
    widths: dict[str, float]
    """The columns that count, and the grid that each is rounded to; 0 for labels and whole numbers."""
    mean: float
    spread: float
    """Of the rewards."""

    @classmethod
    def of(cls, log: Dataset, mean: float, spread: float) -> "Opening":
        values = log.states.values[:: len(log.states) // SAMPLED_STATES + 1]
        known = [column[~np.isnan(column)] for column in values.T]
        varied = np.argsort([-len(np.unique(column)) for column in known], kind="stable")[:OPENING_COLUMNS]
        rows = min(OPENING_ROWS, log.stats.longest)
        divisions = np.clip(OPENINGS ** (1 / max(len(varied) * rows, 1)), *DIVISIONS)
        widths = {log.states.names[place]: _grid_for(known[place], divisions) for place in varied}
        return cls(rows, widths, mean, spread)

    def decisions(self, log: Log) -> tuple[Hashes, Hashes]:
        """A hash of each episode's first state and action, and one of all those in its opening."""
        firsts = log.offsets[:-1]
        rows = [firsts + np.minimum(step, log.lengths - 1) for step in range(self.rows)]
        actions = hash_labels(map(str, log.actions))
        few = self._coarse(log.states) if len(log.states) < len(firsts) else None
        hashes = [np.zeros(len(firsts), dtype=np.uint64)]
        for row in rows:
            states = self._coarse(log.states.take(log.state[row])) if few is None else few[log.state[row]]
            taken = actions[log.action[row]]
            if log.unrounded is not None:  # the levels depend on the log
                taken = hash_numbers(log.logged_amounts()[row].astype(np.float16).astype(np.float64))
            hashes.append(splitmix64(splitmix64(hashes[-1] ^ states) ^ taken))
        return hashes[1], hashes[-1]

    def hashes(self, log: Log, decisions: Hashes) -> Hashes:
        size = np.searchsorted(REWARD_EDGES, (log.reward[log.offsets[:-1]] - self.mean) / self.spread)
        return splitmix64(decisions + size.astype(np.uint64))

    def _coarse(self, states: States) -> Hashes:
        places = [states.names.index(name) for name in self.widths]
        values, columns = states.values[:, places], [states.columns[place] for place in places]
        for column, cells, width in zip(columns, values.T, self.widths.values()):
            if width and column.labels is None:
                cells[:] = np.floor(cells / width + 0.3719)  # off the round values that cells tend to have
        return States(tuple(map(_flags_as_numbers, columns)), values).keys


@dataclass(frozen=True, eq=False)
class LogSketch:
    opening: Opening
    contents: Ints
    """(2, counters): the openings of the training episodes, and of the others in their log."""
    with_ids: Ints
    """(counters,): the openings of the training episodes, each hashed with its id."""
    last_number: float | None
    last_start: float | None
    """No training episode has a higher number in its id, or began later."""
    held_out: HashSplit | None = None
    """What chose the episodes that did not train, if their ids did."""

    @classmethod
    def of(cls, training: Dataset, *others: Dataset, held_out: HashSplit | None = None) -> "LogSketch":
        """`others` are the rest of the log, and `held_out` is what chose them."""
        others = tuple(log for log in others if log.episodes)
        opening = Opening.of(training, *reward_scale(training, *others))
        trained, with_ids, ends = training.total(partial(_count, opening))
        rest = sum(log.total(lambda part: _count(opening, part)[0]) for log in others) + 0 * trained
        episodes = training.episodes
        kinds = int(np.count_nonzero(trained))
        counters = max(kinds // SHARING_CONTENT, min(episodes // SHARING_CONTENT, USUAL_COUNTERS))
        (low, early), (high, late) = ends.least, ends.most
        sketch = cls(
            opening,
            np.array([_folded(trained, counters), _folded(rest, counters)]),
            _folded(with_ids, episodes // SHARING_ID),
            _mark(low, high, episodes, 1.0) if training.roles.episode else float(high),
            _mark(early, late, episodes, DAY if training.dated else 1.0),
        )
        return replace(sketch, held_out=held_out) if others else sketch


def reward_scale(*logs: Dataset) -> tuple[float, float]:
    """The mean and standard deviation, to few enough digits that they hide any one reward."""
    rows = sum(log.rows for log in logs)
    mean = sum(log.total(lambda part: part.reward.sum()) for log in logs) / rows
    spread = np.sqrt(sum(log.total(lambda part: np.square(part.reward - mean).sum()) for log in logs) / rows)
    spread = float(f"{spread:.3g}") or 1.0
    return round(mean / spread, 3) * spread, spread


def counter_of(hashes: Hashes, counters: int) -> Ints:
    return (hashes >> np.uint64(64 - FINE_BITS)).astype(np.int64) * counters >> FINE_BITS


def bound_to(ids: Hashes, hashes: Hashes) -> Hashes:
    return splitmix64(splitmix64(ids) ^ hashes)


def numbers_of(log: Log) -> Floats:
    """The number in each id, as in 417 and C00417, or its place if there are no ids. NaN if it has none."""
    if log.episode_name is None or not log.episodes:
        return log.episode_key.view(np.int64).astype(np.float64)
    digits = np.strings.lstrip(
        log.episode_name.astype(np.dtypes.StringDType()), string.ascii_letters + " #-_"
    )
    plain = (digits != "") & (np.strings.lstrip(digits, string.digits) == "")
    return np.where(plain, digits, "nan").astype(np.float64)


@dataclass(frozen=True)
class _Ends:
    """Of the ids' numbers and of the starting times. NaN if any episode has none."""

    least: Floats
    most: Floats

    def __add__(self, other: "_Ends") -> "_Ends":
        return _Ends(np.minimum(self.least, other.least), np.maximum(self.most, other.most))


def _count(opening: Opening, log: Log) -> tuple[Ints, Ints, _Ends]:
    hashes, fine = opening.hashes(log, opening.decisions(log)[1]), 1 << FINE_BITS
    marked = numbers_of(log), np.full(1, np.nan) if log.start_time is None else log.start_time
    ends = _Ends(
        np.array([part.min(initial=np.inf) for part in marked]),
        np.array([part.max(initial=-np.inf) for part in marked]),
    )
    counts = [
        np.bincount(counter_of(own, fine), minlength=fine)
        for own in (hashes, bound_to(log.episode_key, hashes))
    ]
    return counts[0], counts[1], ends


def _folded(fine: Ints, counters: int) -> Ints:
    counters = min(max(counters, MIN_COUNTERS), MAX_COUNTERS)
    return np.bincount(np.arange(len(fine)) * counters >> FINE_BITS, fine).astype(np.int64)


def _mark(low: float, high: float, episodes: int, unit: float) -> float | None:
    """Just under a round number of `unit`s above `high`."""
    if not np.isfinite(high):
        return None
    grid = unit * 10 ** np.ceil(np.log10(max(MARK_SPACING * (high - low) / episodes / unit, 1)))
    return float(np.nextafter((high // grid + 1) * grid, -np.inf))


def _grid_for(values: Floats, divisions: float) -> float:
    if (values == np.floor(values)).all():
        return 0.0
    low, high = np.quantile(values, [0.1, 0.9])
    return float(2 ** np.round(np.log2((high - low) / divisions or 1)))


def _flags_as_numbers(column: Column) -> Column:
    """One export writes true where another writes 1."""
    return Column(column.name) if column.labels == ("false", "true") else column
