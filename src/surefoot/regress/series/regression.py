"""The series as a function class.

Q is fitted in two parts: the reward, once, and the value of what follows, at each iteration.
Rewards are often far noisier than next states, and neither part then blurs the other.
"""

import copy
from dataclasses import replace

import numpy as np

from surefoot.core.arrays import TERMINATED, Floats
from surefoot.regress.interface import Regression, Targets, Transitions, at_most
from surefoot.regress.series.behaviour import fit_behaviour
from surefoot.regress.series.cells import cells_of, common_cells
from surefoot.regress.series.channels import channels_for
from surefoot.regress.series.function import Caution, Context, Part, SeriesFunction, as_columns
from surefoot.regress.series.rows import SeriesRows
from surefoot.regress.series.solver import SeriesSolver
from surefoot.regress.series.terms import Terms

REBUILDS, STILL_LEARNING = 5, 6
"""Terms are sought again as the values take shape: at most so often, and only while so many are found."""
SUMMARIES = 2
"""Of the behaviour policy. More would each carry little, and cost a term."""
RECORDED = 0.9
"""A feature records the last action if that explains this share of its variance."""
IMMATERIAL = 0.05
"""Of the reward's noise. Finer detail in the value of what follows would be lost in the reward's error."""
CAUTION = 0.6
"""The share of an unusual action's extra standard error that is charged. The prior has shrunk it already."""
DOUBT, CONVINCING = 5.0, 8.0
"""Caution grows by that factor where nothing shows that actions differ, and fades over this chi-square."""
NEARBY_ROWS = 0.5
"""An action must have been taken this often among about √n like cases."""
ALWAYS = Terms(np.zeros((1, 0), np.int64), np.zeros((1, 0, 4)))


class SeriesRegression(Regression):
    name = "series"
    linear = smooth = True

    def __init__(self, data: Transitions, rng: np.random.Generator) -> None:
        super().__init__(data)
        self._rng, self._gate, self.rebuilt = rng, _before_last_step(data), 0
        self._context, self._rows, self._usual = _in_context(data, rng)
        self._open = self._gate(self._rows.columns)[0].round()
        at_last_step, ended = self._open[data.state] == 0, data.next_state == TERMINATED
        self._earlier = np.flatnonzero(~at_last_step)
        # What an early ending pays goes with the value that it cuts short. Fitted apart, the two could
        # disagree on where episodes end, and the policy would seem to collect the one and keep the other.
        running = np.flatnonzero(~ended | at_last_step | ended.all())
        self._paid = data.reward[running]
        self._reward = SeriesSolver(self._rows.take(running), self._paid, rng)
        self._of_reward = self._reward.at_states(self._paid)
        self._explained = np.einsum("kn,kn->n", self._of_reward[:, data.state], self._rows.channels)
        """The part of each row's reward that the first fit answers for."""
        self._best_reward = self._explained.max()
        self._explained[running] = self._paid
        self._rest = None if ended.all() else SeriesSolver(self._rows.take(self._earlier), None, rng)
        if self._rest:  # under a clock, values are final once they have come from its last step to its first
            self.rebuilds = int(np.clip((data.layout.clock or np.inf) - 1, 1, REBUILDS))
        self._width: Caution | None = None

    @property
    def exhausted(self) -> bool:
        """Whether the searches found all that they could."""
        return all(solver.exhausted for solver in self._solvers)

    def function(self, targets: Targets) -> SeriesFunction:
        parts = [Part(self._reward.series(self._paid), self._reward.error(), ALWAYS)]
        if self._rest:
            parts.append(Part(self._rest.series(self._rest_of(targets)), self._rest.error(), self._gate))
        return SeriesFunction(self._context, tuple(parts))

    def values(self, targets: Targets) -> Floats:
        g, most = self._of_reward, np.inf
        if self._rest:
            g = self._rest.at_states(rest := self._rest_of(targets)) * self._open + g
            # An average never passes its largest target. A fit that did could feed on its own overshoot.
            most = self._best_reward + rest.max(initial=-np.inf if self._gate is ALWAYS else 0)
        return np.minimum(self._context.channels.q(g, self._usual).T, most, order="C")

    def rebuild(self, targets: Targets) -> "SeriesRegression":
        if self._rest is None:
            return self
        new, rest, floor = copy.copy(self), self._rest_of(targets), IMMATERIAL * self._reward.noise
        new._width, new.rebuilt = None, self.rebuilt + 1
        if self.rebuilt == 0:
            new._rest = SeriesSolver(self._rows.take(self._earlier), rest, self._rng, floor)
        else:
            new._rest = self._rest.refitted(rest, floor)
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
        return (targets.y - self._explained)[self._earlier]


def _in_context(data: Transitions, rng: np.random.Generator) -> tuple[Context, SeriesRows, Floats]:
    """What the parts share, the rows as they see them, and μ as (actions, states)."""
    columns = np.ascontiguousarray(data.features.T)
    behaviour = fit_behaviour(data, columns, rng)
    usual = behaviour(columns)
    channels, psi, families = channels_for(data, at_rows := usual[:, data.state])
    summaries = _summaries(at_rows, channels.levels)
    layout, derived, cell = data.layout, summaries @ usual, None
    if found := cells_of(data, columns):
        (cell, cells), place = found, len(columns) + len(derived)
        derived = np.vstack([derived, common_cells(cell(as_columns(data.features))[0], cells, data)])
        ranks, skipped = (*layout.ranks, (place, cells)), layout.of_many_labels | {place}
        layout = layout._replace(ranks=ranks, of_many_labels=skipped)
    columns = np.concatenate([columns, derived], dtype=np.float32)
    rows = SeriesRows(
        columns, layout, data.state, psi.astype(np.float32), families, len(derived), data.episode
    )
    return Context(behaviour, summaries, channels, cell), replace(rows, memories=_memories(data)), usual


def _memories(data: Transitions) -> tuple[int, ...]:
    """The features whose next value follows from the action."""
    rows = np.flatnonzero(data.next_state >= 0)
    if len(rows) < 10 * data.actions:  # any feature would seem to
        return ()
    rows = at_most(rows, 10_000)
    after = data.features[data.next_state[rows]].astype(np.float64)
    after -= after.mean(axis=0)
    taken = data.action[rows] == np.arange(data.actions)[:, None]
    between = ((taken @ after) ** 2 / taken.sum(axis=1, keepdims=True).clip(1)).sum(axis=0)
    return tuple(np.flatnonzero(between > RECORDED * (after**2).sum(axis=0) + 1e-9).tolist())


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
