"""The series as a function class.

Q is fitted in two parts where that lowers the noise: the reward, once, and the value of what follows, at
each iteration. Rewards are often far noisier than next states, and neither part then blurs the other.
"""

import copy
from dataclasses import dataclass

import numpy as np

from surefoot.core.arrays import TERMINATED, Floats
from surefoot.regress.interface import Regression, Targets, Transitions
from surefoot.regress.series.behaviour import fit_behaviour
from surefoot.regress.series.cells import cells_of, common_cells
from surefoot.regress.series.channels import channels_for
from surefoot.regress.series.function import Caution, Context, Part, SeriesFunction, as_columns
from surefoot.regress.series.rows import SeriesRows
from surefoot.regress.series.solver import SeriesSolver
from surefoot.regress.series.terms import Terms

REBUILDS = 5
STILL_LEARNING = 6
SUMMARIES = 2
OFFSETTING = -0.3
"""Where the two parts' noises are correlated below this they cancel, as when a sale takes from the stock."""
IMMATERIAL = 0.05
"""Of the reward's noise. Finer detail in the value of what follows would be lost in the reward's error."""
CAUTION = 0.6
"""The share of an unusual action's extra standard error that is charged. The prior has shrunk it already."""
DOUBT, CONVINCING = 5.0, 8.0
"""Caution grows by that factor where nothing shows that actions differ, and fades over this chi-square."""
NEARBY_ROWS = 0.5
"""An action must have been taken this often among about √n like cases."""
ALWAYS = Terms(np.zeros((1, 0), np.int64), np.zeros((1, 0, 4)))


@dataclass(frozen=True)
class SparseSeries:
    def prepare(self, data: Transitions, rng: np.random.Generator) -> "SeriesRegression":
        return SeriesRegression(data, rng)


