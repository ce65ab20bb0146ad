"""Power analysis for verdicts that need no replay: `likely`, and `certified` by importance weights.

Only the m episodes of the new round judge, a share u of them under today's practice. The logged value comes
from those and the n before, so from k = n + u·m. The doubly robust estimate of the gain then has the variance

    (S + κ·N) / m  +  Var G / k  −  2·u·(C + p·κ·√(N·N′)) / k,     where κ = 1 / ((1 − u)·q + u·p).

S is the variance of V(s₀) and C its covariance with the logged return G. N and N′ are the rest of a return's
variance, under the policy and under today's practice. An episode of today's practice is worth p of one that
follows the policy, and one of the logging policy is worth q.
"""

import math

import numpy as np

from surefoot.core.arrays import Floats
from surefoot.core.reducers import Sums
from surefoot.data.log import Log
from surefoot.design.sizing import LoggedMargin, PowerAnalysis
from surefoot.ope.assessment import Assessment
from surefoot.ope.bounds.betting import DROPPED_BITS, lower_bound
from surefoot.ope.bounds.certification import LOGGED_SHARE
from surefoot.ope.estimate import Moments, quantile
from surefoot.ope.nuisance.interface import RowValues

FITTING_ROWS = 200
"""A round's models are fitted on its own rows. At this many, their error and the margin for it double the
variance (measured)."""
RETURNS_KEPT = 64
MAX_TILT = 1.0
"""A gain of over about one standard deviation is taken to shift the returns as well."""


class IntervalPower(PowerAnalysis):
    """The logging policy acts at random with the chance `epsilon`. With 0, the round is a trial."""

    usual_shares = PowerAnalysis.usual_shares[:5]
    """At least half follow the policy. With fewer, its value would rest on the model and not on the trial."""

    def __init__(self, assessment: Assessment, epsilon: float) -> None:
        context, estimates = assessment.context, assessment.estimates
        log, nuisances = context.log, estimates.nuisances
        moments = nuisances.score(lambda part, _, values: _spreads(part, values, context.task.gamma))
        (starts, shared), _ = moments.products[:2, :2] / moments.n
        self._starts, self._shared, self._old = starts, shared, log.episodes
        self._usual, self._returns = (
            context.practice.episodes,
            context.logged.variance * context.practice.episodes,
        )
        self._usual_noise = max(self._returns - shared**2 / max(starts, 1e-300), 0)
        self._noise = nuisances.decisions * moments.mean("noise") / max(moments.mean("weight"), 1e-300)
        self._length, self._exploring = log.rows / log.episodes, epsilon > 0
        self._agreeing = 1 - epsilon * (1 - 1 / len(log.actions))
        self._overlap = min(nuisances.weights.effective_rows / log.rows, 1.0)
        self._quantile = quantile(context.settings.delta)

    def margin(self, new: float, usual_share: float) -> float:
        judges, baseline = self._judges(new), self._usual + usual_share * new
        worth = (1 - usual_share) * self._agreeing ** ((1 + self._length) / 2) + usual_share * self._overlap
        policy = (self._starts + self._noise / worth) / judges
        paired = self._shared + self._overlap / worth * math.sqrt(self._noise * self._usual_noise)
        variance = max(policy + (self._returns - 2 * usual_share * paired) / baseline, 0)
        return self._quantile * math.sqrt(variance * (1 + math.sqrt(FITTING_ROWS / (judges * self._length))))

    def _judges(self, new: float) -> float:
        """All of a trial. Of an exploring round, no more than half of all the episodes."""
        return min(new, (self._old + new) / 2) if self._exploring else new


class WeightedPower(IntervalPower):
    """The bound is worked out on the tally that such a round is expected to give."""

    def __init__(self, assessment: Assessment, epsilon: float, gain: float) -> None:
        super().__init__(assessment, epsilon)
        context, floor = assessment.context, assessment.context.task.bounds[0]
        returns = context.practice.sample.first_steps(context.task.timing.horizon).returns(context.task.gamma)
        heights = (np.quantile(returns, (np.arange(RETURNS_KEPT) + 0.5) / RETURNS_KEPT) - floor).clip(0)
        self._heights, self._shares = _raised(heights, max(gain, 0))
        self._logged, self._level = LoggedMargin(context), (1 - LOGGED_SHARE) * context.settings.delta
        self._following = max(assessment.estimates.effective_episodes or 1, 1) / assessment.estimates.episodes
        # The proof assumes the worst after a cut-off, however many episodes there are.
        self._lost = 0.0 if context.complete else max(context.logged.value - floor - float(heights.mean()), 0)

    def margin(self, new: float, usual_share: float) -> float:
        """An episode agrees with the policy with some chance, and is then weighted by its inverse."""
        chances = np.array([[self._agreeing**self._length], [self._following]])
        counts = self._judges(new) * np.array([[1 - usual_share], [usual_share]]) * chances * self._shares
        gains = np.append(self._heights / chances, 0.0)
        times = np.append(counts, max(self._judges(new) - counts.sum(), 0))
        keys = (gains + 0.0).view(np.int64) >> DROPPED_BITS
        mean = (keys << DROPPED_BITS).view(np.float64) @ times / times.sum()
        below = mean - lower_bound(Sums.of(keys, n=times), self._level) + self._lost
        return max(float(below) + self._logged.after(usual_share * new), super().margin(new, usual_share))


def _raised(heights: Floats, gain: float) -> tuple[Floats, Floats]:
    """Returns with a higher mean, and their shares: the better ones become more common, up to a point."""
    from scipy.optimize import brentq
    from scipy.special import softmax

    scores, wanted = (heights - heights.mean()) / (heights.std() or 1), heights.mean() + gain
    tilt = MAX_TILT
    if softmax(tilt * scores) @ heights > wanted:
        tilt = brentq(lambda tilt: softmax(tilt * scores) @ heights - wanted, -1, MAX_TILT)
    shares = softmax(tilt * scores)
    return heights + max(wanted - shares @ heights, 0), shares


def _spreads(log: Log, values: RowValues | None, gamma: float) -> Moments:
    assert values is not None
    weight: Floats = np.abs(values.density_ratio)
    return Moments.of(
        log,
        start=values.start,
        returns=log.returns(gamma),
        noise=log.by_episode(weight * gamma**log.step * values.td_error**2),
        weight=log.by_episode(weight),
    )
