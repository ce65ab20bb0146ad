"""Estimates with their influence values, intervals and cluster-robust variance."""

import math
import operator
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from surefoot.core.arrays import Floats, group_sum
from surefoot.core.reducers import Span
from surefoot.core.task import Range, Task
from surefoot.data.hashing import group_of
from surefoot.data.log import Dataset, Log

FEW_EPISODES = 30
GROUPS = 8192
"""Ids are pooled at random into this many independent groups, which gives a covariance to about 1%."""


def by_group(log: Log, values: Floats | None) -> Floats:
    """The sum of one value an episode in each group."""
    return group_sum(group_of(log.episode_key, GROUPS), values, GROUPS)


@dataclass(frozen=True, eq=False)
class Moments:
    names: tuple[str, ...]
    n: int
    means: Floats
    products: Floats
    """(figures, figures): the sums of products of deviations from the means."""
    groups: Floats
    """(figures, groups): the sums."""
    sizes: Floats
    spans: tuple[Span, ...]

    @classmethod
    def of(cls, log: Log, **figures: Floats) -> "Moments":
        values, group = np.array([*figures.values()]), group_of(log.episode_key, GROUPS)
        means = values.sum(axis=1) / max(log.episodes, 1)
        centred = values - means[:, None]
        groups = np.array([group_sum(group, figure, GROUPS) for figure in values])
        sizes, spans = group_sum(group, None, GROUPS), tuple(map(Span.of, values))
        return cls(tuple(figures), log.episodes, means, centred @ centred.T, groups, sizes, spans)

    def __add__(self, other: "Moments") -> "Moments":
        """By Chan's update, which a large mean does not spoil."""
        n, gap = self.n + other.n, other.means - self.means
        share = other.n / max(n, 1)
        return Moments(
            self.names,
            n,
            self.means + share * gap,
            self.products + other.products + self.n * share * np.outer(gap, gap),
            self.groups + other.groups,
            self.sizes + other.sizes,
            tuple(one + another for one, another in zip(self.spans, other.spans)),
        )

    def mean(self, name: str) -> float:
        return float(self.means[self.names.index(name)])

    def mean_square(self, name: str) -> float:
        place = self.names.index(name)
        return float(self.means[place] ** 2 + self.products[place, place] / self.n)

    def span(self, name: str) -> Span:
        return self.spans[self.names.index(name)]

    def combined(self, **factors: float) -> tuple[float, Floats, float]:
        """Of the figures times their factors: the mean, each group's share of its error, its variance."""
        mix = np.array([factors.get(name, 0.0) for name in self.names])
        mean = float(mix @ self.means)
        variance = max(float(mix @ self.products @ mix), 0.0) / self.n / max(self.n - 1, 1)
        return mean, (mix @ self.groups - mean * self.sizes) / self.n, variance


@dataclass(frozen=True)
class Interval:
    estimate: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Estimate:
    value: float
    influence: Floats
    """Each group's share of the sampling error, as `by_group` pools the episodes."""
    variance: float
    leverage: Range
    """How far down, and up, one more extreme row would move the value."""
    bias_bound: Range = (0.0, 0.0)
    """How far down, and up, the part that the log never shows could move it."""
    bias_in_quadrature: bool = True
    """Whether other data spoke for that part, so that its errors may cancel and need not be added in full."""

    @classmethod
    def mean(
        cls, moments: Moments, extremes: Span, shift: float = 0.0, typical: float = 1.0, /, **factors: float
    ) -> "Estimate":
        """Of `shift` plus those figures times their factors. `typical` is an episode's usual weight."""
        value, influence, variance = moments.combined(**factors)
        value, share = value + shift, typical / moments.n
        leverage = max(value - extremes.least, 0) * share, max(extremes.most - value, 0) * share
        return cls(value, influence, variance, leverage)

    def covariance(self, other: "Estimate") -> float:
        return float(self.influence @ other.influence)

    def margins(self, delta: float) -> Range:
        """Wilson's interval, carried over to weighted means: it allows for extremes too rare to show."""
        z = quantile(delta)
        down, up = (z**2 / 2 * reach for reach in self.leverage)
        spread = math.sqrt(z**2 * self.variance + (down + up) ** 2)
        join = math.hypot if self.bias_in_quadrature else operator.add
        below, above = (max(spread + skew, z * math.sqrt(self.variance)) for skew in (down - up, up - down))
        return join(below, self.bias_bound[0]), join(above, self.bias_bound[1])

    def interval(self, delta: float, bounds: Range) -> Interval:
        below, above = self.margins(delta)
        return Interval(*(_clip(x, bounds) for x in (self.value, self.value - below, self.value + above)))


def difference(first: Interval, second: Interval, covariance: float, delta: float) -> Interval:
    """Of two correlated estimates, from their own margins (Zou and Donner's method)."""
    gain, shared = first.estimate - second.estimate, quantile(delta) ** 2 * covariance

    def margin(one: float, other: float) -> float:
        # The correlation is itself estimated, so it is never taken to cancel the errors fully.
        return math.sqrt(one**2 + other**2 - 2 * min(shared, 0.9 * one * other))

    below = margin(first.estimate - first.low, second.high - second.estimate)
    above = margin(first.high - first.estimate, second.estimate - second.low)
    return Interval(gain, gain - below, gain + above)


def quantile(delta: float) -> float:
    return -NormalDist().inv_cdf(delta / 2)


def effective_size(weights: Floats) -> float:
    """How many equal weights would be as precise as these."""
    largest = weights.max(initial=0)
    return float((weights / largest).sum() ** 2 / ((weights / largest) ** 2).sum()) if largest > 0 else 0.0


def _clip(value: float, bounds: Range) -> float:
    return float(min(max(value, bounds[0]), bounds[1]))


def cluster_robust(estimate: Estimate, log: Dataset) -> Estimate:
    """With the variance of whole ids, as one person's errors go together."""
    if not log.shared_ids:
        return estimate
    sizes, n = log.total(lambda part: by_group(part, None)), log.episodes
    # With few people that variance is itself in doubt, so each one's weight counts as leverage.
    decisions_each = max(float(sizes @ sizes) / n - n / GROUPS, 1.0)  # less those that only share a group
    down, up = (float(reach * decisions_each) for reach in estimate.leverage)
    variance = max(estimate.variance, float(estimate.influence @ estimate.influence))
    return replace(estimate, variance=variance, leverage=(down, up))


def extreme_returns(task: Task, returns: Span, log: Dataset) -> Span:
    """The span of the log's `returns`, widened by as much as a declared range exceeds the logged one."""
    if task.ranges.returns:
        return Span(*task.bounds)
    if not task.ranges.declared:  # a few returns may all be alike by chance
        return returns + Span(0, 0) if log.episodes < FEW_EPISODES else returns
    (least, most), logged = task.ranges.rewards, log.reward_spans.both
    return Span(returns.least + least - logged.least, returns.most + most - logged.most)
