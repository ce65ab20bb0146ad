"""Refusing propensities that the logged actions contradict.

True propensities give each row several quantities x ≥ −1 whose mean is at most 0, whatever came before.
Each is summed over many sets of rows. A sum S, with V = Σx², has the log evidence S − V·log(1 + S/V): that
of the best constant bet, by the inequality of Fan, Grama and Liu (2015).
"""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from surefoot.core.arrays import Bools, Floats, Ints, group_sum, safe_divide
from surefoot.core.reducers import Sums
from surefoot.core.validation import SurefootError
from surefoot.data.log import Dataset, Log
from surefoot.data.terms import state_terms, step_terms
from surefoot.regress.mars import AdaptiveBasis

LEVEL = 2e-4
"""For all the tests together."""
ROUNDING, SLACK = 0.005, 0.02
"""A propensity may be off by this much and by this share, so that 0.33 serves for a third."""
RARE = 0.025
"""Rows with a propensity below this over the number of actions are only counted. A few are no pattern."""
SHORTFALL = 0.9
"""The share of the actions that the propensities must leave room for."""
ROWS_PER_ACTION = 150
"""With fewer, a state that rules actions out might go unnoticed."""
TESTED_ACTIONS, MAX_CELLS, MAX_ROWS, FITTED_ROWS = 8, 1000, 50_000, 20_000
ADVICE = "Give the probability that each row's own action had of being chosen, or leave out --propensity"


class Contradiction(NamedTuple):
    evidence: float
    """Its logarithm, less what chance would give the best of so many tests. Above 0 it refutes."""
    fact: str


class _Cells(NamedTuple):
    where: str
    """Ends "among rows …"; empty for all rows."""
    cell: Ints


def refuse_contradicted(log: Dataset) -> None:
    """Amounts that were rounded to levels are left alone, as their propensities are of other actions."""
    if not log.has_propensities or (sample := _independent(log.sample)).unrounded is not None:
        return
    audit = _Audit(sample)
    found = audit.worst(sample.probabilities)
    if found.evidence <= 0:
        return
    given = log.roles.propensity
    named = f'the propensity column "{given}"' if isinstance(given, str) else f"--propensity {given:g}"
    raise SurefootError(
        f"{log.name}: the logged actions contradict {named}: {found.fact}. {audit.cause()}. {ADVICE}"
    )


