"""Which episodes of a log surely did not train a policy.

One test does the work: logs that share episodes are more alike, counter by counter, than independent samples
can be, whatever has become of their order, their ids and their rewards' units. Ids and times only propose
which episodes may be fresh. Episodes that they do not clear count as trained unless the test rules that out.
"""

from collections.abc import Callable
from enum import Enum, IntEnum
from functools import partial
from typing import NamedTuple

import numpy as np

from surefoot.core.arrays import Bools, Floats, Ints, splitmix64
from surefoot.data.likeness import correlation, excess_correlation, underdispersion
from surefoot.data.log import Choice, Dataset, Log
from surefoot.data.sketch import LogSketch, Opening, bound_to, counter_of, numbers_of, reward_scale

ALIKE = 3.8
"""In standard errors. Of all the tests on a fresh log, one passes this in about one log in a thousand."""
RULED_OUT = 2.6
"""Standard errors by which the likeness must fall short of what trained episodes would show."""
SAME_IDS = 2.3
"""Once an overlap is known, less is needed to believe that it kept its ids."""
NEARLY_EXACT = 0.9
"""A correlation from which nine episodes in ten are the same on both sides."""
MAX_BY_CHANCE = 0.3
"""Where common openings alone would give more correlation than this, it is too uncertain to subtract."""
CONTROLS = 3
"""Times that the ids are swapped, to see how much a fresh log with the same ids would match by chance."""


class Standing(Enum):
    FRESH = "fresh"
    """No episode trained the policy."""
    OVERLAPS = "overlaps"
    """It is the training log, or shares episodes with it."""
    UNKNOWN = "unknown"
    """Some of the episodes are too few, beside the training log, for the test to tell."""


class Provenance(NamedTuple):
    standing: Standing
    fresh: Choice
    """The episodes that surely did not train the policy. There may be none."""


class _Kind(IntEnum):
    """What its time and id say of an episode, if they are as they were in training."""

    LATER = 0
    HIGHER = 1
    HELD_OUT = 2
    SUSPECT = 3


def provenance_of(sketch: LogSketch, log: Dataset, had_ids: bool) -> Provenance:
    # Rewards are read as they were in training, and again as if their units, or their sign, had changed.
    mean, spread = reward_scale(log)
    openings = sketch.opening, *(sketch.opening._replace(mean=mean, spread=own) for own in (spread, -spread))
    found = _Evidence(sketch, *log.total(partial(_count, sketch, openings)))
    later, higher, held_out, suspect = _Kind

    def only(standing: Standing, *kinds: _Kind) -> Provenance:
        return Provenance(standing, lambda part: np.isin(_kinds(sketch, part), kinds))

    if max(found.with_the_whole_log, found.likeness(*_Kind), found.likeness(suspect)) < ALIKE:
        # An export that takes up where the last left off seldom brings new episodes under old ids.
        old, new = (found.contents[0, kinds].sum() for kinds in ((held_out, suspect), (later, higher)))
        runs_on = 0 < old <= min(new, NEARLY_EXACT * sketch.contents.sum())
        if not runs_on and found.rules_out(held_out, suspect):
            return only(Standing.FRESH, *_Kind)
        return only(Standing.UNKNOWN, later, higher, *[held_out] * had_ids)
    proposals: list[tuple[_Kind, ...]] = [(later,)]
    # Places stand in for missing ids, and one deleted row shifts all the rest.
    if found.is_exactly_trained(suspect) or (had_ids and found.by_id(suspect) > SAME_IDS):
        proposals.insert(0, (later, higher, held_out))
    elif had_ids and not found.contents[:, [higher, suspect]].any():
        proposals.insert(0, (later, held_out))
    return only(
        Standing.OVERLAPS, *next((kinds for kinds in proposals if found.likeness(*kinds) < ALIKE), ())
    )


