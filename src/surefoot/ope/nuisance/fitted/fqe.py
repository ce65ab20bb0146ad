"""Fitted Q-evaluation with ridge regression, and the density ratios that are its transpose.

Q_t is the ridge fit of r + γV_{t+1}(s′) on the folds that are not being scored. The weights w_t make the
rows stand for the policy's own decisions at step t. They start from ρ·g(s), where g is a Riesz regression on
a few features (Chernozhukov, Newey, Singh and Syrgkanis 2022), and a second regression then balances every
feature of Q. With no horizon, both are the fixed points of those steps, found by one linear solve.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from surefoot.core.arrays import Bools, Floats, Ints
from surefoot.ope.nuisance.fitted.features import Features
from surefoot.ope.nuisance.fitted.ridge import prior_variances, ridge_inverse, sums_by_fold
from surefoot.ope.nuisance.fitted.target import Target

UNDERSMOOTHING = 4.0
"""The state's features are balanced as if their prior variance were this much larger, to undo confounding."""
MODEL_EPISODES = 1500
"""ρ·g enters with the weight n/(n + this). It guards against effects that Q's features miss, but is noisy,
and in a small log its noise is the larger error. Balancing makes up the rest of the weight."""
RATIO_FEATURES, RATIO_PRIOR_ROWS = 12, 20.0
NEGLIGIBLE = 1e-5


class PhaseFit:
    """What the steps of one phase share, whatever the policy."""

    def __init__(self, features: Features, rows: slice, fold: Ints, folds: int, teaches: Bools) -> None:
        self.rows, self.design, self.folds = rows, features.of_rows[rows], folds
        self._reliance = (episodes := features.cases.log.episodes) / (episodes + MODEL_EPISODES)
        self.weight, self.fold, self.teaches = (
            features.cases.censoring_weight[rows],
            fold[rows],
            teaches[rows],
        )
        taught, target = self.weight * self.teaches, features.target[rows]
        grams = sums_by_fold(self.design, taught, self.fold, folds)
        gram = grams.sum(axis=0)
        centred = target - taught @ target / max(taught.sum(), 1e-9)
        moments = ((taught * centred).astype(self.design.dtype) @ self.design)[:, None]
        squares = np.array([taught @ centred**2])
        self.variances = prior_variances(gram, moments, squares, features.group, features.family)
        self.inverses = [ridge_inverse(gram - own, self.variances) for own in grams]
        width, balanced = features.state.shape[1], self.variances.copy()
        balanced[:width] = UNDERSMOOTHING * (balanced[:width] + features.action_variances)
        # Each action's own effect is what is being measured, so it is never assumed to be small.
        alone = slice(width, width + features.codes.of_rows.shape[1])
        balanced[alone] = np.maximum(UNDERSMOOTHING * balanced[alone], 1.0)
        balanced[alone.stop :] *= UNDERSMOOTHING / 2
        everything = gram + sums_by_fold(self.design, self.weight - taught, 0 * self.fold, 1)[0]
        self.balance = ridge_inverse(everything, balanced)
        spread = np.diag(everything) - everything[0] ** 2 / max(everything[0, 0], 1e-9)
        importance = (balanced * spread)[1:width]
        most = int(np.clip(self.weight.sum() ** 0.5 / 6, 1, RATIO_FEATURES))
        self.leading = np.append(0, 1 + np.argsort(-importance)[:most])
        """The features that g is linear in."""

    def taught(self, fold: int) -> Floats:
        return self.weight * (self.teaches & (self.fold != fold))

    def moments(self, values: Floats) -> Floats:
        return (values.astype(self.design.dtype) @ self.design).astype(np.float64)

    def predict(self, weights: Floats) -> Floats:
        return (self.design @ weights.astype(self.design.dtype)).astype(np.float64)

    def fit(self, fold: int, target: Floats) -> Floats:
        """argmin over θ of Σ (Φθ − target)² + Σ θ²/τ, without that fold."""
        taught = self.taught(fold)
        mean = taught @ target / max(taught.sum(), 1e-9)
        weights = self.inverses[fold] @ self.moments(taught * (target - mean))
        weights[0] += mean
        return weights

    def base_weights(self, ratio: Floats) -> Floats:
        """(rows, leading features): the map from the policy's moments of those features to ρ·g."""
        leading, ratio = self._leading_values, ratio * self.weight
        if (total := ratio.sum()) <= 0:
            return 0 * leading
        mean = ratio @ leading / total
        centred = leading[:, 1:] - mean[1:]
        shrinkage = RATIO_PRIOR_ROWS * (ratio @ ratio) / total * self._leading_spread
        inverse = np.linalg.inv((centred.T * ratio) @ centred + np.diag(shrinkage + 1e-9))
        slopes = centred @ inverse
        ratio = ratio * self._reliance
        return ratio[:, None] * np.column_stack([1 / total - slopes @ mean[1:], slopes])

    def luck(self, own: Floats) -> Floats:
        """The weights `own` that rows have in their episodes' returns, less the part that the state predicts.

        Adding this changes no mean. It gives the policy's score the luck of each episode's own return,
        which then cancels in the gain.
        """
        own = own * self.weight
        return own - self._as_logged @ (own @ self._leading_values)

    def balanced(self, weights: Floats, moments: Floats) -> Floats:
        """The nearest weights under which the features have about those moments."""
        return weights + self.weight * self.predict(self.balance @ (moments - self.moments(weights)))

    @cached_property
    def _leading_values(self) -> Floats:
        return self.design[:, self.leading].astype(np.float64)

    @cached_property
    def _leading_spread(self) -> Floats:
        return self._leading_values[:, 1:].var(axis=0)

    @cached_property
    def _as_logged(self) -> Floats:
        return self.base_weights(np.ones(len(self.weight)))


