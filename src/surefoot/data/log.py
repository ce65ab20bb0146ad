"""What can be asked of any log, whether it is in memory, on disk or on a cluster.

A log is a run of parts, each a `Log` of whole episodes. A statistic is written once, for a part, and summed.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from surefoot.core.arrays import TERMINATED, Bools, Floats, Hashes, Ints
from surefoot.core.notes import Note, assumptions_in, warnings_in
from surefoot.core.parallel import in_threads
from surefoot.core.reducers import Sums, add_up
from surefoot.data.forbidden import Forbidden
from surefoot.data.hashing import HashSplit, Purpose, stream_order
from surefoot.data.schema import KINDS, TRIAL, USUAL, Label, Roles, States
from surefoot.data.statistics import EpisodeStats, RewardSpans

Result = TypeVar("Result")
Choice = Callable[["Log"], Bools]
"""Says of each episode of a part whether it is chosen."""
SAMPLE_ROWS = 300_000
PART_ROWS = 500_000
ROW_ARRAYS = ("state", "action", "reward", "next_state", "propensity", "cost", "unrounded", "reward_missing")
EPISODE_ARRAYS = ("episode_key", "episode_name", "start_time", "arm", "group_key")


def visits_of(log: "Log", n_stages: int = 1) -> Sums:
    """By (step·S + s)·A + a, where every step from `n_stages` on counts as the one before."""
    rule = np.minimum(log.step, n_stages - 1) if n_stages > 1 else 0
    return Sums.of(log.pair + rule * len(log.states) * len(log.actions))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Dataset(ABC):
    name: str
    """What messages call it: the file's name, or "the table"."""
    roles: Roles
    states: States
    """The distinct states, in sorted order; those seen only as a next state too."""
    actions: tuple[Label, ...]
    """The distinct actions in sorted order, as the log's own labels; or the levels of an amount."""
    bare_transitions: bool = False
    """Whether each "episode" is one (s, a, r, s') row, whose state is no independent start."""
    adaptive: bool = False
    """Whether the logger learned from earlier episodes, so that their order must be kept."""
    dated: bool = False
    """Whether its times are dates."""
    shared_ids: bool = False
    """Whether some episodes share a `split_key`, and so are no independent evidence."""
    missing_rewards: int = 0
    """How many rows `reward_missing` marks."""
    forbidden: Forbidden | None = None
    sources: tuple[Path, ...] = ()
    """Every file that was read, so that no output overwrites one."""
    notes: tuple[Note, ...] = ()
    """What reading assumed, and what it warns of."""

    def __repr__(self) -> str:
        sizes = f"{self.episodes:,} episodes, {self.rows:,} rows, {len(self.states):,} states"
        return f"<Log {self.name}: {sizes}, {len(self.actions):,} actions>"

    @abstractmethod
    def map(self, work: Callable[["Log"], Result]) -> Iterator[Result]:
        """What `work` makes of each part. It may run elsewhere, so it must not refer to a whole log."""

    @abstractmethod
    def stream(self, work: Callable[["Log"], Result]) -> Iterator[Result]:
        """`map`, with the episodes in a random order; or in their own, where that must be kept."""

    @abstractmethod
    def each(self, change: Callable[["Log"], "Log"]) -> Self:
        """With the arrays of every part changed."""

    @abstractmethod
    def whole(self, wanted_for: str = "") -> "Log":
        """In memory. If it is `wanted_for` something and would not fit, an error says so."""

    def total(self, work: Callable[["Log"], Result]) -> Result:
        return add_up(self.map(work))

    def only(self, chosen: Choice) -> Self:
        return self.each(lambda part: part.take(chosen(part).nonzero()[0]))

    def run(self, work: Callable[..., Result], *arguments: Any) -> Result:
        """One job that needs no rows, done where the parts are."""
        return work(*arguments)

    def noted(self, *notes: Note) -> Self:
        return replace(self, notes=(*self.notes, *notes)) if notes else self

    @property
    def assumptions(self) -> tuple[str, ...]:
        return tuple(assumptions_in(self.notes))

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(warnings_in(self.notes))

    @property
    def header(self) -> dict[str, Any]:
        """What all parts share."""
        return {field.name: getattr(self, field.name) for field in fields(Dataset)}

    @property
    def rows(self) -> int:
        return self.stats.rows

    @property
    def episodes(self) -> int:
        return self.stats.episodes

    @property
    def is_large(self) -> bool:
        """Whether jobs on it are worth doing side by side. Parts in a store already use all the room."""
        return False

    @property
    def has_propensities(self) -> bool:
        return self.roles.propensity is not None

    @property
    def is_amount(self) -> bool:
        """Whether the actions are ordered numbers. Two actions have no order to speak of."""
        numeric = len(self.actions) > 2 and not isinstance(self.actions[0], str)
        return bool(self.roles.levels) or (numeric and self.roles.action not in self.roles.categorical)

    @cached_property
    def stats(self) -> EpisodeStats:
        return self.total(
            lambda part: EpisodeStats.of(part.lengths, part.starts, part.next_state[part.offsets[1:] - 1])
        )

    @cached_property
    def reward_spans(self) -> RewardSpans:
        return self.total(lambda part: RewardSpans.of(part.reward, part.next_state))

    @cached_property
    def visits(self) -> Sums:
        """The rows of each s·A + a."""
        return self.total(visits_of)

    def is_complete(self, horizon: int | None) -> bool:
        """Whether every episode shows all the reward that counts."""
        whole = (self.stats.ended == self.stats.stopped) | (self.stats.lengths >= (horizon or np.inf))
        return not self.bare_transitions and bool(whole.all())

    def cases(self, n_stages: int) -> tuple[Ints, Ints, Ints, Floats]:
        """Each rule, state and action that a policy with so many stages meets here, and its rows."""
        visits = self.visits if n_stages == 1 else self.total(partial(visits_of, n_stages=n_stages))
        rule, state, action = np.unravel_index(visits.keys, (n_stages, len(self.states), len(self.actions)))
        return rule, state, action, visits.n

    @cached_property
    def allowed(self) -> Bools | None:
        """(states, actions), or None if nothing is forbidden."""
        return None if self.forbidden is None else self.forbidden.allowed(self.states, self.actions)

    @property
    def sample(self) -> "Log":
        """In memory: all of a small log, and random episodes of a large one."""
        return self._sample

    @cached_property
    def _sample(self) -> "Log":
        if self.rows <= SAMPLE_ROWS:
            return self.whole()
        return self.only(HashSplit.of(self, SAMPLE_ROWS / self.rows, Purpose.SAMPLE)).whole()


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Log(Dataset):
    """Rows in order of episode and then of time, whatever order they came in.

    Episodes are in order of their first time, and then of their ids (as numbers, if they all are).
    Rows with no episode and no time keep the table's order.
    """

    offsets: Ints
    """Episode e is rows `offsets[e]` to `offsets[e + 1]`."""
    state: Ints
    action: Ints
    reward: Floats
    next_state: Ints
    """A state, TERMINATED or CUT_OFF. Only on an episode's last row can it be one of those two."""
    episode_key: Hashes
    """A number for each episode that follows from its id alone, or from its place where there are no ids."""
    propensity: Floats | None = None
    start_time: Floats | None = None
    """The time of each episode's first row, if those differ between episodes. Dates are in seconds."""
    episode_name: NDArray[Any] | None = None
    """The ids, if they are text."""
    arm: Ints | None = None
    """Of each episode, if some were gathered to a plan: 3·round + kind, as `arms` has them."""
    group_key: Hashes | None = None
    """A number for each episode that follows from its group alone, if episodes come in groups."""
    cost: Floats | None = None
    """Of each row: a second quantity that adds up over an episode."""
    unrounded: Floats | None = None
    """Each row's amount, where `action` is only the nearest level."""
    reward_missing: Bools | None = None
    """The rows whose reward was not observed, if any are left to a model."""

    def map(self, work: Callable[["Log"], Result]) -> Iterator[Result]:
        return in_threads(work, self._parts) if self._parts else iter([work(self)])

    def stream(self, work: Callable[["Log"], Result]) -> Iterator[Result]:
        if self.adaptive or self.bare_transitions:
            return self.map(work)
        stretches = np.array_split(stream_order(self.episode_key), max(len(self._parts), 1))
        return in_threads(lambda episodes: work(self.take(episodes)), stretches)

    def each(self, change: Callable[["Log"], "Log"]) -> "Log":
        return change(self)

    def whole(self, wanted_for: str = "") -> "Log":
        return self

    @property
    def sample(self) -> "Log":
        if self.rows <= SAMPLE_ROWS:
            return self
        if not (self.bare_transitions or self.episodes == 1):
            return self._sample
        # Neighbouring rows are each other's history.
        return self.take(np.flatnonzero(np.arange(self.episodes) // 1000 % -(-self.rows // SAMPLE_ROWS) == 0))

    @property
    def is_large(self) -> bool:
        return self.rows > SAMPLE_ROWS

    @property
    def has_propensities(self) -> bool:
        return self.propensity is not None

    @property
    def rows(self) -> int:
        return len(self.reward)

    @property
    def episodes(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    @cached_property
    def episode(self) -> Ints:
        """The episode of each row."""
        return np.repeat(np.arange(self.episodes), self.lengths)

    @cached_property
    def step(self) -> Ints:
        """The 0-based step of each row."""
        return np.arange(self.rows) - np.repeat(self.offsets[:-1], self.lengths)

    @property
    def pair(self) -> Ints:
        """s·A + a of each row."""
        return self.state.astype(np.int64, copy=False) * len(self.actions) + self.action

    @property
    def split_key(self) -> Hashes:
        """Episodes with the same key are not independent, and stay on one side of every split."""
        return self.episode_key if self.group_key is None else self.group_key

    @cached_property
    def amount(self) -> Floats | None:
        """Each row's action as it was logged, if the actions are amounts."""
        return self.logged_amounts() if self.is_amount else None

    def logged_amounts(self) -> Floats:
        """`amount`, where the actions are known to be numbers."""
        if self.unrounded is not None:
            return self.unrounded
        return np.array(self.actions, dtype=np.float64)[self.action]

    @property
    def probabilities(self) -> Floats:
        """`propensity`, where the log is known to have it."""
        assert self.propensity is not None
        return self.propensity

    @cached_property
    def ended(self) -> Bools:
        """Whether each episode ended, as against being cut off."""
        return self.next_state[self.offsets[1:] - 1] == TERMINATED

    @property
    def starts(self) -> Ints:
        return self.state[self.offsets[:-1]]

    @property
    def usual(self) -> Bools:
        """Whether each episode shows today's practice."""
        return np.ones(self.episodes, dtype=np.bool_) if self.arm is None else self.arm % len(KINDS) == USUAL

    @property
    def rounds(self) -> int:
        """The number of the last plan that episodes were gathered to, or 0."""
        return 0 if self.arm is None else int(self.arm.max()) // len(KINDS)

    @property
    def ends_in_trial(self) -> bool:
        """Whether the last round tried out the policy that the earlier ones teach."""
        return self.arm is not None and int(self.arm.max()) % len(KINDS) == TRIAL

    @property
    def last_round(self) -> Bools:
        """Whether each episode came after the last plan was made. Those before shaped it, so cannot judge."""
        return self.usual if self.arm is None else self.arm // len(KINDS) == self.rounds

    def discounted(self, gamma: float) -> Floats:
        """γᵗ·r of each row."""
        if gamma == 1:
            return self.reward
        return self.reward * (gamma ** np.arange(self.lengths.max(initial=0)))[self.step]

    def returns(self, gamma: float = 1.0) -> Floats:
        """The discounted sum of each episode's logged rewards."""
        return self.by_episode(self.discounted(gamma))

    def by_episode(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.offsets[:-1])

    def running(self, values: Floats) -> Floats:
        """For each row, the sum of `values` over its episode up to and including it."""
        from surefoot.data.kernels import running_sums

        running_sums(self.offsets, values, sums := np.empty(self.rows))
        return sums

    def take(self, episodes: Ints) -> "Log":
        """Those episodes, in that order, with states and actions numbered as before."""
        return self._heads(episodes, self.lengths[episodes])

    def first_steps(self, steps: int | None) -> "Log":
        """Each episode's first `steps` rows."""
        if steps is None or steps >= self.lengths.max(initial=0):
            return self
        return self._heads(np.arange(self.episodes), np.minimum(self.lengths, steps))

    def loosened(self) -> "Log":
        """One long trajectory as loose rows in time order. A last row with no successor tells nothing."""
        rows = self.rows - int(self.next_state[-1] < 0)
        apart = replace(
            self,
            offsets=np.arange(self.rows + 1),
            episode_key=np.arange(self.rows, dtype=np.uint64),
            start_time=np.arange(self.rows, dtype=np.float64),
            bare_transitions=True,
            dated=False,
            episode_name=None,
            arm=None,
            group_key=None,
        )
        return apart.take(np.arange(rows))

    def _heads(self, episodes: Ints, lengths: Ints) -> "Log":
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        rows = np.repeat(self.offsets[episodes] - offsets[:-1], lengths)
        rows += np.arange(offsets[-1])
        return self._select(episodes, rows, offsets)

    def _select(self, episodes: Ints | slice, rows: Ints | slice, offsets: Ints) -> "Log":
        kept = dict.fromkeys(ROW_ARRAYS, rows) | dict.fromkeys(EPISODE_ARRAYS, episodes)
        arrays = {name: held[at] for name, at in kept.items() if (held := getattr(self, name)) is not None}
        return replace(self, offsets=offsets, **arrays)

    @cached_property
    def _parts(self) -> list["Log"]:
        """Views that suit the processor's cache and its threads; none if the log is small."""
        count = self.rows // max(PART_ROWS, len(self.states) * len(self.actions))
        edges = np.unique(np.searchsorted(self.offsets, np.linspace(0, self.rows, count + 1))).tolist()
        return [
            self._select(slice(first, stop), slice(offsets[0], offsets[-1]), offsets - offsets[0])
            for first, stop in (pairwise(edges) if len(edges) > 2 else ())
            for offsets in [self.offsets[first : stop + 1]]
        ]
