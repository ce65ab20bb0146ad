"""Where states recur: given the state and action, does anything else predict a row?

Half of the episodes learn how outcomes differ by context, and the other half test that one direction.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from surefoot.core.arrays import (
    TERMINATED,
    Bools,
    Floats,
    Ints,
    factorize,
    group_sum,
    safe_divide,
    splitmix64,
    stable_order,
)
from surefoot.core.reducers import add_up
from surefoot.data.hashing import HashSplit, Purpose
from surefoot.data.log import Log
from surefoot.regress.mars import flags_of

FEW_ROWS = 30
TESTED_ACTIONS = 3
"""The commonest, each against the rest."""


def combine(*parts: Ints) -> Ints:
    """A small number for each distinct combination of non-negative `parts`."""
    code: Ints = parts[0].astype(np.int64)
    for part in parts[1:]:
        code = factorize(code * (int(part.max()) + 1) + part)[1]
    return code


def quantile_bins(values: Floats | Ints, bins: int) -> Ints:
    """Up to about `bins` groups of like size. A value on an edge, often a common one, has its own group."""
    edges = np.unique(np.quantile(values, np.arange(1, bins) / bins, method="lower"))
    return np.searchsorted(edges, values) + np.searchsorted(edges, values, "right")


def depth_of(log: Log) -> Ints:
    """How many rows are known to lead up to each, one after another."""
    if not log.bare_transitions or log.start_time is None:
        return log.step
    row = np.arange(log.rows)
    return row - np.maximum.accumulate(row * (np.roll(log.next_state, 1) != log.state))


def clusters_of(log: Log) -> Ints:
    """For each row, a number that rows share if they are of one episode or one group."""
    if not log.shared_ids:
        return log.episode
    return np.unique(log.split_key, return_inverse=True)[1][log.episode]


@dataclass(frozen=True)
class _Outcome:
    """One outcome of one half's rows, less its mean in each stratum."""

    rows: Ints
    stratum: Ints
    size: Floats
    residual: Floats
    variance: Floats

    @classmethod
    def of(cls, rows: Ints, strata: Ints, values: Floats) -> "_Outcome":
        distinct, stratum = factorize(strata[rows])
        size = group_sum(stratum, None, len(distinct))
        residual = values[rows] - (group_sum(stratum, values[rows], len(size)) / size)[stratum]
        residual[np.abs(residual) < 1e-9 * np.abs(values[rows])] = 0  # rounding is no evidence
        return cls(
            rows, stratum, size, residual, safe_divide(group_sum(stratum, residual**2, len(size)), size - 1)
        )

    def score(self, train: "_Outcome", context: Ints, contexts: int, cluster: Ints | None) -> float:
        """Standard normal, or narrower, if the context tells nothing."""
        taught = context[train.rows]
        lean = group_sum(taught, train.residual, contexts) / (group_sum(taught, None, contexts) + 5)
        total, variance = self.agreement(lean[context[self.rows]], cluster)
        return total / math.sqrt(variance) if variance > 1e-20 * (lean @ lean) ** 2 else 0.0

    def agreement(self, guess: Floats, cluster: Ints | None) -> tuple[float, float]:
        """The sum of the residuals times a guess at them, and its variance if the guess tells nothing."""
        guess = guess - (group_sum(self.stratum, guess, len(self.size)) / self.size)[self.stratum]
        products = guess * self.residual
        sums = products if cluster is None else group_sum(cluster[self.rows], products, 0)
        return float(products.sum()), float(
            max(products @ products, sums @ sums, guess**2 @ self.variance[self.stratum])
        )


class _Lesson(NamedTuple):
    train: _Outcome
    test: _Outcome

    @classmethod
    def of(cls, rows: Bools, teaching: Bools, strata: Ints, values: Floats) -> "_Lesson":
        return cls(
            *(_Outcome.of(np.flatnonzero(rows & half), strata, values) for half in (teaching, ~teaching))
        )


