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

FEW_EPISODES, MIN_FREEDOM = 30, 8
GROUPS = 8192
"""Ids are pooled at random into this many independent groups, which gives a covariance to about 1%."""


def by_group(log: Log, values: Floats | None) -> Floats:
    """The sum of one value an episode in each group."""
    return group_sum(group_of(log.split_key, GROUPS), values, GROUPS)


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
        values, group = np.array([*figures.values()]), group_of(log.split_key, GROUPS)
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

    def __neg__(self) -> "Interval":
        return Interval(0.0 - self.estimate, 0.0 - self.high, 0.0 - self.low)


@dataclass(frozen=True, eq=False)
class Estimate:
    value: float
    influence: Floats
    """Each group's share of the sampling error, as `by_group` pools the episodes."""
    variance: float
    leverage: Range
    """How far down, and up, one more extreme row would move the value."""
    bias_bound: Range = (0.0, 0.0)
    """How far down, and up, the truth could lie for reasons other than sampling."""
    bias_in_quadrature: bool = False
    """Whether other data spoke for that part, so that its errors may cancel and need not be added in full."""
    unpaired: float = 0.0
    """The part of the variance that is no episode's, and so cancels in no difference."""
    selection_variance: float = 0.0
    """What cross-fitting a policy adds.

    Those errors are skewed upward, so only the lower margin allows for them.
    """

    @classmethod
    def exact(cls, value: float) -> "Estimate":
        return cls(value, np.zeros(GROUPS), 0.0, (0.0, 0.0))

    @classmethod
    def mean(
        cls, moments: Moments, extremes: Span, shift: float = 0.0, typical: float = 1.0, /, **factors: float
    ) -> "Estimate":
        """Of `shift` plus those figures times their factors. `typical` is an episode's usual weight."""
        value, influence, variance = moments.combined(**factors)
        value, share = value + shift, typical / moments.n
        leverage = max(value - extremes.least, 0) * share, max(extremes.most - value, 0) * share
        return cls(value, influence, variance, leverage)

    def widened(self, variance: float) -> "Estimate":
        return replace(self, variance=self.variance + variance, unpaired=self.unpaired + variance)

    def moved_to(self, value: float) -> "Estimate":
        """Another estimator's value, with an interval that holds this one's."""
        gap, (below, above) = value - self.value, self.bias_bound
        return replace(self, value=value, bias_bound=(below + max(gap, 0), above + max(-gap, 0)))

    def covariance(self, other: "Estimate") -> float:
        return float(self.influence @ other.influence)

    @property
    def freedom(self) -> float:
        """Satterthwaite's degrees of freedom: few, where a few episodes make up most of the variance."""
        squares = (self.influence[self.influence != 0] / (np.abs(self.influence).max() or 1)) ** 2
        if len(squares) < 2:
            return math.inf
        found = 2 * squares.sum() ** 2 / max(len(squares) * squares.var(), 1e-9)
        return float(min(max(found, MIN_FREEDOM), len(squares) - 1))

    def margins(self, delta: float) -> Range:
        """Wilson's interval, carried over to weighted means: it allows for extremes too rare to show."""
        from scipy.special import stdtrit

        plain = -float(stdtrit(min(self.freedom, 1e9), delta / 2)) * math.sqrt(self.variance)
        down, up = (quantile(delta) ** 2 / 2 * reach for reach in self.leverage)
        spread = math.hypot(quantile(delta) * math.sqrt(self.variance), down + up)
        join = math.hypot if self.bias_in_quadrature else operator.add
        below, above = (max(spread + skew, plain) for skew in (down - up, up - down))
        selection = quantile(delta) * math.sqrt(self.selection_variance)
        return math.hypot(join(below, self.bias_bound[0]), selection), join(above, self.bias_bound[1])

    def interval(self, delta: float, bounds: Range = (-math.inf, math.inf)) -> Interval:
        below, above = self.margins(delta)
        return Interval(*(_clip(x, bounds) for x in (self.value, self.value - below, self.value + above)))


def paired_difference(first: Estimate, second: Estimate) -> Estimate:
    """Episode by episode, so that the luck which both share cancels."""
    influence, unpaired = first.influence - second.influence, first.unpaired + second.unpaired
    variance = float(influence @ influence) + unpaired
    # An extreme row moves the difference only in so far as the two weigh it differently.
    share = min(math.sqrt(variance / first.variance), 1.0) if first.variance > 0 else 1.0
    down, up = (share * max(own, other) for own, other in zip(first.leverage, reversed(second.leverage)))
    below, above = map(operator.add, first.bias_bound, reversed(second.bias_bound))
    value = first.value - second.value
    return Estimate(
        value, influence, variance, (down, up), (below, above), first.bias_in_quadrature, unpaired
    )


def cluster_robust(estimate: Estimate, log: Dataset) -> Estimate:
    """With the variance of whole groups, as the errors of one group's episodes go together."""
    if not log.shared_ids:
        return estimate
    sizes = log.total(lambda part: by_group(part, None))
    groups = max(int(np.count_nonzero(sizes)), 2)
    influence = estimate.influence * math.sqrt(groups / (groups - 1))
    variance = max(estimate.variance, float(influence @ influence) + estimate.unpaired)
    return replace(estimate, influence=influence, variance=variance)


def extreme_returns(task: Task, moments: Moments, log: Dataset) -> Span:
    """How far an unlogged return could lie: to a declared range, or as far as the logged ones reach."""
    returns = moments.span("returns")
    if task.ranges.returns:
        return Span(*task.bounds)
    if task.ranges.declared:
        (least, most), logged = task.ranges.rewards, log.reward_spans.both
        return Span(returns.least + least - logged.least, returns.most + most - logged.most)
    if log.episodes < FEW_EPISODES:  # a few returns may all be alike by chance
        return returns + Span(0, 0)
    mean, influence, _ = moments.combined(returns=1)
    down, up = reach_of(moments.n * influence)
    return Span(mean - down, mean + up)


def reach_of(deviations: Floats) -> Range:
    """E[x₋³]/E[x²] and E[x₊³]/E[x²]. Of an outcome that is rare, this is its size; of a normal one, 0.8σ."""
    scaled = deviations / (size := float(np.abs(deviations).max(initial=0)) or 1.0)
    down, up = (
        size * float(((sign * scaled).clip(0) ** 3).sum()) / max(float(scaled @ scaled), 1e-300)
        for sign in (-1, 1)
    )
    return down, up


def quantile(delta: float) -> float:
    return -NormalDist().inv_cdf(delta / 2)


def _clip(value: float, bounds: Range) -> float:
    return float(min(max(value, bounds[0]), bounds[1]))