class SeriesRegression(Regression):
    name = "series"
    linear = smooth = True

    def __init__(self, data: Transitions, rng: np.random.Generator) -> None:
        super().__init__(data)
        columns = np.ascontiguousarray(data.features.T)
        behaviour = fit_behaviour(data, columns, rng)
        self._rng, self._usual = rng, behaviour(columns)
        usual = self._usual[:, data.state]
        channels, psi, primary = channels_for(data, usual)
        summaries = _summaries(usual, channels.levels)
        layout, derived, cell = data.layout, summaries @ self._usual, None
        if found := cells_of(data, columns):
            (cell, cells), place = found, len(columns) + len(derived)
            derived = np.vstack([derived, common_cells(cell(as_columns(data.features))[0], cells, data)])
            layout = layout._replace(
                ranks=(*layout.ranks, (place, cells)), of_many_labels=layout.of_many_labels | {place}
            )
        self._context = Context(behaviour, summaries, channels, cell)
        columns = np.concatenate([columns, derived], dtype=np.float32)
        self._rows = SeriesRows(
            columns, layout, data.state, psi.astype(np.float32), primary, len(derived), data.episode
        )
        self._width: Caution | None = None
        self._rest: SeriesSolver | None = None
        self.rebuilt, self._gate = 0, _before_last_step(data)
        self._open = self._gate(columns)[0].round()
        self._kept, ended = np.flatnonzero(self._open[data.state]), data.next_state == TERMINATED
        # What an early ending pays goes with the value that it cuts short. Fitted apart, the two could
        # disagree on where episodes end, and the policy would seem to collect the one and keep the other.
        self._running = np.flatnonzero(~ended | (self._open[data.state] == 0) | ended.all())
        self._reward: SeriesSolver | None = SeriesSolver(
            self._rows.take(self._running), data.reward[self._running], rng
        )
        self._of_reward = self._reward.at_states(data.reward[self._running])
        self._expected = self._at_rows(self._of_reward)
        self._explained = self._expected.copy()
        """The part of each row's reward that the first fit answers for."""
        self._explained[self._running] = data.reward[self._running]
        if not ended.all():
            self._rest = SeriesSolver(self._rows.take(self._kept), None, rng)
            self.rebuilds = min(REBUILDS, (data.layout.clock or REBUILDS + 1) - 1) or 1

    @property
    def exhausted(self) -> bool:
        """Whether the searches found all that they could."""
        return all(solver.exhausted for solver in self._solvers)

    def function(self, targets: Targets) -> SeriesFunction:
        parts = []
        if self._reward:
            parts.append(
                Part(self._reward.series(self.data.reward[self._running]), self._reward.error(), ALWAYS)
            )
        if self._rest:
            parts.append(Part(self._rest.series(self._rest_of(targets)), self._rest.error(), self._gate))
        return SeriesFunction(self._context, tuple(parts))

    def values(self, targets: Targets) -> Floats:
        g, most = self._of_reward, np.inf
        if self._rest:
            g = self._rest.at_states(rest := self._rest_of(targets)) * self._open + g
            # An average never passes its largest target. A fit that did could feed on its own overshoot.
            most = self._expected.max() + (rest.max() if self._gate is ALWAYS else max(rest.max(), 0))
        return np.minimum(self._context.channels.q(g, self._usual).T, most, order="C")

    def rebuild(self, targets: Targets) -> "SeriesRegression":
        if self._rest is None:
            return self
        new = copy.copy(self)
        if self.rebuilt == 0 and self._noises_cancel(targets):
            new._reward, new._of_reward = None, np.zeros((1, 1))
            new._expected = new._explained = np.zeros(1)
            new._gate, new._open, new._kept = ALWAYS, np.ones(1), np.arange(self.data.rows)
        floor = IMMATERIAL * new._reward.noise if new._reward else 0.0
        new._width, new.rebuilt = None, self.rebuilt + 1
        if self.rebuilt == 0:
            new._rest = SeriesSolver(self._rows.take(new._kept), new._rest_of(targets), self._rng, floor)
        else:
            new._rest = self._rest.refitted(new._rest_of(targets), floor)
            new.rebuilds = new.rebuilt if new._rest.added < STILL_LEARNING else self.rebuilds
        return new

    def width(self) -> Caution:
        if self._width is None:
            rows, freedom = self.data.rows, max(solver.effect_freedom for solver in self._solvers)
            least = NEARBY_ROWS / max(np.sqrt(rows), 5 * self.data.actions)
            doubt = 1 + DOUBT * np.exp(-sum(solver.evidence for solver in self._solvers) / CONVINCING)
            size = CAUTION * doubt * np.sqrt((1 + freedom) / rows)
            self._width = Caution(self._context.behaviour, float(size), float(least))
        return self._width

    @property
    def _solvers(self) -> list[SeriesSolver]:
        return [solver for solver in (self._reward, self._rest) if solver]

    def _rest_of(self, targets: Targets) -> Floats:
        return (targets.y - self._explained)[self._kept]

    def _at_rows(self, g: Floats) -> Floats:
        return np.einsum("kn,kn->n", g[:, self.data.state], self._rows.channels)

    def _noises_cancel(self, targets: Targets) -> bool:
        assert self._rest is not None
        one, rest = (self._explained - self._expected)[self._kept], self._rest_of(targets)
        other = rest - self._at_rows(self._rest.at_states(rest))[self._kept]
        return bool(one @ other < OFFSETTING * np.linalg.norm(one) * np.linalg.norm(other))


def _summaries(usual: Floats, levels: Floats) -> Floats:
    """The usual amount, or the main ways in which μ varies. As columns they take confounding out of Q."""
    varying = usual - usual.mean(axis=1, keepdims=True)
    if levels.any():
        directions = levels[None] - levels.mean()
    else:
        directions = np.linalg.eigh(varying @ varying.T)[1].T[::-1][: min(SUMMARIES, len(usual) - 1)]
    spread = (directions @ varying).std(axis=1)
    directions = directions[spread > 0.01] / spread[spread > 0.01, None]
    return directions - directions @ usual.mean(axis=1, keepdims=True)


def _before_last_step(data: Transitions) -> Terms:
    """A term that is 1 until the clock's last step, if all rows end there."""
    clock = data.features[:, -1].astype(np.float64)
    last = clock[data.state] == (end := clock.max())
    if not data.layout.clock or not last.any() or (data.next_state[last] != TERMINATED).any():
        return ALWAYS
    tick = 2 / data.layout.clock  # half a step
    shape = np.array([end - 1.5 * tick, end - 0.5 * tick, -1 / tick, end / tick - 0.5])
    return Terms(np.array([[data.features.shape[1] - 1]]), shape[None, None])
