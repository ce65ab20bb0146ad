"""Anderson acceleration: reach the fixed point of V → TV in far fewer than 1/(1 − γ) steps."""

import numpy as np

from surefoot.core.arrays import Floats

MEMORY = 8
PERIOD = 4
"""Plain steps come between the leaps, which alone can stall where states move steadily one way."""


class Anderson:
    """Mixes the last few iterates and a constant, with the weights that would have made the change least."""

    def __init__(self, response: Floats) -> None:
        """`response` is T(V + 1) − TV. A constant is the slowest error to fade, so it is always at hand."""
        self._moves, self._turns = np.empty((2, 1 + MEMORY, len(response)))
        self._moves[0], self._turns[0] = response, response - 1
        self._last: tuple[Floats, Floats] | None = None
        self._change: Floats = np.zeros(len(response))
        self._count, self._wait, self._failures, self._least = 0, 0, 0, np.inf

    def next(self, backed_up: Floats, change: Floats) -> Floats:
        """The next V to try, given TV and TV − V for the last."""
        swings, self._change = change @ self._change < 0, change
        if self._wait:
            self._wait -= 1
            # A fit that is no contraction can swing to and fro for ever. Half a step lands between.
            return backed_up - change / 2 if swings else backed_up
        size = float(change @ change)
        if size > 4 * self._least:
            # The max over actions has spoilt the last leap. Ever longer plain runs keep convergence.
            self._failures += 1
            self._count, self._wait, self._least, self._last = 0, PERIOD * 2**self._failures, np.inf, None
            return backed_up
        if self._last is not None:
            slot = 1 + self._count % MEMORY
            self._moves[slot], self._turns[slot] = backed_up - self._last[0], change - self._last[1]
            self._count += 1
        self._last, self._least, self._wait = (backed_up, change), min(self._least, size), PERIOD - 1
        moves, turns = self._moves[: 1 + self._count], self._turns[: 1 + self._count]
        gram = turns @ turns.T
        ridge = np.diag(1e-9 * gram.diagonal() + 1e-12 * size * (np.arange(len(gram)) > 0) + 1e-300)
        ridge[0, 0] += 1e-12 * len(change)
        return backed_up - np.linalg.solve(gram + ridge, turns @ change) @ moves
