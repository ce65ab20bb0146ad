"""The behaviour policy μ(a|s) as a series: what is usually done in a state, and what hardly ever is."""

from dataclasses import dataclass, replace

import numpy as np

from surefoot.core.arrays import Floats, Ints, group_sum
from surefoot.regress.interface import FEW_LEVELS, Transitions
from surefoot.regress.series.candidates import Grid, Product, Term, times
from surefoot.regress.series.labels import likely_variance
from surefoot.regress.series.rows import SeriesRows
from surefoot.regress.series.solver import SeriesSolver
from surefoot.regress.series.terms import DEGREE, LabelEffect, Series, label_codes

MIN_ROWS, MAX_ROWS = 4000, 40_000
"""It is fitted to an eighth of the rows, within these limits. Advice depends on it only loosely."""
ROUNDS, ADDED, MAX_LINEAR = 4, 5, 30
LOGIT_VARIANCE = 9.0
MAX_STEP = 4.0
"""Newton's method overshoots where an action is rare, so no logit moves further at once."""
KNOTS = 48
POOLED_ROWS = 4
"""At each mean amount, the spread of the whole log counts as this many rows for each level."""


@dataclass(frozen=True, eq=False)
class Softmax:
    logits: Series

    def __call__(self, columns: Floats) -> Floats:
        """(actions, states)."""
        return _softmax(self.logits(columns))


@dataclass(frozen=True, eq=False)
class AmountSpread:
    """A distribution over the levels at each of some evenly spaced means, and straight lines between."""

    place: Series
    """The mean amount, in units that put those means at 0, 1, 2 and so on."""
    table: Floats
    """(actions, knots)."""

    def __call__(self, columns: Floats) -> Floats:
        knot, share = _between(self.place(columns)[0], self.table.shape[1])
        return self.table[:, knot] + share * np.diff(self.table)[:, knot]


Behaviour = Softmax | AmountSpread


