"""From the smallest gain that a round of some size can show, to the size that a gain needs."""

import math
from abc import ABC, abstractmethod

import numpy as np

from surefoot.ope.bounds.certification import LOGGED_SHARE
from surefoot.ope.bounds.guarantee import logged_ceiling
from surefoot.ope.context import EvaluationContext

FEWEST, MOST = 30.0, 1e9


class PowerAnalysis(ABC):
    """For a round in which some episodes follow a new policy, and the rest today's practice."""

    usual_shares = np.arange(1, 9) / 10
    """Some usual episodes are always kept: they are the only fair baseline if the world has changed."""

    @abstractmethod
    def margin(self, new: float, usual_share: float) -> float:
        """The gain that `new` episodes show about half the time."""

    def best_usual_share(self, new: float) -> float:
        return float(min(self.usual_shares, key=lambda share: self.margin(new, share)))

    def episodes(self, gain: float) -> int | None:
        """The fewest that show `gain`, or None if no number will do."""

        def margin(new: float) -> float:
            return min(self.margin(new, share) for share in self.usual_shares)

        few, many = FEWEST, MOST
        if not margin(many) <= gain:
            return None
        while many > 1.05 * few:
            middle = math.sqrt(few * many)
            few, many = (middle, many) if margin(middle) > gain else (few, middle)
        return two_digits(many)


class LoggedMargin:
    """From the logged value up to the ceiling that a proof must clear. It falls as 1/√n."""

    def __init__(self, context: EvaluationContext) -> None:
        level, seed = LOGGED_SHARE * context.settings.delta, context.settings.seed
        ceiling = logged_ceiling(context.practice, context.task, level, seed, context.tabular)
        self._episodes, self._margin = context.practice.episodes, max(ceiling - context.logged.value, 0)

    def after(self, more: float) -> float:
        return self._margin / math.sqrt(1 + more / self._episodes)


def two_digits(count: float) -> int:
    return int(float(f"{count:.2g}"))
