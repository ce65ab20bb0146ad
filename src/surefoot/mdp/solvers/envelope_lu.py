"""Solve (I − γP)·V = r by elimination inside the matrix's envelope.

Row i of L is stored from its first entry to the diagonal, and column j of U likewise; elimination fills
nothing outside. That makes bands, rings and chains with a few hubs cost a few sweeps, however slowly they
mix. I − γP is diagonally dominant by rows, so no pivoting is needed.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from surefoot.core.arrays import Floats, Ints
from surefoot.core.jit import kernel
from surefoot.mdp.bellman import dot
from surefoot.mdp.solvers.action_elimination import CsrRows

NEGLIGIBLE = 1e-100
"""Fill decays along a ring. Below this it is dropped, before it turns into slow subnormal numbers."""


class Envelope(NamedTuple):
    place: Ints
    """Where each state comes in the order of elimination."""
    lower: Ints
    """Row i of L lies at `lower[i]` to `lower[i + 1]`, and ends just before the diagonal."""
    upper: Ints
    """The same for the columns of U."""

    @classmethod
    def of(cls, chain: CsrRows, place: Ints) -> "Envelope":
        return cls(place, *_offsets(chain, place))

    @property
    def size(self) -> int:
        return int(self.lower[-1] + self.upper[-1])

    @property
    def work(self) -> float:
        """About how many multiplications elimination takes."""
        return self.size + float(self.lower[-1]) * float(self.upper[-1]) / len(self.place)

    def solve(self, chain: CsrRows, gamma: float, room: Floats) -> Floats:
        """`room` holds `size` numbers or more. Reusing it saves the system from mapping fresh memory."""
        place, lower, upper = self
        room[: self.size] = 0
        low, up = room[: lower[-1]], room[lower[-1] : self.size]
        pivot, solution = np.ones(len(place)), np.empty(len(place))
        _spread(chain, gamma, place, lower, upper, low, up, pivot, solution)
        _eliminate(lower, upper, low, up, pivot, solution)
        return solution[place]


@kernel(nogil=True)
def _offsets(chain: CsrRows, place: Ints) -> tuple[Ints, Ints]:
    lower, upper = np.zeros(len(place) + 1, np.int64), np.zeros(len(place) + 1, np.int64)
    for state in range(len(place)):
        row, reach = place[state], 0
        for edge in range(np.uint64(chain.first[state]), np.uint64(chain.stop[state])):
            column = place[np.uint64(chain.successor[edge])]
            reach = max(reach, row - column)
            upper[np.uint64(column + 1)] = max(upper[np.uint64(column + 1)], column - row)
        lower[row + 1] = reach
    for row in range(len(place)):
        lower[row + 1] += lower[row]
        upper[row + 1] += upper[row]
    return lower, upper


@kernel(nogil=True)
def _spread(
    chain: CsrRows,
    gamma: float,
    place: Ints,
    lower: Ints,
    upper: Ints,
    low: Floats,
    up: Floats,
    pivot: Floats,
    right: Floats,
) -> None:
    for state in range(len(place)):
        row = place[state]
        right[row] = chain.reward[state]
        for edge in range(np.uint64(chain.first[state]), np.uint64(chain.stop[state])):
            column, entry = place[np.uint64(chain.successor[edge])], gamma * chain.probability[edge]
            if column < row:
                low[np.uint64(lower[row + 1] - row + column)] -= entry
            elif column > row:
                up[np.uint64(upper[np.uint64(column + 1)] - column + row)] -= entry
            else:
                pivot[row] -= entry


@kernel(nogil=True, error_model="numpy")
def _eliminate(lower: Ints, upper: Ints, low: Floats, up: Floats, pivot: Floats, x: Floats) -> None:
    """Doolittle's LU in place, with `x` going from the right-hand side to the solution."""
    for i in range(len(x)):
        row_end, column_end = lower[i + 1], upper[i + 1]
        row_length, column_length = row_end - lower[i], column_end - upper[i]
        for back in range(max(row_length, column_length), 0, -1):
            j, after_j = np.uint64(i - back), np.uint64(i - back + 1)
            if back <= row_length:
                at, shared = row_end - back, min(row_length - back, upper[after_j] - upper[j])
                entry = (low[np.uint64(at)] - _tails(low, at, up, upper[after_j], shared)) * pivot[j]
                low[np.uint64(at)] = entry if abs(entry) > NEGLIGIBLE else 0.0
            if back <= column_length:
                at, shared = column_end - back, min(column_length - back, lower[after_j] - lower[j])
                entry = up[np.uint64(at)] - _tails(up, at, low, lower[after_j], shared)
                up[np.uint64(at)] = entry if abs(entry) > NEGLIGIBLE else 0.0
        pivot[i] = 1 / (pivot[i] - _tails(low, row_end, up, column_end, min(row_length, column_length)))
        x[i] -= _tails(low, row_end, x, i, row_length)
    for i in range(len(x) - 1, -1, -1):
        x[i] = value = x[i] * pivot[i]
        for at in range(upper[i], upper[i + 1]):
            x[np.uint64(i - upper[i + 1] + at)] -= up[np.uint64(at)] * value


@njit(inline="always")
def _tails(left: Floats, left_stop: int, right: Floats, right_stop: int, length: int) -> float:
    """The product of the `length` entries before each stop."""
    if length > 16:
        return dot(left, left_stop - length, right, right_stop - length, length)
    total = 0.0
    for back in range(length, 0, -1):
        total += left[np.uint64(left_stop - back)] * right[np.uint64(right_stop - back)]
    return total