class StationarySystem(NamedTuple):
    """One step of a policy that no longer changes, as linear maps of the features' moments."""

    transitions: Floats
    """Σ Φ(s, a)·Φ(s′, π)ᵀ over the rows that teach each fold's model, and last over all rows."""
    base: Floats
    """`PhaseFit.base_weights`."""
    carried: Floats
    """Σ Φ(s′, π) under each column of those weights."""

    @classmethod
    def of(cls, phase: PhaseFit, target: Target) -> "StationarySystem":
        cases, last = target.cases, target.at(target.policy.n_stages - 1)
        following, base = cases.following.clip(0), phase.base_weights(last.ratio)
        onward = target.features.at(last.codes[following], following)
        onward[cases.following < 0] = 0
        # The last bin holds the rows that teach no fold.
        bins = np.where(phase.teaches, phase.fold, phase.folds)
        sums = sums_by_fold(phase.design, phase.weight, bins, phase.folds + 1, onward)
        transitions = np.concatenate([sums[:-1].sum(axis=0) - sums[:-1], sums.sum(axis=0, keepdims=True)])
        return cls(transitions, base, (onward.T @ base.astype(onward.dtype)).astype(np.float64))


class Visits(NamedTuple):
    """Where a policy goes. It needs no rewards, and so is the same for every fold's Q."""

    weights: list[Floats]
    """w_t for each step, on the rows of its phase."""
    unsupported: list[float]
    """The decisions of each step that the behaviour policy hardly ever takes."""
    density_ratio: Floats
    """Σ_t w_t of each row."""
    mass: Floats
    """The visits to each case."""
    imbalance: list[Floats]
    """For each phase, the policy's moments of the features less the weighted rows'."""


class Residuals(NamedTuple):
    ratio: Floats
    td_error: Floats
    """ρ, and r + γV(s′) − Q(s, a), of each row at its own step."""
    correction: Floats
    """Σ_t w_t·(r + γV_{t+1}(s′) − Q_t(s, a)) of each row."""
    unsupported_reach: float
    """The unsupported decisions, each times the spread of the outcome."""