def fit_behaviour(data: Transitions, columns: Floats, rng: np.random.Generator) -> Behaviour:
    rows = SeriesRows(columns, data.layout, data.state, np.ones((1, data.rows), np.float32))
    some = np.sort(rng.permutation(data.rows)[: np.clip(data.rows // 8, MIN_ROWS, MAX_ROWS)])
    sample, taken = rows.take(some).gathered(), (data.action[some], np.arange(len(some)))
    spread = None
    if data.amounts is not None and data.actions > FEW_LEVELS:
        spread = _amount_spread(data, rows, np.arange(data.rows) if data.layout.ranks else some, rng)
        if not data.amounts.may_be_codes():
            return spread
    logits = _logits(sample, taken[0], data.actions)
    softmax = Softmax(_with_labels(logits, rows, data.action) if data.layout.ranks else logits)
    if spread is None:
        return softmax
    # Akaike's criterion: a logit for each amount has to earn its many coefficients.
    gain = np.log((softmax(sample.columns)[taken] + 1e-6) / (spread(sample.columns)[taken] + 1e-6)).sum()
    return softmax if gain > logits.weights.size else spread


def _logits(rows: SeriesRows, action: Ints, actions: int) -> Series:
    """Multinomial logistic regression, on the terms that a forward search finds."""
    grid, taken = Grid(rows.columns, rows.usable), (action == np.arange(actions)[:, None]).astype(np.float32)
    weights = np.log(taken.sum(axis=1, keepdims=True, dtype=np.float64) + 0.5)
    products: list[Product] = [()]
    x, free = grid.values(products), range(actions == 2, actions)
    bar = 2 * np.log(3 * max(len(grid.usable), 2) * len(free)) + 1
    parents = [Term((), k) for k in free]
    for done in range(ROUNDS + 1):
        chance = _softmax(weights @ x).astype(np.float32)
        gradient, curvature = taken - chance, chance * (1 - chance) + np.float32(0.01)
        lines = [(grid.linear(column),) for column in grid.usable]
        z = grid.values(lines)
        score = ((gradient @ z.T) ** 2 / (curvature @ (z * z).T)).max(axis=0)
        new = [lines[c] for c in np.argsort(-score)[:MAX_LINEAR] if score[c] > bar - 4]
        if done:
            bars = np.array([bar + 4 * len(parent.product) for parent in parents])
            for (parent, k), ramp in grid.ramps(parents, gradient, curvature, bars, ADDED):
                new.append(times(parent, ramp))
                parents += [Term(p, k) for p in {new[-1], (ramp,)} if len(p) < DEGREE]
        if done == 1 and grid.usable:
            new += [term.product for term in grid.pairs(gradient[-7:], curvature[-7:], bar + 4, ADDED)]
        if new := [product for product in dict.fromkeys(new) if product not in products]:
            products += new
            x = np.concatenate([x, grid.values(new)])
            weights = _newton(x, taken, np.pad(weights, ((0, 0), (0, len(new)))), free)
        elif done:
            break
    return Series(np.empty((0, len(rows.columns))), grid.terms(products), weights)


def _newton(x: Floats, taken: Floats, weights: Floats, free: range) -> Floats:
    """Newton steps for one action's logit at a time, as in glmnet."""
    logits = (weights @ x).astype(np.float32)
    for _ in range(4):
        logits -= logits.max(axis=0)
        odds = np.exp(logits.clip(-30))
        total = odds.sum(axis=0, dtype=np.float64)
        for k in free:
            chance = (odds[k] / total).astype(np.float32).clip(0, 1)
            hessian = (x * (chance * (1 - chance))) @ x.T + np.eye(len(x)) / LOGIT_VARIANCE
            slope = x @ (taken[k] - chance) - (weights[k] - weights.mean(axis=0)) / LOGIT_VARIANCE
            step = np.linalg.solve(hessian, slope)
            move = step.astype(np.float32) @ x
            share = min(1.0, MAX_STEP / (2.5 * float(move.std()) + abs(float(move.mean())) + 1e-9))
            weights[k] += share * step
            logits[k] += share * move
            total -= odds[k]
            odds[k] = np.exp(logits[k].clip(-30, 30))
            total = np.maximum(total + odds[k], odds[k])
    return weights


def _with_labels(series: Series, rows: SeriesRows, action: Ints) -> Series:
    """Each label's own habits, shrunk toward everybody's."""
    logits, effects = series(rows.columns)[:, rows.state], []
    taken = action == np.arange(len(logits))[:, None]
    for column, labels in rows.layout.ranks:
        code, table = (
            label_codes(rows.columns[column, rows.state], labels),
            np.zeros((len(logits), labels + 1)),
        )
        for _ in range(3):
            chance = _softmax(logits + table[:, code])
            # All logits move at once, and a step in one is in part a step in the others.
            curvature = chance * (1 - chance) * len(logits) / max(len(logits) - 1, 1)
            pull, precision = (
                np.array([group_sum(code, row, labels + 1) for row in sums])
                for sums in (taken - chance, curvature)
            )
            pull += precision * table
            pull[:, labels] = precision[:, labels] = 0
            table = pull / (precision + 1 / likely_variance(pull.ravel(), precision.ravel()))
        logits += table[:, code]
        effects.append(LabelEffect(column, table))
    return replace(series, labels=tuple(effects))


def _amount_spread(data: Transitions, rows: SeriesRows, some: Ints, rng: np.random.Generator) -> AmountSpread:
    assert data.amounts is not None
    levels = data.amounts.levels
    amount = data.amounts.logged.clip(levels[0], levels[-1])
    series = SeriesSolver(rows.take(some).gathered(), amount[some], rng).series(amount[some])
    mean = series(rows.columns)[0, data.state]
    low, high = np.quantile(mean, [0.002, 0.998])
    spacing = max(high - low, 0.05 * np.ptp(levels)) / (KNOTS - 1)
    knot, share = _between((mean - low) / spacing, KNOTS)
    cell, cells = data.action * np.int64(KNOTS) + knot, data.actions * KNOTS
    counts = (group_sum(cell, 1 - share, cells) + group_sum(cell + 1, share, cells)).reshape(-1, KNOTS)
    edges = np.concatenate([[-np.inf], (levels[1:] + levels[:-1]) / 2, [np.inf]])
    below = np.searchsorted(np.sort(amount - mean), edges[:, None] - low - spacing * np.arange(KNOTS))
    table = counts + POOLED_ROWS * data.actions * np.diff(below, axis=0) / data.rows
    weights = series.weights / spacing
    weights[0, 0] -= low / spacing
    labels = tuple(replace(effect, table=effect.table / spacing) for effect in series.labels)
    return AmountSpread(replace(series, weights=weights, labels=labels), table / table.sum(axis=0))


def _between(place: Floats, knots: int) -> tuple[Ints, Floats]:
    """The knot below each place, and how far on it is toward the next."""
    place = place.clip(0, knots - 1)
    knot = np.minimum(place.astype(np.int64), knots - 2)
    return knot, place - knot


def _softmax(logits: Floats) -> Floats:
    odds = np.exp(logits - logits.max(axis=0))
    return odds / odds.sum(axis=0)
