"""Finite classes of candidate Q-functions, and their Bellman errors, evaluated many at a time."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from surefoot.core.arrays import Floats, Ints, group_sum
from surefoot.core.validation import SurefootError
from surefoot.mdp.problem import MDP
from surefoot.mdp.solvers.solve import solve
from surefoot.mdp.validation import check_count, numbers_of
from surefoot.online.rollouts import Act, Triples

MAX_HYPOTHESES = 10_000_000

BLOCK_VALUES = 1 << 19


@dataclass(frozen=True, eq=False)
class Hypotheses:
    """`function(members, step, states)` gives Q_g(s, ·) as (members, states, actions), for steps from 0."""

    size: int
    horizon: int
    function: Callable[[Ints, int, Any], Any]
    parameters: Mapping[str, Floats] = field(default_factory=dict)
    """For a grid, each member's value of each parameter."""

    def __post_init__(self) -> None:
        check_count(self.size, "the number of hypotheses")
        check_count(self.horizon, "horizon")

    @classmethod
    def from_tables(cls, tables: Any) -> "Hypotheses":
        """From an array of shape (members, H, S, A)."""
        q = numbers_of(tables, "tables")
        if q.ndim != 4:
            raise SurefootError(f"tables must have shape (members, H, S, A), not {q.shape}")

        def look_up(members: Ints, step: int, states: Ints) -> Floats:
            if states.dtype.kind != "i" or states.max(initial=0) >= q.shape[2]:
                raise SurefootError(
                    f"the tables hold states 0 to {q.shape[2] - 1}, but {states.max()} was seen"
                )
            return q[members[:, None], step, states]

        return cls(len(q), q.shape[1], look_up)

    @classmethod
    def from_models(cls, models: Iterable[MDP], horizon: int) -> "Hypotheses":
        """The Q* of each candidate model."""
        tables = [solve(model, horizon=horizon).q for model in models]
        if len(shapes := {table.shape[1:] for table in tables}) != 1:
            raise SurefootError(
                f"expected models with one number of states and actions, got {sorted(shapes)}"
            )
        return cls.from_tables(tables)

    @classmethod
    def from_grid(cls, function: Callable[..., Any], horizon: int, **grid: Any) -> "Hypotheses":
        """Every combination of the values in `grid`.

        `function(step, states, **parameters)` gets each parameter as (members, 1, 1), so that it
        broadcasts against (states, actions).
        """
        axes = [numbers_of(values, name).ravel() for name, values in grid.items()]
        size = math.prod(map(len, axes))
        if not axes or not 0 < size <= MAX_HYPOTHESES:
            raise SurefootError(
                f"a grid needs 1 to {MAX_HYPOTHESES:,} combinations, not {size * bool(axes):,}"
            )
        parameters = {name: axis.ravel() for name, axis in zip(grid, np.meshgrid(*axes, indexing="ij"))}

        def evaluate(members: Ints, step: int, states: Any) -> Any:
            return function(
                step, states, **{name: each[members, None, None] for name, each in parameters.items()}
            )

        return cls(size, horizon, evaluate, parameters)

    def q(self, members: Ints, step: int, states: Any, actions: int) -> Floats:
        """`function`, checked. Past the last step every value is 0."""
        shape = len(members), len(states), actions
        if step == self.horizon or len(states) == 0:
            return np.zeros(shape)
        q = np.asarray(self.function(members, step, states), dtype=np.float64)
        if q.ndim > 3 or any(found not in (1, wanted) for found, wanted in zip(q.shape[::-1], shape[::-1])):
            raise SurefootError(f"expected values of shape {shape} (members, states, actions), not {q.shape}")
        if not np.isfinite(q).all():
            raise SurefootError(f"every hypothesis must give finite values, but one does not at step {step}")
        return np.broadcast_to(q, shape)


class FiniteVersionSpace:
    """The members whose squared mean losses sum, at every step, to at most the radius squared."""

    def __init__(self, hypotheses: Hypotheses, starts: Any, actions: int, radius: float) -> None:
        self._hypotheses, self._actions, self._radius = hypotheses, actions, radius
        self._promised = start_values(hypotheses, starts, actions)
        self._squares = np.zeros((hypotheses.horizon, hypotheses.size))
        self.alive: Ints = np.arange(hypotheses.size)

    def add(self, step: int, data: Triples, weight: float, own_action: bool) -> None:
        losses = summed_losses(self._hypotheses, self.alive, step, data, self._actions, own_action)
        self._squares[step, self.alive] += (weight * losses) ** 2
        self.alive = self.alive[self._squares[step, self.alive] <= self._radius**2]

    def most_hopeful(self) -> tuple[Any, float] | None:
        """argmax_g V_g(s_0) among them, and that value."""
        if len(self.alive) == 0:
            return None
        member = int(self.alive[self._promised[self.alive].argmax()])
        return member, float(self._promised[member])

    def greedy(self, member: Any) -> Act:
        q, members = self._hypotheses.q, np.array([member])
        return lambda states, step: q(members, step, np.asarray(states), self._actions)[0].argmax(axis=1)


def start_values(hypotheses: Hypotheses, starts: Any, actions: int) -> Floats:
    """The mean of V_g(s_0) for every g."""
    states, repeats = np.unique(starts, axis=0, return_counts=True)
    blocks = _blocks(np.arange(hypotheses.size), len(states) * actions)
    return np.concatenate([_best(hypotheses.q(b, 0, states, actions)) @ repeats for b in blocks]) / len(
        starts
    )


def summed_losses(
    hypotheses: Hypotheses, members: Ints, step: int, data: Triples, actions: int, own_action: bool
) -> Floats:
    """Σ Q_g(s, a) − r − V_g(s') over the rows, or with `own_action` over those in which a = π_g(s)."""
    if len(data.reward) == 0 or len(members) == 0:
        return np.zeros(len(members))
    states, state = np.unique(data.state, axis=0, return_inverse=True)
    reached, after = np.unique(data.next_state, axis=0, return_inverse=True)
    merged, group = np.unique(np.column_stack([state, data.action, after]), axis=0, return_inverse=True)
    (state, action, after), size = merged.T, len(merged)
    rows, rewards, went_on = (group_sum(group, each, size) for each in (None, data.reward, data.went_on))
    sums = []
    for block in _blocks(members, size * actions):
        q = hypotheses.q(block, step, states, actions)
        future = _best(hypotheses.q(block, step + 1, reached, actions))
        losses = q[:, state, action] * rows - rewards - future[:, after] * went_on
        sums.append((losses * (q.argmax(axis=2)[:, state] == action) if own_action else losses).sum(axis=1))
    return np.concatenate(sums)


def _best(q: Floats) -> Floats:
    """max_a, an action at a time: NumPy is slow along a short last axis."""
    best = q[..., 0]
    for action in range(1, q.shape[2]):
        best = np.maximum(best, q[..., action])
    return best


def _blocks(members: Ints, values_each: int) -> list[Ints]:
    size = max(BLOCK_VALUES // values_each, 1)
    return [members[first : first + size] for first in range(0, len(members), size)]
