"""Bring a sweeper's values close to those of its current choice, by the cheapest means for the chain.

Sweeps suit a chain that mixes fast, for their bracket shrinks at the rate of the second eigenvalue. Once
they are seen to be slow, a narrow chain is factorised inside its envelope and any other gets Krylov steps.
"""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import count

import numpy as np

from surefoot.core.arrays import Ints
from surefoot.mdp.markov_chain import DENSE_STATES, chain_values, factorised_values, krylov_values
from surefoot.mdp.solvers.envelope_lu import Envelope
from surefoot.mdp.solvers.sweeps import Sweeper

PATIENCE = 30
"""A solver is worth trying when more sweeps than this are still to come."""
FOLLOWING_SWEEPS = 20
"""How many sweeps modified policy iteration makes between two backups."""
CHEAP = 60
"""A solver that costs fewer sweeps than this is used at once."""
KRYLOV_SWEEPS = 300
"""What Krylov steps on a slow chain cost, in sweeps."""
CALL_EDGES = 5_000
"""What starting a sweep costs, in edges."""
ENVELOPE_PER_STATE = 256
"""The most numbers that a factorisation may store for each state."""


class Evaluator:
    """If `thrifty`, a dear solver is used only once sweeps have cost as much, so never doubles the work."""

    def __init__(self, sweeper: Sweeper, thrifty: bool) -> None:
        self.sweeper, self.thrifty = sweeper, thrifty
        self._place: Ints | None = None
        self._sweeps_per_solve = 0.0
        self._sweeps_since_solve = 0
        self._krylov_works = True
        self._room = np.empty(0)

    def settle(self, width: float) -> None:
        """Narrow the bracket around V^π toward `width`."""
        sweeper = self.sweeper
        before = sweeper.width()
        for sweeps in count(1):
            if before <= width:
                return
            sweeper.follow()
            self._sweeps_since_solve += 1
            now = sweeper.width()
            if now <= width or now >= before:  # only rounding keeps it from narrowing
                return
            to_come, before = math.log(width / now) / math.log(now / before), now
            if self.thrifty and self._sweeps_per_solve > max(CHEAP, self._sweeps_since_solve):
                if sweeps >= FOLLOWING_SWEEPS:
                    return
            elif to_come > (self._sweeps_per_solve or PATIENCE) and self._solve(width / now, to_come):
                self._sweeps_since_solve = 0
                return

    def _solve(self, shrink: float, to_come: float) -> bool:
        """Whether a solver was used. If not, `_sweeps_per_solve` says when one would pay."""
        sweeper, values = self.sweeper, self.sweeper.values
        if sweeper.model.dense and len(values) <= DENSE_STATES:
            sweeper.values = chain_values(sweeper.chain(), sweeper.chosen.reward, sweeper.gamma)
            return True
        envelope = self._narrow_envelope()
        self._sweeps_per_solve = cost = self._cost(envelope) if envelope else KRYLOV_SWEEPS
        if cost > to_come or (self.thrifty and cost > max(CHEAP, self._sweeps_since_solve)):
            return False
        if envelope:
            if len(self._room) < envelope.size:
                self._room = np.empty(int(1.1 * envelope.size))
            sweeper.values = envelope.solve(sweeper.chosen, sweeper.gamma, self._room)
            return True
        chain = sweeper.chain()
        residual = sweeper.chosen.reward + sweeper.gamma * (chain @ values) - values
        step = (
            krylov_values(chain, residual, sweeper.gamma, max(shrink, 1e-9)) if self._krylov_works else None
        )
        self._krylov_works = step is not None
        if step is None and self._fills_little:
            step = factorised_values(chain, residual, sweeper.gamma)
        if step is None:
            self._sweeps_per_solve = math.inf
            return False
        sweeper.values = values + step
        return True

    def _narrow_envelope(self) -> Envelope | None:
        """In the order that served last time. The first time, in the first order that will do."""
        chosen, states = self.sweeper.chosen, self.sweeper.model.states
        if chosen.successor is None or (self._place is None and self._sweeps_per_solve):
            return None
        for place in self._orders() if self._place is None else [self._place]:
            envelope = Envelope.of(chosen, place)
            if envelope.size <= ENVELOPE_PER_STATE * states and self._cost(envelope) <= KRYLOV_SWEEPS:
                self._place = place
                return envelope
        self._place = None
        return None

    def _cost(self, envelope: Envelope) -> float:
        return 2 + envelope.work / (self.sweeper.edges + CALL_EDGES)

    def _orders(self) -> Iterator[Ints]:
        natural = np.arange(self.sweeper.model.states)
        yield natural
        yield natural[::-1].copy()  # a hub at state 0, such as a reset, is cheap when it comes last
        yield self._by_neighbours

    @cached_property
    def _by_neighbours(self) -> Ints:
        from scipy.sparse.csgraph import reverse_cuthill_mckee

        return np.argsort(reverse_cuthill_mckee(self.sweeper.chain()))

    @cached_property
    def _fills_little(self) -> bool:
        """Whether sparse LU is safe: the chain is small, nearly a forest, or no wider than a plane."""
        sweeper, states = self.sweeper, self.sweeper.model.states
        if states <= 2_000 or sweeper.edges <= 1.2 * states:
            return True
        return (
            not sweeper.model.dense
            and Envelope.of(sweeper.chosen, self._by_neighbours).size <= 4 * states**1.5
        )
