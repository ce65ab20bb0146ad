"""A series with its terms and priors fixed, which can then be solved quickly for any targets."""

import copy
from dataclasses import dataclass

import numpy as np

from surefoot.core.arrays import Floats, Ints, group_sum
from surefoot.regress.series.prior import NormalPosterior
from surefoot.regress.series.rows import SeriesRows
from surefoot.regress.series.search import FADED, Search, Structure
from surefoot.regress.series.terms import LabelEffect, Series, Terms, with_indices

SEARCH_ROWS = 60_000
"""Terms are chosen on at most this many rows. All rows then set their priors and coefficients."""
SWEEPS = 4
"""Of backfitting between the terms and the labels. Each cuts the error to about a third."""
BLOCK = 8192
HIDDEN = 20.0
"""An effect that the search cannot see may be worth this much in chi-square: about two terms at its bar."""
MISSHAPEN = 0.2
"""A curve or a step is fitted by terms of roughly its shape, which miss by about this share of its size."""


@dataclass(frozen=True, eq=False)
class SeriesError:
    """The posterior covariance of the coefficients that tell actions apart."""

    term: Ints
    channel: Ints
    covariance: Floats
    labels: tuple[LabelEffect, ...]
    """The variances of the labels' effects."""
    unseen: Floats
    """For each channel, the variance that terms which were left out may add."""

    def variance(self, series: Series, columns: Floats, contrast: Floats) -> Floats:
        """Of Σ_k g_k(s)·contrast[k] in each state."""
        x = series.terms(with_indices(columns, series.index))[self.term] * contrast[self.channel]
        apart = sum((effect(columns) for effect in self.labels), self.unseen[:, None])
        return np.einsum("pn,pn->n", self.covariance @ x, x) + (apart * contrast**2).sum(axis=0)


