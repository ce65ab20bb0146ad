"""Choosing the terms of a series.

It starts from every column, alone and with each primary channel. Each round then scores the products of
the terms that matter with one more ramp, adds those that beat the best of as many tries on noise, and
refits. A term's prior knows how many were tried, so one that barely passes is shrunk almost to nothing.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from surefoot.core.arrays import Floats, Ints
from surefoot.regress.series.candidates import FALLING, RISING, Factor, Grid, Product, Term, times
from surefoot.regress.series.labels import RandomEffects
from surefoot.regress.series.noise import BINS, NoiseModel
from surefoot.regress.series.prior import FLAT, NormalPosterior
from surefoot.regress.series.rows import SeriesRows
from surefoot.regress.series.terms import DEGREE, with_indices

ROUNDS = 6
PARENTS, PROPOSALS, ADDED = 48, 24, 14
"""In each round: the terms that are extended, the products scored exactly, and the most that are added."""
RAMPS_PER_COLUMN = 3
"""A column's many ramps are so alike that they count as about this many independent tries."""
PARENTS_PER_FAMILY = 8
"""About how many parents each further factor is tried with."""
LENIENCE = 2.0
"""A term is added when its score is within this of 2·log(tries), which noise reaches about once."""
FIRST_PRIOR = 0.05
MIN_NOISE = 1e-4
"""Of the targets' variance. Detail that is finer would be lost in single precision."""
FADED = 0.02
"""A term with fewer degrees of freedom is dropped."""


@dataclass(eq=False)
class Structure:
    """Terms, each with its family and its prior. Term 0 is the intercept."""

    grid: Grid
    index: Floats
    terms: list[Term]
    family: Ints
    sizes: Floats
    prior: Floats
    inflation: Floats
    searched: Ints
    noise: float = 1.0
    noise_model: NoiseModel = NoiseModel()  # noqa: RUF009
    exhausted: bool = True
    """Whether the search ended because nothing more could be found."""

    def keep(self, kept: Ints) -> None:
        self.terms = [self.terms[place] for place in kept]
        self.family, self.prior = self.family[kept], self.prior[kept]
        self.inflation, self.searched = self.inflation[kept], self.searched[kept]

    def settle(
        self, gram: Floats, moments: Floats, square: float, rows: float, floor: float, sweeps: int
    ) -> NormalPosterior:
        """Update the priors and the noise. `square` is Σ w·y², and `rows` the degrees of freedom left."""
        for _ in range(sweeps):
            posterior = NormalPosterior.of(gram, moments, self.prior, self.noise)
            left = max(square - float(posterior.mean @ (2 * moments - gram @ posterior.mean)), 0)
            # One imagined row that nothing explains keeps a tiny log from seeming free of noise.
            found = (left + min(1, 100 / max(rows, 1))) / (max(rows - posterior.freedom.sum(), 0) + 1)
            prior = posterior.reweighed(self.family, self.sizes, self.inflation)[0]
            # Alike terms all react to the same evidence at once, so each moves only part of the way.
            self.prior, self.noise = self.prior**0.35 * prior**0.65, max(found, floor, MIN_NOISE)
        return NormalPosterior.of(gram, moments, self.prior, self.noise)