@dataclass(frozen=True, eq=False)
class LinearFQE:
    """Of one policy, with Q fitted without one fold."""

    phases: list[PhaseFit]
    target: Target
    fold: int
    gamma: float
    horizon: int | None
    system: StationarySystem | None = None
    """With no horizon."""

    @cached_property
    def steps(self) -> int:
        if self.horizon is None:
            return self.target.policy.n_stages
        return (
            self.horizon
            if self.gamma == 1
            else min(self.horizon, 1 + int(np.log(NEGLIGIBLE) / np.log(self.gamma)))
        )

    @cached_property
    def _backward(self) -> list[tuple[Floats, Floats]]:
        """For each step: θ, and the targets r + γV(s′) of its phase's rows."""
        found: list[tuple[Floats, Floats]] = []
        reward = self.target.cases.reward
        if self.horizon is None:
            found = [(weights := self._fixed_point(), reward + self._future(self.steps, weights))]
        for step in reversed(range(self.steps - len(found))):
            phase = self._phase(step)
            target = reward[phase.rows] + self._future(step, found[-1][0] if found else None)
            found.append((phase.fit(self.fold, target), target.astype(phase.design.dtype)))
        return found[::-1]

    def values(self, step: int, cases: slice = slice(None)) -> Floats:
        """V of those cases, were they met at `step`."""
        step = min(step, self.steps - 1)
        return self.target.features.values(self._backward[step][0], self.target.at(step).codes[cases], cases)

    def own_values(self) -> Floats:
        """V of each case at its own step."""
        step, values = np.minimum(self.target.cases.step, self.steps - 1), np.zeros(len(self.target.cases))
        for now in np.unique(step).tolist():
            values[step == now] = self.values(now)[step == now]
        return values

    def visits(self, entering: Floats) -> Visits:
        """Of the policy, when that mass enters at each case, at the case's own step."""
        cases, features = self.target.cases, self.target.features
        found = Visits(
            [], [], np.zeros(cases.rows), np.zeros(len(cases)), [0 * p.variances for p in self.phases]
        )
        mass, enters = np.zeros_like(entering), np.minimum(cases.step, self.steps - 1)
        paired = not cases.log.bare_transitions and bool(entering[cases.starts].any())
        own = paired * self.gamma ** cases.step[: cases.rows] / cases.log.episodes
        base_weights = lru_cache(1)(
            lambda phase, stage: phase.base_weights(self.target.at(stage).ratio[phase.rows])
        )
        for step in range(self.steps):
            phase, decisions = self._phase(step), self.target.at(step)
            mass = mass + entering * (enters == step)
            moments, for_ever = features.moments(mass, decisions.codes), self._is_last(step)
            now = cases.step[phase.rows] >= step if for_ever else cases.step[phase.rows] == step
            luck = phase.luck(own[phase.rows] * now)
            if for_ever:
                weights, moments = self._stationary_weights(moments, luck)
                mass = mass + self.gamma * cases.arrivals(weights, phase.rows)
            else:
                base = base_weights(phase, self.target.stage_of(step)) @ moments[phase.leading]
                weights = phase.balanced(luck + base, moments)
            found.weights.append(weights.astype(phase.design.dtype))
            found.unsupported.append(max(float(mass @ decisions.unsupported), 0.0))
            found.density_ratio[phase.rows] += weights
            found.mass[:] += mass
            found.imbalance[cases.phase_at(step)] += moments
            mass = self.gamma * cases.arrivals(weights, phase.rows)
        for phase, imbalance in zip(self.phases, found.imbalance):
            imbalance -= phase.moments(found.density_ratio[phase.rows])
        return found

    def residuals(self, visits: Visits) -> Residuals:
        cases, reach = self.target.cases, 0.0
        ratio, td_error, correction = np.zeros((3, cases.rows))
        for step, (weights, unsupported) in enumerate(zip(visits.weights, visits.unsupported)):
            phase, for_ever = self._phase(step), self._is_last(step)
            theta, outcome = self._backward[step]
            error = (outcome - phase.predict(theta)) * (phase.weight > 0)
            correction[phase.rows] += weights * error
            own = slice(cases.rows_at(step).start, cases.rows if for_ever else cases.rows_at(step).stop)
            td_error[own] = error[own.start - phase.rows.start : own.stop - phase.rows.start]
            ratio[own] = self.target.at(step).ratio[own]
            if unsupported and phase.weight.any():
                reach += unsupported * float(outcome[phase.weight > 0].std())
        return Residuals(ratio, td_error, correction, reach)

    def _is_last(self, step: int) -> bool:
        """Whether it stands for all the steps from there on."""
        return self.horizon is None and step == self.steps - 1

    def _phase(self, step: int) -> PhaseFit:
        return self.phases[self.target.cases.phase_at(step)]

    def _future(self, step: int, weights: Floats | None) -> Floats:
        cases, rows = self.target.cases, self._phase(step).rows
        if weights is None or not len(following := cases.following[rows][cases.following[rows] >= 0]):
            return np.zeros(rows.stop - rows.start)
        values, span = np.zeros(len(cases)), slice(following.min(), following.max() + 1)
        values[span] = self.target.features.values(weights, self.target.at(step + 1).codes[span], span)
        return self.gamma * cases.next_values(values, rows)

    def _fixed_point(self) -> Floats:
        assert self.system is not None
        [phase], inverse = self.phases, self.phases[0].inverses[self.fold]
        reward = inverse @ phase.moments(phase.taught(self.fold) * self.target.cases.reward)
        return np.linalg.solve(
            np.eye(len(inverse)) - self.gamma * inverse @ self.system.transitions[self.fold], reward
        )

    def _stationary_weights(self, start: Floats, luck: Floats) -> tuple[Floats, Floats]:
        """The weights, and the moments u that they balance: u = start + γ·Σ w·Φ(s′, π)."""
        assert self.system is not None
        [phase], cases, features = self.phases, self.target.cases, self.target.features
        base, codes = self.system.base, self.target.at(self.steps - 1).codes

        def onward(weights: Floats) -> Floats:
            return features.moments(cases.arrivals(weights, phase.rows), codes)

        spreading = self.system.transitions[-1].T @ phase.balance
        step = spreading.copy()
        step[:, phase.leading] += self.system.carried - spreading @ phase.moments(base.T).T
        start = start + self.gamma * (onward(luck) - spreading @ phase.moments(luck))
        moments = np.linalg.solve(np.eye(len(step)) - self.gamma * step, start)
        return phase.balanced(luck + base @ moments[phase.leading], moments), moments
