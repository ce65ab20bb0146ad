"""The most reward for a cost of at most B (a constrained MDP: Altman, 1999).

For a price λ, let π_λ be the best policy for the reward r − λ·c. Its cost C(λ) falls as λ rises, and at the
price where C crosses B, a mixture of the policies on either side is the best that keeps to B. So prices are
tried until two policies close in on B, and those are mixed. Everything comes from the training episodes.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from surefoot.budget.pricing import Relearning, Repricing
from surefoot.budget.spending import spending_in
from surefoot.core.progress import announce
from surefoot.core.settings import Settings
from surefoot.data.log import Dataset
from surefoot.diagnostics.time_structure import infer_task, infer_time_structure
from surefoot.learners.interface import Learned
from surefoot.learners.registry import FITTED, Recipe
from surefoot.ope.context import costs_as_rewards
from surefoot.policy import PolicyMetadata, PolicyTable
from surefoot.policy.budgeted import blended

LEEWAY, SURE = 0.05, 1.645
"""The aim is lowered until the true cost is within this share over the budget, 19 times in 20."""
CLOSE = 0.01
"""A policy within this share of the budget needs no mixing."""
STRIDE, HIGHEST = 3.0, 1e4
"""Prices first move by that factor. At this many times the first guess, reward only breaks ties."""
SAME_PRICE = 1.0001
MIXING_STEPS = 3
"""Of false position. Cost is linear in the share for one step, and nearly so for several."""


class PricePoint(NamedTuple):
    price: float
    learned: Learned
    table: PolicyTable
    cost: float


class Mixture(NamedTuple):
    dear: PricePoint
    cheap: PricePoint
    share: float
    """Of decisions that follow `dear`."""
    cost: float

    @classmethod
    def pure(cls, point: PricePoint) -> "Mixture":
        return cls(point, point, 0.0, point.cost)

    @property
    def table(self) -> PolicyTable:
        return blended(self.dear.table, self.cheap.table, self.share) if self.share else self.cheap.table

    @property
    def price(self) -> float:
        return self.cheap.price + self.share * (self.dear.price - self.cheap.price)


@dataclass(frozen=True)
class OutOfReach:
    least: float
    """The cost of the cheapest policy that the learner finds support for."""
    surely: bool


class Frontier:
    """The policies that some episodes teach at each price tried so far. They serve any budget."""

    def __init__(self, log: Dataset, recipe: Recipe, settings: Settings, metadata: PolicyMetadata) -> None:
        self.log, self.settings = log, _with_settled_stages(log, settings)
        self.task = infer_task(log, self.settings)
        one_step = self.task.timing.horizon == 1 and log.stats.longest == 1
        kind = Repricing if one_step and recipe.method == "fqi" else Relearning
        self.pricing = kind(log, recipe, self.settings, metadata)
        self.spending = spending_in(log, self.settings, one_step, recipe.method in FITTED)
        self._points: dict[float, PricePoint] = {}
        self._flattery: float | None = None

    def within(self, budget: float, rough: bool = False) -> Mixture:
        """The cheapest policy, if none keeps to it. A `rough` one makes do with fewer prices."""
        found = self._costing(budget, self.pricing.most_prices // (1 + rough))
        if found.price and self._flattery is None:
            self._flattery = self.spending.flattery(lambda half: self._on(half, found.price))
        margin = max(SURE * self.spending.error(found.table) - LEEWAY * abs(budget), 0)
        aim = budget - margin - (self._flattery or 0 if found.price else 0)
        return found if found.cost <= aim else self._costing(aim, self.pricing.most_prices // (2 + 2 * rough))

    def out_of_reach(self, budget: float) -> OutOfReach | None:
        """Of a budget that `within` has been asked for."""
        cheapest = min(self._points.values(), key=lambda point: point.cost)
        # Where the cheapest policy is free, a model of the costs still misses 0 by a little.
        if (excess := cheapest.cost - budget) <= CLOSE * max(abs(budget), self._cost_scale / 5):
            return None
        noise, digits = (
            SURE * self.spending.error(cheapest.table),
            2 - math.floor(math.log10(self._cost_scale)),
        )
        return OutOfReach(
            round(cheapest.cost, digits), excess > noise + CLOSE * self._cost_scale * (noise > 0)
        )

    @property
    def span(self) -> tuple[float, float]:
        """The costs of the cheapest policy and of the one that ignores cost."""
        return self._at(HIGHEST * self._first_price).cost, self._at(0.0).cost

    def _costing(self, aim: float, prices: int) -> Mixture:
        if (free := self._at(0.0)).cost <= aim:
            return Mixture.pure(free)
        size = max(abs(aim), CLOSE * self._cost_scale)
        while True:
            dear, cheap = self._either_side(aim)
            if cheap is None:
                if SAME_PRICE * dear.price >= HIGHEST * self._first_price:
                    return Mixture.pure(min(self._points.values(), key=lambda point: point.cost))
            elif cheap.cost >= aim - CLOSE * size:
                return Mixture.pure(cheap)
            elif (
                prices <= 0
                or dear.cost - cheap.cost <= self.pricing.near * size
                or cheap.price <= SAME_PRICE * dear.price
            ):
                return self._mixed(dear, cheap, aim)
            self._at(self._next_price(dear, cheap, aim))
            prices -= 1

    def _either_side(self, aim: float) -> tuple[PricePoint, PricePoint | None]:
        """The lowest price that keeps to `aim`, and before it the one next below, which does not."""
        points = [self._points[price] for price in sorted(self._points)]
        place = next((place for place, point in enumerate(points) if point.cost <= aim), None)
        return (points[-1], None) if place is None else (points[place - 1], points[place])

    def _next_price(self, dear: PricePoint, cheap: PricePoint | None, aim: float) -> float:
        first = self._first_price
        if cheap is None:  # in ever longer strides
            return min(dear.price * STRIDE * max(dear.price / first, 1), HIGHEST * first) or first
        if not dear.price:
            return min(first, cheap.price * float(np.clip(_part(dear, cheap, aim), STRIDE**-2, 0.7)))
        # False position in log λ, kept from the ends, where a jump in cost would hold it.
        part = float(np.clip(_part(dear, cheap, aim), 0.25, 0.75))
        return float(dear.price * min((cheap.price / dear.price) ** part, STRIDE**2))

    def _mixed(self, dear: PricePoint, cheap: PricePoint, aim: float) -> Mixture:
        low, high = Mixture(dear, cheap, 0.0, cheap.cost), Mixture(dear, cheap, 1.0, dear.cost)
        for _ in range(MIXING_STEPS):
            share = low.share + (high.share - low.share) * (aim - low.cost) / (high.cost - low.cost)
            # Rounded, so that the file does not depend on the order in which partitions were added up.
            found = Mixture(dear, cheap, float(f"{share:.6g}"), math.nan)
            found = found._replace(cost=self.spending.cost(found.table))
            if abs(found.cost - aim) <= CLOSE / 4 * abs(aim):
                break
            low, high = (found, high) if found.cost <= aim else (low, found)
        return found

    def _at(self, price: float) -> PricePoint:
        if (price := float(f"{price:.6g}")) not in self._points:
            announce("Keeping to the budget")
            learned, table = self.pricing.at(price)
            self._points[price] = PricePoint(price, learned, table, self.spending.cost(table))
        return self._points[price]

    def _on(self, half: Dataset, price: float) -> PolicyTable:
        return replace(self.pricing, log=half).at(price)[1]

    @cached_property
    def _cost_scale(self) -> float:
        return float(np.abs(costs_as_rewards(self.log.sample).returns(self.task.gamma)).mean()) or 1.0

    @cached_property
    def _first_price(self) -> float:
        """A power of two near how much actions differ in value, over how much rows differ in cost."""
        log, policy = self.log.sample, self.pricing.free.policy
        rows = slice(None, None, log.rows // 2000 + 1)
        states = log.states.take(log.state[rows]).recode(policy.metadata.columns)
        q = policy.q_values(states, np.minimum(log.step[rows], policy.n_value_stages - 1))
        spread = 0.0 if q is None else float(np.ma.masked_invalid(q).std(axis=1).filled(0).mean())
        ratio = (spread or float(log.reward.std()) or 1.0) / (
            float(costs_as_rewards(log).reward.std()) or 1.0
        )
        return float(f"{2.0 ** round(math.log2(ratio)):.2g}")


def _part(dear: PricePoint, cheap: PricePoint, aim: float) -> float:
    return (dear.cost - aim) / (dear.cost - cheap.cost)


def _with_settled_stages(log: Dataset, settings: Settings) -> Settings:
    """Every price must see the steps alike: apart, if they differ in rewards or in costs."""
    if settings.stages != "auto":
        return settings
    logs = log, log.each(costs_as_rewards)
    apart = any(infer_time_structure(each, settings.gamma, settings.horizon).separate for each in logs)
    return replace(settings, stages="separate" if apart else "shared")