class SeriesSolver:
    def __init__(
        self, rows: SeriesRows, y: Floats | None, rng: np.random.Generator, floor: float = 0
    ) -> None:
        """Suited to targets like `y`, whose noise has at least the variance `floor`; or linear, with None."""
        self._rows, self._some = rows, rows.sample(SEARCH_ROWS, rng)
        self._search = Search(rows.take(self._some))
        self._fit(y, floor)

    def refitted(self, y: Floats, floor: float) -> "SeriesSolver":
        """Suited to new targets. The search carries on from the terms that it has."""
        new = copy.copy(self)
        new._fit(y, floor)
        return new

    def _fit(self, y: Floats | None, floor: float) -> None:
        rows, some, search = self._rows, self._some, self._search
        self._scale = 1.0 if y is None else float(y.std()) or 1.0
        unit = np.zeros(rows.count) if y is None else (y - y.mean()) / self._scale
        floor = min(floor / self._scale**2, 1.0)
        found = search.plain() if y is None else search.run(unit[some], floor)
        self.exhausted, self.added, self._index = found.exhausted, found.added, found.index
        columns = with_indices(rows.columns, found.index)
        self._weights = found.noise_model.weights(columns)[rows.state]
        self._effects = rows.random_effects(self._weights)
        self._arrange(found, columns)
        gram = search.design.gram if len(some) == rows.count else self._gram()
        self._posterior = NormalPosterior.of(gram, np.zeros(len(gram)), found.prior, found.noise)
        self._doubt: Floats = np.zeros(len(gram))
        self._inflation = found.inflation
        self._unseen: Floats = np.zeros(len(rows.channels))
        if y is not None:
            self._settle(found, gram, unit, floor, columns)
        self.evidence = 0.0 if y is None else self._evidence(unit)

    @property
    def noise(self) -> float:
        """The variance of the noise."""
        return self._posterior.noise * self._scale**2

    @property
    def effect_freedom(self) -> float:
        """The degrees of freedom that go to telling actions apart, each weighed by its rows' noise."""
        of_labels = sum(effects.freedom[1:].sum() for effects in self._effects)
        return float((self._posterior.freedom * self._inflation)[self._channel > 0].sum() + of_labels)

    def _evidence(self, y: Floats) -> float:
        """The chi-square of all that tells actions apart, after shrinkage."""
        effect = self._channel > 0
        coefficients, tables = self._backfit(y)
        mean = coefficients[effect] / np.sqrt(self._inflation[effect])
        total = mean @ np.linalg.solve(self._posterior.covariance[np.ix_(effect, effect)], mean)
        for effects, table in zip(self._effects, tables):
            total += (table[1:] ** 2 / effects.uncertainty.T[1:]).sum() / self._posterior.noise
        return float(total)

    def series(self, y: Floats) -> Series:
        weights, tables = self._solve(y)
        return Series(self._index, self._terms, weights, self._label_effects(tables))

    def at_states(self, y: Floats) -> Floats:
        """(channels, states): what `series` gives at the rows' own states."""
        weights, tables = self._solve(y)
        centre, weights[0, 0] = weights[0, 0], 0.0  # single precision holds only what varies
        size = np.abs(weights).max() or 1.0
        g = np.multiply((weights / size).astype(np.float32) @ self._values, size, dtype=np.float64)
        g[0] += centre
        for effect in self._label_effects(tables):
            g += effect(self._rows.columns)
        return g

    def error(self) -> SeriesError:
        places, square = np.flatnonzero(self._channel > 0), self._scale**2
        widened = self._posterior.covariance * np.sqrt(np.outer(self._inflation, self._inflation))
        covariance = (widened + np.diag(self._doubt))[np.ix_(places, places)]
        labels = self._label_effects([effects.uncertainty.T * self.noise for effects in self._effects])
        return SeriesError(
            self._product[places], self._channel[places], covariance * square, labels, self._unseen * square
        )

    def _arrange(self, found: Structure, columns: Floats) -> None:
        """Evaluate each distinct product once, whatever channels it serves."""
        places = {product: at for at, product in enumerate(dict.fromkeys(p for p, _ in found.terms))}
        self._product = np.array([places[term.product] for term in found.terms])
        self._channel = np.array([term.channel for term in found.terms])
        self._used = np.unique(self._channel)
        self._terms: Terms = found.grid.terms(list(places))
        self._values = self._terms(columns)

    def _gram(self) -> Floats:
        rows, gram = self._rows, np.zeros((len(self._product),) * 2)
        for first in range(0, rows.count, BLOCK):
            some = slice(first, first + BLOCK)
            x = self._values.take(rows.state[some], axis=1)[self._product]
            x *= (rows.channels[:, some] * np.sqrt(self._weights[some], dtype=np.float32))[self._channel]
            gram += x @ x.T
        return gram

    def _settle(self, found: Structure, gram: Floats, y: Floats, floor: float, columns: Floats) -> None:
        """Set the priors by all rows, and drop the terms that have faded."""
        for _ in range(3 if self._effects else 1):
            tables = self._backfit(y)[1] if self._effects else []
            parts = [effects.at_rows(table) for effects, table in zip(self._effects, tables)]
            rest = y - sum(parts)
            free = len(y) - sum(effects.freedom.sum() for effects in self._effects)
            square = float(self._weights @ rest**2)
            self._posterior = found.settle(gram, self._moments(rest), square, free, floor, 3)
            for effects, part in zip(self._effects, parts):
                effects.tune(rest - self._at_rows(self._posterior.mean) + part, found.noise)
        doubt = self._posterior.reweighed(found.family, found.sizes, found.searched, found.inflation)[1]
        faded = (self._posterior.freedom < FADED) & (np.arange(len(gram)) > 0)
        lost = (self._posterior.covariance.diagonal() + doubt) * faded
        shaped = (found.searched > 0) | (self._channel >= (rows := self._rows).primary)
        lost += shaped * (MISSHAPEN * self._posterior.mean) ** 2 * gram.diagonal() / gram[0, 0]
        self._unseen = group_sum(self._channel, lost, len(self._unseen))
        squares = np.square(rows.channels[1 : rows.primary]).sum(dtype=np.float64)
        self._unseen[1 : rows.primary] += HIDDEN * found.noise / max(squares, 1.0)
        found.keep(kept := np.flatnonzero(~faded))
        self._doubt, self._inflation = doubt[kept], found.inflation
        self._posterior = NormalPosterior.of(
            gram[np.ix_(kept, kept)], np.zeros(len(kept)), found.prior, found.noise
        )
        del self._values
        self._arrange(found, columns)

    def _moments(self, y: Floats) -> Floats:
        rows, weighted = self._rows, y * self._weights
        by_state = np.empty((len(self._used), self._values.shape[1]), np.float32)
        for sums, k in zip(by_state, self._used):
            sums[:] = group_sum(rows.state, weighted * rows.channels[k], len(sums))
        moments = self._values @ by_state.T
        return moments[self._product, np.searchsorted(self._used, self._channel)].astype(np.float64)

    def _spread(self, coefficients: Floats) -> Floats:
        """As (channels, products)."""
        shape = len(self._rows.channels), len(self._values)
        return group_sum(self._channel * shape[1] + self._product, coefficients, shape[0] * shape[1]).reshape(
            shape
        )

    def _at_rows(self, coefficients: Floats) -> Floats:
        g = self._spread(coefficients)[self._used].astype(np.float32) @ self._values
        return np.einsum("kn,kn->n", g.take(self._rows.state, axis=1), self._rows.channels[self._used])

    def _backfit(self, y: Floats) -> tuple[Floats, list[Floats]]:
        posterior, parts = self._posterior, np.zeros((len(self._effects), len(y)))
        tables: list[Floats] = []
        for _ in range(SWEEPS if self._effects else 0):
            rest = y - parts.sum(axis=0)
            rest -= self._at_rows(posterior.covariance @ self._moments(rest) / posterior.noise)
            tables = []
            for effects, part in zip(self._effects, parts):
                rest += part
                tables.append(effects.solve(rest))
                part[:] = effects.at_rows(tables[-1])
                rest -= part
        return posterior.covariance @ self._moments(y - parts.sum(axis=0)) / posterior.noise, tables

    def _solve(self, y: Floats) -> tuple[Floats, list[Floats]]:
        centre, scale = float(y.mean()), float(y.std()) or 1.0
        coefficients, tables = self._backfit((y - centre) / scale)
        weights = self._spread(coefficients * scale)
        weights[0, 0] += centre
        return weights, [table * scale for table in tables]

    def _label_effects(self, tables: list[Floats]) -> tuple[LabelEffect, ...]:
        return tuple(
            LabelEffect(column, np.pad(table, ((0, len(self._rows.channels) - len(table)), (0, 0))))
            for (column, _), table in zip(self._rows.layout.ranks, tables)
        )
