"""Choosing the terms of a series.

It starts from every column, alone and with each primary channel. Each round then scores the products of
the terms that matter with one more ramp, adds those that beat the best of as many tries on noise, and
refits. A term's prior knows how many were tried, so one that barely passes is shrunk almost to nothing.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from surefoot.core.arrays import Floats, Ints
from surefoot.regress.series.candidates import FALLING, RISING, Factor, Grid, Product, Term, times
from surefoot.regress.series.design import DesignMatrix
from surefoot.regress.series.labels import RandomEffects
from surefoot.regress.series.noise import BINS, NoiseModel
from surefoot.regress.series.prior import FLAT, NormalPosterior
from surefoot.regress.series.rows import SeriesRows
from surefoot.regress.series.terms import DEGREE, with_indices

ROUNDS, LATER_ROUNDS = 6, 2
"""Of the first search, and of each that carries on from it."""
SWEEPS = 3
"""Of expectation propagation after each round. Later rounds go on from them, so they need not converge."""
MIN_ADDED = 2
"""A round that adds fewer terms is the last."""
REVIVED = 1e-4
"""The least prior variance when the targets change, so that a term that had faded can come back."""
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

    added: int = 0
    """How many terms the last search added."""

    def extend(self, terms: list[Term], family: int, prior: float, searched: bool) -> None:
        self.terms, ones = self.terms + terms, np.ones(len(terms), np.int64)
        self.family, self.prior = np.append(self.family, family * ones), np.append(self.prior, prior * ones)
        self.inflation, self.searched = (
            np.append(self.inflation, ones),
            np.append(self.searched, searched * ones),
        )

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
            prior = posterior.reweighed(self.family, self.sizes, self.searched, self.inflation)[0]
            # Alike terms all react to the same evidence at once, so each moves only part of the way.
            self.prior, self.noise = self.prior**0.35 * prior**0.65, max(found, floor, MIN_NOISE)
        return NormalPosterior.of(gram, moments, self.prior, self.noise)


class Search:
    def __init__(self, rows: SeriesRows) -> None:
        self._rows = rows = rows.gathered()
        self._ends = rows.cluster_ends()
        self._grid = Grid(rows.columns, rows.usable)
        none, index = np.empty(0, np.int64), np.empty((0, len(rows.columns)))
        self.found = Structure(self._grid, index, [], none, np.empty(0), np.empty(0), np.empty(0), none)
        self._families: dict[Hashable, int] = {}
        self.design = DesignMatrix(self._grid, rows.channels)
        self._effects: list[RandomEffects] = rows.random_effects(self.design.root)
        self._of_labels = np.zeros((len(self._effects), rows.count))
        self._residual: Floats = np.zeros(rows.count, np.float32)
        self._room = int(np.clip(rows.count // 8, 80, 300))
        """The most linear terms in the level, and again in the effects. A fit costs their number cubed."""
        self._plain = [column for column in self._grid.usable if column < rows.features]

    def plain(self) -> Structure:
        """Linear terms under a ridge, for targets that are not known yet."""
        self._add_levels()
        self._add_effects()
        return replace(self.found)

    def run(self, y: Floats, floor: float) -> Structure:
        """For `y` of unit variance, with noise of at least `floor`. A later run carries on."""
        self._y, self._floor, rounds = y, floor, LATER_ROUNDS if self.found.terms else ROUNDS
        if self.found.terms:
            self.found.prior = np.maximum(self.found.prior, REVIVED)
        else:
            self._residual = y.astype(np.float32)
            self._add_levels()
            self._refit(2)
            self._add_index()
            self._add_effects()
        self._refit(3)
        self.found.added = 0
        for done in range(rounds):
            if added := self._extend(pairs=done in (0, 2)):
                self._refit(SWEEPS)
            self.found.added += added
            if not (done == 0 and self._weigh_rows()) and added < (MIN_ADDED if done else 1):
                break
        self.found.exhausted = added < ADDED // 2
        return replace(self.found)

    def _add_levels(self) -> None:
        grid, rows, channels = self._grid, self._rows, range(1, len(self.design.channels))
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
        # An outcome that comes late shows an earlier action's effects as products with its record.
        memories = [grid.linear(c) for c in rows.memories if c in self._plain]
        memories = [memory._replace(kind=RISING) if memory.last == 1 else memory for memory in memories]
        late = [times(p, memory) for memory in memories for p in linear if p[0].column not in rows.memories]
        self._add_best(late, [0], "late effect", self._room // 2)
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
            x, psi = self._grid.values(products), self.design.channels[list(channels)]
            score = ((psi * self._residual) @ x.T) ** 2 / (psi**2 @ (x * x).T + 1e-3)
            terms = [terms[place] for place in np.sort(np.argsort(-score.ravel())[:most])]
        self._add(terms, name, size)

    def _add(self, terms: list[Term], name: Hashable, size: int = 0) -> None:
        if terms:
            self.design.append(self.design.columns_of(terms))
            self.found.extend(terms, self._family(name, size or len(terms)), FIRST_PRIOR, searched=False)

    def _family(self, name: Hashable, size: float) -> int:
        if name not in self._families:
            self._families[name], self.found.sizes = len(self._families), np.append(self.found.sizes, size)
        return self._families[name]

    def _refit(self, sweeps: int) -> None:
        found, design = self.found, self.design
        for _ in range(2 if self._effects else 1):
            y = ((self._y - self._of_labels.sum(axis=0)) * design.root).astype(np.float32)
            free = self._rows.count - sum(effects.freedom.sum() for effects in self._effects)
            moments = (design.x @ y).astype(np.float64)
            self._posterior = found.settle(design.gram, moments, float(y @ y), free, self._floor, sweeps)
            self._residual = y - self._posterior.mean.astype(np.float32) @ design.x
            for effects, fitted in zip(self._effects, self._of_labels):
                rest = self._residual / design.root + fitted
                effects.tune(rest, found.noise)
                fitted[:] = effects.at_rows(effects.solve(rest))
                self._residual = ((rest - fitted) * design.root).astype(np.float32)
        found.inflation = self._inflation(design.x)

    def _inflation(self, x: Floats) -> Floats:
        """The sandwich variance over the usual one, so that no outlier or odd person can earn a term."""
        from surefoot.regress.series.kernels import sandwich

        return np.maximum(sandwich(x, self._residual, self._ends) / self.found.noise, 1.0)

    def _weigh_rows(self) -> bool:
        grid = self._grid
        model = NoiseModel.fit(grid.columns, grid.coarse_bins(BINS), self._residual / self.design.root)
        if not (model.lines or self.found.noise_model.lines):
            return False
        self.found.noise_model, weights = model, model.weights(grid.columns)
        self.design.weigh(weights)
        self._effects = self._rows.random_effects(weights)
        self._refit(2)
        return True

    def _tries(self, degree: int, channel: int) -> float:
        channels = len(self.design.channels) - 1 if channel else 1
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
        parents = dict.fromkeys(Term((), k) for k in range(len(self.design.channels)))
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
        gradient = self.design.channels * (self._residual / np.float32(np.sqrt(self.found.noise)))
        curvature = self.design.channels**2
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
        barred.update(self.found.terms)
        return [term for term in dict.fromkeys(terms) if term not in barred]

    def _extend(self, pairs: bool) -> int:
        """One round of forward selection, by exact scores. It gives the number of terms added."""
        found, posterior = self.found, self._posterior
        if not (terms := self._proposals(pairs)):
            return 0
        new = self.design.columns_of(terms)
        across, own = (
            (self.design.x @ new.T).astype(np.float64) / found.noise,
            (new @ new.T).astype(np.float64) / found.noise,
        )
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
            kept, places = (
                np.flatnonzero((posterior.freedom > FADED) | (found.searched == 0)),
                np.array([*chosen]),
            )
            found.keep(kept)
            self.design.keep(kept)
            self.design.append(new[places], across[np.ix_(kept, places)] * found.noise)
            for place, prior in chosen.items():
                name = max(len(terms[place].product), 1), min(terms[place].channel, 1)
                found.extend([terms[place]], self._family(name, self._tries(*name)), prior, searched=True)
        return len(chosen)