class Search:
    """`y` has unit variance. The noise is taken to be at least `floor`."""

    def __init__(self, rows: SeriesRows, y: Floats, floor: float) -> None:
        self._rows, self._y, self._floor = (rows := rows.gathered()), y, floor
        self._grid = Grid(rows.columns, [*rows.usable, *range(rows.features, len(rows.columns))])
        none, index = np.empty(0, np.int64), np.empty((0, len(rows.columns)))
        self.found = Structure(self._grid, index, [], none, np.empty(0), np.empty(0), np.empty(0), none)
        self._families: dict[Hashable, int] = {}
        self._root = np.ones(rows.count, np.float32)
        self._channels = rows.channels
        """ψ, times the root of each row's weight, as are the design and the residuals."""
        self._design, self.gram = np.empty((0, rows.count), np.float32), np.empty((0, 0))
        self._effects: list[RandomEffects] = rows.random_effects(self._root)
        self._of_labels = np.zeros((len(self._effects), rows.count))
        self._residual = y.astype(np.float32)
        self._room = int(np.clip(rows.count // 8, 80, 300))
        """The most linear terms in the level, and again in the effects. A fit costs their number cubed."""
        self._plain = [column for column in self._grid.usable if column < rows.features]

    def plain(self) -> Structure:
        """Linear terms under a ridge, for targets that are not known yet."""
        self._add_levels()
        self._add_effects()
        return self.found

    def run(self) -> Structure:
        self._add_levels()
        self._refit(2)
        self._add_index()
        self._add_effects()
        self._refit(3)
        for done in range(ROUNDS):
            added = self._extend(pairs=done in (0, 2))
            if added:
                self._refit(3)
            if not (done == 0 and self._weigh_rows()) and not added:
                break
        self.found.exhausted = added < ADDED // 2
        return self.found

    def _add_levels(self) -> None:
        grid, rows, channels = self._grid, self._rows, range(1, len(self._channels))
        self._add([Term((), 0)], "intercept")
        self.found.prior[0] = FLAT
        for family in rows.families:
            self._add([Term((), k) for k in family], ("constant", family))
        self._add([Term((), k) for k in channels if k >= rows.primary], "further")
        self._add([Term((grid.linear(c),), 0) for c in grid.usable if c >= rows.features], "behaviour")
        self._add_best([(grid.linear(c),) for c in self._plain], [0], "level", self._room)

    def _add_index(self) -> None:
        """The fitted level becomes a column, for effects often grow with it and outcomes bend along it."""
        grid, found, index = self._grid, self.found, np.zeros((1, len(self._rows.columns)))
        linear = np.flatnonzero(found.family == self._families.get("level"))
        if self._posterior.freedom[linear].sum() < 2:  # it would only repeat a column
            return
        terms = grid.terms([found.terms[place].product for place in linear])
        index[0, terms.column[:, 0]] = terms.shape[:, 0, 2] * self._posterior.mean[linear]
        found.index = index / ((index @ grid.columns).std() or 1.0)
        grid.extend(with_indices(grid.columns, found.index), [len(grid.columns)])

    def _add_effects(self) -> None:
        grid, rows, primary = self._grid, self._rows, range(1, self._rows.primary)
        linear = [(grid.linear(c),) for c in self._plain]
        for family in rows.families:
            self._add_best(linear, family, ("effect", family), self._room)
        self._add_best([(grid.linear(c),) for c in grid.usable if c >= rows.features], primary, "index", 24)
        if rows.layout.clock and (clock := rows.features - 1) in self._plain:
            last = grid.bins_of(clock) - 1
            phases = {Factor(clock, last - 1, last, RISING), Factor(clock, 0, last, FALLING)}
            timed = [times(p, phase) for phase in sorted(phases) for p in linear if p[0].column != clock]
            self._add_best([(phase,) for phase in sorted(phases)], range(rows.primary), "phase", self._room)
            self._add_best(timed, [0], "timed level", self._room // 2)
            self._add_best(timed, primary, "timed effect", self._room // 2)

    def _add_best(
        self, products: Sequence[Product], channels: Sequence[int], name: Hashable, most: int
    ) -> None:
        terms = [Term(product, k) for k in channels for product in products]
        size = len(terms)
        if size > most:
            x, psi = self._grid.values(products), self._channels[list(channels)]
            score = ((psi * self._residual) @ x.T) ** 2 / (psi**2 @ (x * x).T + 1e-3)
            terms = [terms[place] for place in np.sort(np.argsort(-score.ravel())[:most])]
        self._add(terms, name, size)

    def _add(self, terms: list[Term], name: Hashable, size: float = 0, searched: bool = False) -> None:
        if not terms:
            return
        found, new = self.found, self._columns_of(terms)
        if name not in self._families:
            self._families[name], found.sizes = len(found.sizes), np.append(found.sizes, size or len(terms))
        across = self._design @ new.T
        self.gram = np.block([[self.gram, across], [across.T, new @ new.T]])
        self._design = np.concatenate([self._design, new])
        found.terms += terms
        found.family = np.append(found.family, np.full(len(terms), self._families[name]))
        found.prior = np.append(found.prior, np.full(len(terms), FIRST_PRIOR))
        found.inflation = np.append(found.inflation, np.ones(len(terms)))
        found.searched = np.append(found.searched, np.full(len(terms), searched))

    def _columns_of(self, terms: list[Term]) -> Floats:
        columns = self._grid.values([term.product for term in terms])
        for column, term in zip(columns, terms):
            column *= self._channels[term.channel]
        return columns

    def _refit(self, sweeps: int) -> None:
        found = self.found
        for _ in range(2 if self._effects else 1):
            y = ((self._y - self._of_labels.sum(axis=0)) * self._root).astype(np.float32)
            free = self._rows.count - sum(effects.freedom.sum() for effects in self._effects)
            moments = (self._design @ y).astype(np.float64)
            self._posterior = found.settle(self.gram, moments, float(y @ y), free, self._floor, sweeps)
            self._residual = y - self._posterior.mean.astype(np.float32) @ self._design
            for effects, fitted in zip(self._effects, self._of_labels):
                rest = self._residual / self._root + fitted
                effects.tune(rest, found.noise)
                fitted[:] = effects.at_rows(effects.solve(rest))
                self._residual = ((rest - fitted) * self._root).astype(np.float32)
        found.inflation = self._inflation(self._design)

    def _inflation(self, design: Floats) -> Floats:
        """The sandwich variance over the usual one, so that an outlier or two cannot earn a term."""
        square, by_row = design * design, self._residual**2 / np.float32(self.found.noise)
        return np.maximum((square @ by_row) / (square.sum(axis=1) + 1e-9), 1.0, dtype=np.float64)

    def _weigh_rows(self) -> bool:
        grid = self._grid
        model = NoiseModel.fit(grid.columns, grid.coarse_bins(BINS), self._residual)
        if not model.lines:
            return False
        self.found.noise_model, weights = model, model.weights(grid.columns)
        self._root = np.sqrt(weights).astype(np.float32)
        self._channels, self._effects = self._channels * self._root, self._rows.random_effects(weights)
        self._design *= self._root
        self.gram = (self._design @ self._design.T).astype(np.float64)
        self._refit(2)
        return True

    def _tries(self, degree: int, channel: int) -> float:
        channels = len(self._channels) - 1 if channel else 1
        return (
            RAMPS_PER_COLUMN * max(len(self._grid.usable), 2) * channels * PARENTS_PER_FAMILY ** (degree - 1)
        )

    def _bar(self, degree: int, channel: int) -> float:
        return max(2 * float(np.log(self._tries(max(degree, 1), channel))) - LENIENCE, 4.0)

    def _parents(self) -> list[Term]:
        """The parts of the terms that matter most. The level's are tried in the effects, and the reverse."""
        found, posterior, primary = self.found, self._posterior, self._rows.primary
        strength = posterior.mean**2 / posterior.covariance.diagonal()
        strength *= np.array([4 if term.channel else 1 for term in found.terms])
        parents = dict.fromkeys(Term((), k) for k in range(len(self._channels)))
        most = len(parents) + PARENTS
        for place in np.argsort(-strength):
            if strength[place] < 6 or len(parents) >= most:
                break
            product, channel = found.terms[place]
            others = range(primary) if primary <= 4 else [0]
            parts = (part for size in range(1, DEGREE) for part in combinations(product, size))
            parents |= dict.fromkeys(Term(part, k) for part in parts for k in (channel, *others))
        return list(parents)

    def _proposals(self, pairs: bool) -> list[Term]:
        grid, parents, primary = self._grid, self._parents(), min(self._rows.primary, 7)
        gradient = self._channels * (self._residual / np.float32(np.sqrt(self.found.noise)))
        curvature = self._channels**2
        # The quick score ignores the other terms, which makes it too low.
        bars = 0.7 * np.array([self._bar(len(product) + 1, channel) for product, channel in parents])
        terms = []
        for (parent, channel), ramp in grid.ramps(parents, gradient, curvature, bars, PROPOSALS):
            line = grid.linear(ramp.column)
            straight = ramp[:3] == line[:3] and ramp.last > 1
            shapes = [line] if straight else [line, ramp, ramp._replace(kind=FALLING)]
            terms += [Term(parent, channel), *(Term(times(parent, shape), channel) for shape in shapes)]
            terms.append(Term(terms[-1].product, 0))  # or a flaw in the level could pass for an effect
        if pairs and grid.usable:
            terms += grid.pairs(gradient[:primary], curvature[:primary], 0.7 * self._bar(2, 0), PROPOSALS)
        # The index was fitted to these targets, so it would win a place in the level that it has not earned.
        barred = {Term((grid.linear(c),), 0) for c in grid.usable if c >= len(self._rows.columns)}
        return [term for term in dict.fromkeys(terms) if term not in barred.union(self.found.terms)]

    def _extend(self, pairs: bool) -> int:
        """One round of forward selection, by exact scores. It gives the number of terms added."""
        found, posterior = self.found, self._posterior
        if not (terms := self._proposals(pairs)):
            return 0
        new = self._columns_of(terms)
        across, own = (self._design @ new.T) / found.noise, (new @ new.T).astype(np.float64) / found.noise
        spread = own - across.T @ posterior.covariance @ across
        gain, inflation = (new @ self._residual).astype(np.float64) / found.noise, self._inflation(new)
        bars = np.array([self._bar(len(product), channel) for product, channel in terms])
        slack = 1e-3 * own.diagonal() + 1
        chosen: dict[int, float] = {}
        for _ in range(ADDED):
            scale = np.abs(spread.diagonal()) + slack
            excess = gain**2 / scale / inflation - bars
            excess[list(chosen)] = 0
            if excess[best := int(excess.argmax())] <= 0:
                break
            chosen[best] = (gain[best] / scale[best]) ** 2
            step = spread[best] / scale[best]
            gain, spread = gain - gain[best] * step, spread - np.outer(spread[best], step)
        if chosen:
            kept = np.flatnonzero((posterior.freedom > FADED) | (found.searched == 0))
            self._append(kept, [terms[place] for place in chosen], list(chosen.values()))
        return len(chosen)

    def _append(self, kept: Ints, terms: list[Term], priors: list[float]) -> None:
        found = self.found
        if len(kept) < len(found.terms):
            found.keep(kept)
            self._design, self.gram = self._design[kept], self.gram[np.ix_(kept, kept)]
        names = [(max(len(product), 1), min(channel, 1)) for product, channel in terms]
        for name in dict.fromkeys(names):
            places = [place for place, own in enumerate(names) if own == name]
            self._add([terms[place] for place in places], name, self._tries(*name), searched=True)
            found.prior[-len(places) :] = [priors[place] for place in places]
