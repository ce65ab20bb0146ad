"""Actions as a few numbers, so that rare labels and neighbouring amounts share evidence."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from surefoot.core.arrays import Floats, Ints
from surefoot.data.amounts import nearest_level
from surefoot.ope.nuisance.fitted.cases import Cases

MAX_MAIN, MAX_SLOPES, MAX_MODELLED = 100, 8, 12
"""The commonest actions get their own mean, their own slopes in the state, and their own propensity model."""
FEW_AMOUNTS, AMOUNT_TERMS, AMOUNT_SLOPES = 4, 7, 3
COMMON_AMOUNT = 0.15
"""An amount with this share of the rows, such as no dose, may differ from its neighbours."""
ROWS_TO_MATCH = 100
"""With this many rows for each logged amount, only rows with the very amount speak for it."""


@dataclass(frozen=True, eq=False)
class ActionCodes:
    """c(a): the first `slopes` numbers multiply features of the state, and all of them enter alone."""

    cases: Cases

    @cached_property
    def shares(self) -> Floats:
        return np.bincount(self.cases.action, minlength=len(self.cases.log.actions)) / self.cases.rows

    @cached_property
    def amounts(self) -> Floats | None:
        """Of each row, where there are enough of them for their order to help."""
        log = self.cases.log
        if not log.is_amount or log.amount is None or len(log.actions) <= FEW_AMOUNTS:
            return None
        return log.amount[self.cases.order]

    @cached_property
    def levels(self) -> Floats:
        return np.array(self.cases.log.actions, dtype=np.float64)

    @cached_property
    def rounded(self) -> bool:
        """Whether the log's actions only stand for the amounts near them."""
        return self.amounts is not None and bool((self.amounts != self.levels[self.cases.action]).any())

    @property
    def slopes(self) -> int:
        if self.amounts is not None:
            return AMOUNT_SLOPES
        return len(self._singled_out[:MAX_SLOPES])

    @cached_property
    def of_actions(self) -> Floats:
        """(actions, codes)."""
        actions = np.arange(len(self.shares))
        return self.of(actions, None if self.amounts is None else self.levels)

    @cached_property
    def of_rows(self) -> Floats:
        return self.of(self.cases.action, self.amounts)

    def of(self, action: Ints, amounts: Floats | None) -> Floats:
        codes = (action[:, None] == self._singled_out) - self.shares[self._singled_out]
        if amounts is None:
            return codes
        unit, order = self._unit(amounts), np.arange(2, AMOUNT_TERMS)
        curves = np.cos(np.pi * unit.clip(0, 1)[:, None] * (order + 1)) / order
        return np.column_stack([2 * unit - 1, (2 * unit - 1) ** 2 - 1 / 3, curves, codes])

    @cached_property
    def modelled(self) -> Ints:
        """The actions whose propensity is fitted for itself."""
        commonest = np.argsort(-self.shares, kind="stable")[:MAX_MODELLED]
        return commonest[self.shares[commonest] > COMMON_AMOUNT * self.rounded]

    @cached_property
    def summaries(self) -> Floats:
        """(rows, summaries): what a model of the behaviour policy predicts.

        The amount, if any, comes last.
        """
        flags = 1.0 * (self.cases.action[:, None] == self.modelled)
        return flags if self.amounts is None else np.column_stack([flags, self._unit(self.amounts)])

    @cached_property
    def unit_levels(self) -> Floats:
        return self._unit(self.levels)

    def shared_among_levels(self, amounts: Floats) -> Floats:
        """(amounts, actions): each amount split between the two levels around it, so as to keep its mean."""
        order, shares = np.argsort(self.levels), np.zeros((len(amounts), len(self.levels)))
        place = np.interp(amounts, self.levels[order], np.arange(len(order)))
        below = np.minimum(place.astype(np.int64), len(order) - 2)
        shares[np.arange(len(place))[:, None], order[below[:, None] + [0, 1]]] = np.c_[
            below + 1 - place, place - below
        ]
        return shares

    def of_amounts(self, amounts: Floats) -> Floats:
        """The codes of amounts that need not have been logged."""
        if self.rounded:
            return self.of(nearest_level(self.levels, amounts), amounts)
        return self.shared_among_levels(amounts) @ self.of_actions

    def smoothing(self, spread: float) -> Floats | None:
        """(actions, actions): which logged amounts speak for each. `spread` is theirs, given the state."""
        if self.amounts is None or (not self.rounded and self.cases.rows >= ROWS_TO_MATCH * len(self.levels)):
            return None
        gaps = (self.unit_levels[:, None] - self.unit_levels) / (1.5 * spread * self.cases.rows**-0.2 + 1e-9)
        kernel = np.exp(-0.5 * np.minimum(gaps**2, 100)) * (self.shares > 0) + 1e-12 * np.eye(len(gaps))
        return kernel / kernel.sum(axis=1, keepdims=True)

    @cached_property
    def _singled_out(self) -> Ints:
        commonest = np.argsort(-self.shares, kind="stable")[:MAX_MAIN]
        if self.rounded:
            return commonest[self.shares[commonest] > COMMON_AMOUNT]
        # Of two actions, one contrast says all.
        return commonest[1:] if len(commonest) <= 2 else commonest

    def _unit(self, amounts: Floats) -> Floats:
        return (amounts - self.levels.min()) / np.ptp(self.levels)