def _independent(log: Log) -> Log:
    """One episode of each group, which may have been given its action as a whole; and not too many."""
    if log.shared_ids:
        log = log.take(np.sort(np.unique(log.split_key, return_index=True)[1]))
    every = -(-log.rows // MAX_ROWS)
    if every == 1 or log.episodes < 10 * every:
        return log
    return log.take(np.flatnonzero(np.random.default_rng(0).integers(every, size=log.episodes) == 0))


class _Audit:
    def __init__(self, log: Log) -> None:
        self.log = log
        self.tested = np.argsort(-np.bincount(log.action), kind="stable")[:TESTED_ACTIONS].tolist()

    def worst(self, p: Floats) -> Contradiction:
        tests = self._calibration(p) if len(self.log.actions) == 2 else self._weights(p)
        found = [*tests, *self._balance(p), *self._likelihoods(p), *self._shortfall(p)]
        best = max(found, key=lambda test: test.evidence)
        return best._replace(evidence=best.evidence - math.log(len(found) / LEVEL))

    def cause(self) -> str:
        """The usual slip that, once undone, leaves propensities which the log agrees with."""
        log, p = self.log, self.log.probabilities
        slips = {}
        if len(log.actions) == 2:
            for action, label in enumerate(log.actions):
                slip = f'It looks like the probability of "{label}" on every row, whatever was done'
                slips[slip] = np.where(log.action == action, p, 1 - p)
        if np.ptp(p) > 0:
            slips["It looks like the complement: the probability that the action was not chosen"] = 1 - p
            slips["It looks like odds, p / (1 − p), in place of the probability p"] = p / (1 + p)
            slips["It looks like weights, in proportion to 1 / p"] = p.mean() / len(log.actions) / p
            if log.rows > log.episodes:
                slip = "It looks like the product of the episode's probabilities so far"
                slips[slip] = p / np.where(log.step > 0, np.roll(p, 1), 1)
        evidence = {slip: self.worst(mended.clip(1e-9, 1)).evidence for slip, mended in slips.items()}
        if slips and evidence[best := min(evidence, key=lambda slip: evidence[slip])] <= 0:
            return best
        if np.ptp(p) == 0:
            return "One constant fits only a log in which all the actions on offer were equally likely"
        return "It may come from a model other than the one that chose, or rows may have been left out"

    @cached_property
    def _partitions(self) -> list[_Cells]:
        """By what was known before each choice."""
        log = self.log
        found = [_Cells("", np.zeros(log.rows, np.int64))]
        for column, values in zip(log.states.columns, log.states.values.T):
            cell = _cells(values, log.state, column.labels is not None)
            found.append(_Cells(f'with like values of "{column.name}"', cell))
        if len(log.states) <= MAX_CELLS:
            found.append(_Cells("of one state", log.state.astype(np.int64)))
        if log.rows > log.episodes:
            found.append(_Cells("at one step", np.minimum(log.step, 8)))
            before = (np.roll(log.action, 1).astype(np.int64) + 1) * (log.step > 0)
            found.append(_Cells("with the same previous action", before))
        if log.start_time is not None:
            found.append(_Cells("of one period", _cells(log.start_time, log.episode, False)))
        return found

    def _calibration(self, p: Floats) -> Iterator[Contradiction]:
        """With two actions a row tells the probability e of either, and 1{a} − e has mean 0 given e too."""
        log = self.log
        second = log.action == 1
        e = np.where(second, p, 1 - p)
        counted = np.minimum(e, 1 - e) >= RARE / 2
        slack = ROUNDING + SLACK * e * (1 - e)
        sides = [(sign * (second - e) - slack) * counted for sign in (1, -1)]
        partitions = self._partitions
        if np.ptp(e) > SLACK:
            # Blurred, as an edge between 0.2 and 1 − 0.8 would part the rows by their action.
            blurred = e + np.random.default_rng(0).uniform(-0.1, 0.1, log.rows)
            fifth, side = np.digitize(blurred, [0.1, 0.3, 0.5, 0.7, 0.9]), 1 * (blurred > 0.5)
            bands = [_Cells("with like propensities", band) for band in (fifth, side)]
            partitions = [
                *partitions,
                *bands,
                *(_Cells(w, 2 * cell + side) for w, cell in partitions[1:]),
            ]
        for where, cell in partitions:
            for x in sides:
                evidence, at = _best_cell(x, cell)
                yield Contradiction(evidence, self._rate(e, cell == at, where) if evidence > 0 else "")

    def _rate(self, e: Floats, rows: Bools, where: str) -> str:
        return self._fact(1, rows, where, float(e[rows].mean()))

    def _weights(self, p: Floats) -> Iterator[Contradiction]:
        """1{a}/p has mean 1 wherever a could be taken, and 0 elsewhere."""
        log = self.log
        weight = (p >= RARE / len(log.actions)) / (p * (1 + SLACK) + ROUNDING)
        for action in self.tested:
            taken = log.action == action
            for where, cell in self._partitions:
                evidence, at = _best_cell(taken * weight - 1, cell)
                yield Contradiction(
                    evidence, self._share(action, p, cell == at, where) if evidence > 0 else ""
                )

    def _likelihoods(self, p: Floats) -> Iterator[Contradiction]:
        """Whether each cell's own shares foretell the actions better than p does: a likelihood ratio."""
        from scipy.special import gammaln

        log, k = self.log, len(self.log.actions)
        stated = np.log(np.where(p < RARE / k, 1, np.minimum(p * (1 + SLACK) + ROUNDING, 1)))
        for where, cell in self._partitions:
            pairs = Sums.of(cell * k + log.action)
            size = group_sum(cell, None, 0)
            # Krichevsky and Trofimov's mixture over all shares, which pays for choosing them.
            mixture = group_sum(pairs.keys // k, gammaln(pairs.n + 0.5) - gammaln(0.5), len(size))
            evidence = mixture + gammaln(k / 2) - gammaln(size + k / 2) - group_sum(cell, stated, 0)
            best = max(evidence.sum(), evidence.max() - math.log(len(size)))
            if best <= 0:
                yield Contradiction(best, "")
                continue
            rows = cell == evidence.argmax()
            action = int(group_sum(log.action[rows], 1 / np.maximum(p[rows], RARE / k), 0).argmax())
            yield Contradiction(best, self._share(action, p, rows, where))

    def _shortfall(self, p: Floats) -> Iterator[Contradiction]:
        """1/p has the number of actions on offer as its mean. That is all, unless the state bars some."""
        log, k = self.log, len(self.log.actions)
        # A learner or a plan may rule actions out unseen, and the mean may lie in rows too rare to be seen.
        bounded = (p == 1).all() or (
            k > 2 and RARE / k <= p.min() and np.quantile(p, 1 - RARE) <= 1 - 2 * RARE
        )
        if log.adaptive or log.arm is not None or not bounded or log.rows < ROWS_PER_ACTION * k:
            return
        x = SHORTFALL * k - 1 / p
        evidence = _best_cell(x / max(np.abs(x).max(), 1), np.zeros(log.rows, np.int64))[0]
        if evidence > 0 and self._all_on_offer:
            fact = (
                f"it leaves room for {(1 / p).mean():.2g} actions on a row, but {k} were taken in like states"
            )
            yield Contradiction(evidence, fact)

    @cached_property
    def _all_on_offer(self) -> bool:
        """Whether the state shows no rows on which one of the commonest actions is seldom taken."""
        log = self.log.take(np.arange(max(int(np.searchsorted(self.log.offsets, FITTED_ROWS)) - 1, 1)))
        flags = np.array([log.action == action for action in self.tested], np.float32)
        basis = AdaptiveBasis(
            state_terms(log) + step_terms(log), np.ones(log.rows, np.bool_), all_linear=False
        )
        fitted = basis.grown(flags).fitted(flags)
        return bool((np.quantile(fitted, 0.05, axis=1) > 0.25 * flags.mean(axis=1)).all())

    def _share(self, action: int, p: Floats, rows: Bools, where: str) -> str:
        return self._fact(action, rows, where, float(1 / (1 / p[rows & (self.log.action == action)]).mean()))

    def _fact(self, action: int, rows: Bools, where: str, implied: float) -> str:
        some, share = f"{rows.sum():,} rows {where}".strip(), (self.log.action[rows] == action).mean()
        return f'of {some}, {share:.0%} took "{self.log.actions[action]}", where it implies {implied:.0%}'

    def _balance(self, p: Floats) -> Iterator[Contradiction]:
        """What holds for any actions: likely ones leave room for unlikely ones, which are seldom seen."""
        everywhere = np.zeros(len(p), np.int64)
        for least in (0.52, 0.7, 0.9):
            # The rest of a likely action's probability belongs to actions with at most 1 − p each.
            owed = (p >= least) * np.maximum(1 - p - ROUNDING, 0) / p / (1 + SLACK)
            seen = p <= 1 - least + 2 * ROUNDING
            yield Contradiction(
                _best_cell(owed - seen, everywhere)[0],
                f"its values of {least:g} and more call for about {owed.sum():,.0f} rows with "
                f"{1 - least:.2g} or less, but there are {seen.sum():,}",
            )
        rare = p < (tiny := RARE / len(self.log.actions))
        yield Contradiction(
            _best_cell(rare - 2 * RARE, everywhere)[0],
            f"{rare.mean():.0%} of rows took an action that it gives less than {tiny:.2g}",
        )


def _best_cell(x: Floats, cell: Ints) -> tuple[float, int]:
    """The most log evidence that the mean of x is above 0 in any cell, less the log of their number."""
    total, squares = np.maximum(group_sum(cell, x, 0), 0), group_sum(cell, x * x, 0)
    evidence = total - squares * np.log1p(safe_divide(total, squares))
    return float(evidence.max() - math.log(np.count_nonzero(squares) or 1)), int(evidence.argmax())


def _cells(values: Floats, place: Ints, labelled: bool) -> Ints:
    """Of each row, whose value is `values[place]`: its label, or its quarter of the numbers, or a blank."""
    if labelled:
        return (np.nan_to_num(values, nan=-2).astype(np.int64) + 2)[place]
    known = values[place[:: len(place) // 2000 + 1]]
    known = known[~np.isnan(known)]
    edges = np.quantile(known, [0.25, 0.5, 0.75], method="lower") if len(known) else known
    return np.searchsorted(np.append(edges, np.inf), values)[place]