class ConditionalIndependenceTest:
    """Tests on the rows of `log`, which are compared only with others of the same `pair`.

    What is to be predicted is the reward, the next state and the ending; or, if `of_actions`, the action.
    """

    def __init__(self, log: Log, pair: Ints, of_actions: bool = False) -> None:
        self._groups = None if log.group_key is None else clusters_of(log)
        strata = _strata(log, pair)
        compared = np.bincount(strata)[strata] > 1
        self.testable = compared.sum() >= max(FEW_ROWS, log.rows / 10)
        second = HashSplit.of(log, 0.5, Purpose.FOLDS)(log)[log.episode]
        moved, after = log.next_state >= 0, np.maximum(log.next_state, 0)
        to_go = log.returns()[log.episode] - log.running(log.reward) + log.reward
        # Where a row leads is seen through the worth of that state, and through an arbitrary number.
        arbitrary = (splitmix64(np.arange(len(log.states), dtype=np.uint64)) / 2.0**64)[after]
        self.luck = np.zeros((2, log.rows))
        """How much better than the other half's rows of its pair each row's reward, and next state, was."""
        directions, always = [], np.ones(log.rows, dtype=np.bool_)
        for teaching in (second, ~second):
            worth = _means(log.state, to_go - to_go.mean(), teaching, len(log.states), prior_rows=3)[after]
            seen = [
                (log.reward, always),
                (worth, moved),
                (arbitrary, moved),
                (1.0 * (log.next_state == TERMINATED), always),
            ]
            if of_actions:
                seen = [(1.0 * flag, always) for flag in flags_of(log.action, TESTED_ACTIONS)]
            directions.append(
                [_Lesson.of(compared & known, teaching, strata, values) for values, known in seen]
            )
            for luck, (values, known) in zip(self.luck, seen):
                usual = _means(pair, values, teaching & known, int(pair.max()) + 1)[pair]
                luck += np.where(~teaching & known & ~np.isnan(usual), values - usual, 0)
        self._outcomes = [both for both in zip(*directions) if all(way.test.residual.any() for way in both)]

    def p_value(self, contexts: Sequence[Ints], cluster: Ints | None = None) -> float:
        """For "none of `contexts` matters", with Bonferroni's correction. A `cluster` may err as one."""
        from scipy.special import ndtr

        cluster = self._groups if cluster is None else cluster
        scores = [
            sum(test.score(train, context, int(context.max()) + 1, cluster) for train, test in directions) / 2
            for context in contexts
            for directions in self._outcomes
        ]
        return min(1.0, len(scores) * float(ndtr(-max(scores)))) if scores else 1.0

    def trend_p_value(self, place: Floats, cluster: Ints) -> float:
        """For "no outcome rises or falls steadily with `place`". Nothing need be taught, so it sees more."""
        from scipy.special import ndtr

        scores = [0.0]
        for directions in self._outcomes:
            total, variance = add_up(test.agreement(place[test.rows], cluster) for _, test in directions)
            scores.append(abs(total) / math.sqrt(variance) if variance > 0 else 0.0)
        return min(1.0, max(len(self._outcomes), 1) * 2 * float(ndtr(-max(scores))))


def _means(group: Ints, values: Floats, rows: Bools, groups: int, prior_rows: float = 0) -> Floats:
    size = group_sum(group[rows], None, groups) + prior_rows
    return safe_divide(group_sum(group[rows], values[rows], groups), size, np.nan)


def _strata(log: Log, pair: Ints) -> Ints:
    """Groups of rows to compare.

    One row's outcome is the next row's past, so comparing rows of one episode is biased, by a little
    for each pair. Only the few best-filled pairs can bear that. The rest are split by how often the
    episode has been there before, which leaves no two rows of an episode together.
    """
    size = np.bincount(pair)
    rank = np.empty(len(size), dtype=np.int64)
    rank[np.argsort(-size, kind="stable")] = np.arange(1, len(size) + 1)
    order = stable_order(pair)
    run = np.zeros(log.rows, dtype=np.int64) if log.bare_transitions else log.episode[order]
    fresh = np.append(True, (np.diff(pair[order]) != 0) | (np.diff(run) != 0))
    visit = np.empty(log.rows, dtype=np.int64)
    visit[order] = np.arange(log.rows) - np.maximum.accumulate(np.arange(log.rows) * fresh)
    return combine(pair, visit * (size < 5 * rank)[pair])
