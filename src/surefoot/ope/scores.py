"""The estimators that reweight whole episodes, and so need no Markov state."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from surefoot.core.arrays import Floats
from surefoot.core.reducers import Span
from surefoot.core.task import Task
from surefoot.data.kernels import running_products
from surefoot.data.log import Log
from surefoot.ope.estimate import Estimate, Moments
from surefoot.ope.nuisance.tabular import RowValues
from surefoot.policy import PolicyTable

MAX_WEIGHT = 1e40


def running_weights(log: Log, policy_table: PolicyTable) -> Floats:
    """ρ₀…ρ_t of each row, where ρ = π(a|s) / propensity. Capping only lowers a weight."""
    probability = policy_table.probability(
        log.step if policy_table.n_stages > 1 else 0, log.state, log.action
    )
    weights = probability / np.maximum(log.probabilities, 1 / MAX_WEIGHT)
    running_products(log.offsets, weights, MAX_WEIGHT)
    return weights


@dataclass(frozen=True, eq=False)
class ImportanceSampling:
    """`figures` is for each part of a log. The other methods take the sum of those."""

    policy_table: PolicyTable
    task: Task
    centre: float
    """Any guess at the value. Returns are measured from it, so that rounding does not swamp their spread."""

    def figures(self, log: Log, along: Callable[[Log], RowValues] | None = None) -> Moments:
        """`log` has propensities. The doubly robust figure needs a critic's values `along` it."""
        gamma, ranges = self.task.gamma, self.task.ranges
        log = log.first_steps(self.task.timing.horizon)
        weights = running_weights(log, self.policy_table)
        final, returns = weights[log.offsets[1:] - 1], log.returns(gamma)
        figures = {
            "weight": final,
            "returns": returns,
            "weighted": final * (returns - self.centre),
            "per_decision": log.by_episode(weights * log.discounted(gamma)),
        }
        if along:
            # V(s₀) + Σ γᵗ·ρ₀…ρ_t·(r + γV(s′) − Q(s, a)) (Jiang and Li 2016)
            here, taken, future = along(log)
            correction = log.by_episode(weights * gamma**log.step * (log.reward + future - taken))
            steps = log.lengths
            doubt = (-ranges.mirrored().lowest(-returns, steps) - ranges.lowest(returns, steps)) * ~log.ended
            figures |= {"robust": here[log.offsets[:-1]] + correction, "doubt": doubt, "stake": doubt * final}
        return Moments.of(log, **figures)

    def importance_sampling(self, moments: Moments, extremes: Span) -> dict[str, Estimate]:
        """Ordinary, per-decision and self-normalised, for complete episodes."""
        found = {
            "is": _weighted(moments, extremes, weighted=1, weight=self.centre),
            "pdis": _weighted(moments, extremes, per_decision=1),
        }
        if (weight := moments.mean("weight")) > 0:
            excess = moments.mean("weighted") / weight
            factors = {"weighted": 1 / weight, "weight": -excess / weight}
            found["snis"] = _weighted(moments, extremes, self.centre + excess, **factors)
        return found

    def doubly_robust(self, moments: Moments, extremes: Span, complete: bool) -> Estimate:
        """No weight corrects what a model adds past a cut-off, so that part is left wholly in doubt."""
        estimate = _weighted(moments, extremes, robust=1)
        if complete:
            return estimate
        tail = max(moments.mean("doubt"), moments.mean("stake") / max(moments.mean("weight"), 1e-300))
        return replace(
            estimate,
            bias_bound=(estimate.bias_bound[0] + tail, estimate.bias_bound[1] + tail),
            bias_in_quadrature=False,
        )


def effective_episodes(moments: Moments) -> float:
    square = moments.mean_square("weight")
    return moments.n * moments.mean("weight") ** 2 / square if square > 0 else 0.0


def _weighted(moments: Moments, extremes: Span, shift: float = 0.0, **factors: float) -> Estimate:
    """Weights average 1 in truth. What they lack belongs to episodes too rare to have been logged."""
    weight, low, high = moments.mean("weight"), extremes.least, extremes.most
    typical = max(moments.mean_square("weight") / weight, 1.0) if weight > 0 else 1.0
    estimate = Estimate.mean(moments, extremes, shift, typical, **factors)
    lacking = max(1 - weight, 0)
    bias_bound = lacking * max(estimate.value - low, -low, 0), lacking * max(high - estimate.value, high, 0)
    return replace(estimate, bias_bound=bias_bound)