class _Evidence(NamedTuple):
    sketch: LogSketch
    contents: Floats
    """(readings, kinds, counters)."""
    with_ids: Floats
    """(readings, 1 + CONTROLS, kinds, counters)."""
    pairs: Floats
    """Of episodes in the log: those with the same opening, and all."""

    @property
    def with_the_whole_log(self) -> float:
        """The likeness to the log that training took its episodes from."""
        return max(
            self._by_content(self.sketch.contents.sum(axis=0), seen) for seen in self.contents.sum(axis=1)
        )

    def likeness(self, *kinds: _Kind) -> float:
        return max(self.by_content(*kinds), self.by_id(*kinds))

    def by_content(self, *kinds: _Kind) -> float:
        return max(
            self._by_content(self.sketch.contents[0], seen) for seen in self.contents[:, kinds].sum(axis=1)
        )

    def by_id(self, *kinds: _Kind) -> float:
        return max(self._by_id(own, swapped) for own, *swapped in self.with_ids[:, :, kinds].sum(axis=2))

    def is_exactly_trained(self, kind: _Kind) -> bool:
        return any(
            correlation(self.sketch.with_ids, seen) > NEARLY_EXACT for seen in self.with_ids[:, 0, kind]
        )

    def rules_out(self, *kinds: _Kind) -> bool:
        """Whether these episodes are clearly less like training than if as many as could be had trained."""
        contents, (with_ids, *swapped) = (
            self.contents[0, kinds].sum(axis=0),
            self.with_ids[0][:, kinds].sum(axis=1),
        )
        if not contents.any():
            return True
        trained = self.sketch.contents[0]
        by_content = np.mean([self._by_content(trained, seen) for seen in _planted(trained, contents)])
        by_id = np.mean([self._by_id(seen, swapped) for seen in _planted(self.sketch.with_ids, with_ids)])
        gaps = by_content - max(self.by_content(*kinds), -1), by_id - max(self.by_id(*kinds), -1)
        return bool(max(gaps) > RULED_OUT)

    def _by_content(self, trained: Ints, seen: Ints | Floats) -> float:
        twins = np.array([trained.sum(), seen.sum()]) * self.pairs[0] / max(self.pairs[1], 1)
        by_chance, found = float(np.sqrt(np.prod(twins / (1 + twins)))), underdispersion(trained, seen)
        if by_chance > MAX_BY_CHANCE:
            return found
        return max(found, excess_correlation(correlation(trained, seen), by_chance, len(seen)))

    def _by_id(self, own: Ints | Floats, swapped: list[Floats]) -> float:
        by_chance = max(float(np.mean([correlation(self.sketch.with_ids, seen) for seen in swapped])), 0)
        return excess_correlation(correlation(self.sketch.with_ids, own), by_chance, len(own))


def _planted(trained: Ints, seen: Floats) -> Ints:
    """A few samples as large as `seen`, which share as many episodes with `trained` as their sizes allow."""
    random, more = np.random.default_rng(0), int(seen.sum() - trained.sum())
    if more > 0:
        return trained + random.multivariate_hypergeometric(seen.astype(np.int64), more, CONTROLS)
    return random.multivariate_hypergeometric(trained, int(seen.sum()), CONTROLS)


def _kinds(sketch: LogSketch, log: Log) -> Ints:
    def beyond(mark: float | None, values: Callable[[], Floats | None]) -> Bools | bool:
        return mark is not None and (found := values()) is not None and found > mark

    tests = (
        beyond(sketch.last_start, lambda: log.start_time),
        beyond(sketch.last_number, lambda: numbers_of(log)),
        sketch.held_out is not None and sketch.held_out(log),
    )
    return np.select([np.broadcast_to(test, log.episodes) for test in tests], list(_Kind)[:-1], _Kind.SUSPECT)


def _count(sketch: LogSketch, openings: tuple[Opening, ...], log: Log) -> tuple[Floats, Floats, Floats]:
    kinds, (began, decisions) = _kinds(sketch, log), sketch.opening.decisions(log)

    def counted(hashes: np.ndarray, counters: int) -> Floats:
        cells = kinds * counters + counter_of(hashes, counters)
        return np.bincount(cells, minlength=len(_Kind) * counters).reshape(len(_Kind), -1).astype(np.float64)

    # Each episode under the id of another of its kind that began alike.
    order = np.lexsort((splitmix64(log.episode_key), began, kinds))
    ids = np.empty((1 + CONTROLS, log.episodes), dtype=np.uint64)
    for shift, swapped in enumerate(ids):
        swapped[order] = np.roll(log.episode_key[order], shift)
    readings = [opening.hashes(log, decisions) for opening in openings]
    copies = np.unique(readings[0], return_counts=True)[1].astype(np.float64)
    return (
        np.array([counted(hashes, sketch.contents.shape[1]) for hashes in readings]),
        np.array(
            [[counted(bound_to(own, hashes), len(sketch.with_ids)) for own in ids] for hashes in readings]
        ),
        np.array([copies @ (copies - 1), log.episodes * (log.episodes - 1.0)]),
    )
