"""The geometry of the report's pictures. Places are percentages, so that one drawing fits every screen."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from surefoot.report.text import number
from surefoot.report.wording import Result

MARGIN = 0.08
MAX_TICKS = 5


@dataclass(frozen=True)
class Axis:
    low: float
    high: float

    @classmethod
    def around(cls, values: Iterable[float]) -> "Axis":
        ordered = sorted(values)
        low, high = ordered[0], ordered[-1]
        size = max(abs(low), abs(high)) or 1.0
        margin = MARGIN * (high - low if high - low > 1e-9 * size else size)
        return cls(low - margin, high + margin)

    @classmethod
    def spanning(cls, intervals: Iterable[Result | None], *marks: float) -> "Axis":
        ends = [value for each in intervals if each for value in each.values() if value is not None]
        return cls.around([*ends, *marks])

    def share(self, value: float) -> float:
        return 100 * (value - self.low) / (self.high - self.low)

    def place(self, value: float) -> str:
        return f"{self.share(value):.2f}%"

    def ticks(self) -> list[tuple[str, str]]:
        """The place and text of each round number, except at the very edges, where text would be cut."""
        span = self.high - self.low
        unit = 10.0 ** math.floor(math.log10(span / MAX_TICKS))
        step = next(unit * times for times in (1, 2, 5, 10) if span / (unit * times) <= MAX_TICKS)
        edge = span * MARGIN * 0.75
        multiples = range(math.ceil((self.low + edge) / step), math.floor((self.high - edge) / step) + 1)
        return [(self.place(n * step), number(n * step, 10 * step)) for n in multiples]


class Stripe(NamedTuple):
    colour: int
    start: float
    width: float


def stacked(shares: Sequence[float]) -> list[Stripe]:
    """The pieces of a bar that these shares fill."""
    starts = accumulate(shares, initial=0.0)
    return [
        Stripe(colour, round(100 * start, 2), round(100 * share, 2))
        for colour, (start, share) in enumerate(zip(starts, shares))
        if share > 0
    ]


@dataclass(frozen=True)
class Curve:
    """Gain against budget, in a box of 100 by 100 whose origin is at the top left."""

    points: list[Result]
    across: Axis
    up: Axis

    @classmethod
    def of(cls, points: list[Result], budget: float | None) -> "Curve":
        points = sorted((point for point in points if point["gain"]), key=lambda point: point["max_cost"])
        budgets = [point["max_cost"] for point in points] + [budget] * (budget is not None)
        return cls(points, Axis.around(budgets), Axis.spanning((point["gain"] for point in points), 0))

    def height(self, gain: float) -> float:
        return round(100 - self.up.share(gain), 2)

    def line(self, part: str, order: int = 1) -> str:
        return " ".join(
            f"{self.across.share(point['max_cost']):.2f},{self.height(point['gain'][part])}"
            for point in self.points[::order]
        )

    def band(self) -> str:
        return f"{self.line('low')} {self.line('high', -1)}"
