"""The one flow of off-policy evaluation: nuisances, then scores, then estimates, and which of them leads."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from surefoot.core.arrays import Floats
from surefoot.core.reducers import Span
from surefoot.core.task import Task
from surefoot.data.log import Dataset, Log
from surefoot.ope import scores
from surefoot.ope.estimate import Estimate, Moments, cluster_robust, extreme_returns, paired_difference
from surefoot.ope.nuisance.interface import NuisanceModel, Nuisances, Policies, RowValues

NAMES = {
    "fqe": "model-based (FQE)",
    "is": "importance sampling",
    "pdis": "per-decision importance sampling",
    "snis": "self-normalised importance sampling",
    "dr": "doubly robust",
    "mdr": "marginalised doubly robust",
}
MODELLED = ("fqe", "mdr")
"""The estimators that need a Markov state."""
SHARP = 0.002
"""Two estimators disagree sharply if their intervals at this level do not meet."""
MIN_EFFECTIVE, MIN_EFFECTIVE_SHARE = 100, 0.1
"""Weights are even if they leave this many episodes, or this share.

Otherwise their interval is no witness.
"""
MODEL_HANDICAP = 1.1
"""Logged propensities need no model to be right, so they lead unless their interval is this much wider."""


@dataclass(frozen=True, eq=False)
class Estimates:
    found: dict[str, Estimate]
    headline: str
    nuisances: Nuisances
    episodes: int
    effective_episodes: float | None
    """The effective sample size of the episodes' importance weights."""
    disagreeing: str | None
    """The estimator, if any, that contradicts the model."""

    @property
    def leading(self) -> Estimate:
        return self.found[self.headline]

    @property
    def unseen_share(self) -> float:
        """Of the policy's decisions, those that the log has no row for."""
        unseen = self.nuisances.unseen
        return min(unseen / max(self.nuisances.decisions, unseen, 1e-300), 1.0)


def estimate_policy(
    model: NuisanceModel,
    policies: Policies,
    task: Task,
    logged: Estimate,
    *,
    markov: bool,
    everything: bool = False,
) -> Estimates:
    """`markov` says whether the model may be trusted. Where it may not, weights lead if they can."""
    log, nuisances = model.log, model.fit(policies, with_values=everything or not markov)
    moments = nuisances.score(partial(_scores, task, nuisances.plug_in))
    found = {
        name: cluster_robust(each, log) for name, each in _estimates(moments, nuisances, task, log).items()
    }
    modelled = "fqe" if nuisances.direct else "mdr"
    if log.bare_transitions:
        return Estimates(found, modelled, nuisances, moments.n, None, None)
    complete = log.is_complete(task.timing.horizon)
    effective = moments.n * moments.mean("weight") ** 2 / max(moments.mean_square("weight"), 1e-300)
    even = effective >= min(MIN_EFFECTIVE, MIN_EFFECTIVE_SHARE * moments.n)
    weighted: list[str] = [name for name in ("dr", "snis") if name in found and even and complete]
    # Fitted propensities are too rough, multiplied along an episode, to speak against anything.
    witnesses = weighted if log.has_propensities or nuisances.direct else []
    disagreeing = next((name for name in witnesses if _apart(found[name], found[modelled], task)), None)
    if disagreeing and "dr" not in found:
        again = estimate_policy(model, policies, task, logged, markov=False)
        return replace(again, disagreeing=disagreeing)

    def width(name: str) -> float:
        handicap = MODEL_HANDICAP if name == "mdr" else 1.0
        return handicap * sum(paired_difference(found[name], logged).margins(0.05))

    if markov and not disagreeing:
        candidates = [modelled, *(weighted if log.has_propensities else [])]
    else:
        robust: list[str] = [name for name in ("dr", "snis") if name in found and complete]
        candidates = (robust if log.has_propensities and even else robust[:1]) or [modelled]
    return Estimates(found, min(candidates, key=width), nuisances, moments.n, effective, disagreeing)


def _scores(task: Task, centre: float, log: Log, ratio: Floats, values: RowValues | None) -> Moments:
    """Returns are measured from `centre`, any guess at the value, so that rounding does not swamp them."""
    figures, offsets = {}, log.offsets
    if values:
        figures["mdr"] = scores.marginalised_doubly_robust(
            offsets, values.start, values.density_ratio, values.residual
        )
    if log.bare_transitions:
        return Moments.of(log, returns=log.reward, **figures)
    steps = np.arange(log.lengths.max(initial=0))
    counted = steps < (task.timing.horizon or math.inf)
    discount = (task.gamma**steps * counted)[log.step]
    weight = scores.cumulative_weights(
        offsets, ratio if counted.all() else np.where(discount > 0, ratio, 1.0)
    )
    final = weight[offsets[1:] - 1]
    figures |= {
        "weight": final,
        "returns": log.by_episode(discount * log.reward),
        "is": scores.importance_sampling(offsets, weight, discount, log.reward) - centre * final,
        "pdis": scores.per_decision_importance_sampling(offsets, weight, discount, log.reward),
    }
    if values:
        figures["dr"] = scores.doubly_robust(offsets, values.start, weight, discount, values.td_error)
    return Moments.of(log, **figures)


def _estimates(moments: Moments, nuisances: Nuisances, task: Task, log: Dataset) -> dict[str, Estimate]:
    found, centre = {}, nuisances.plug_in
    if "mdr" in moments.names:
        found["mdr"] = mdr = nuisances.with_margins(Estimate.mean(moments, Span(0, 0), mdr=1))
        found["fqe"] = mdr.moved_to(centre)
    if nuisances.direct:
        found["fqe"] = nuisances.direct
    if log.bare_transitions:
        return found
    extremes, complete = extreme_returns(task, moments, log), log.is_complete(task.timing.horizon)
    if "dr" in moments.names:
        found["dr"] = _weighted(moments, extremes, dr=1)
        if not complete:  # no weight corrects what the model adds past a cut-off
            found["dr"] = found["mdr"].moved_to(found["dr"].value)
    if complete:
        found["is"] = _weighted(moments, extremes, **{"is": 1, "weight": centre})
        found["pdis"] = _weighted(moments, extremes, pdis=1)
        if (weight := moments.mean("weight")) > 0:
            excess = scores.self_normalised_importance_sampling(moments.mean("is"), weight)
            factors = {"is": 1 / weight, "weight": -excess / weight}
            found["snis"] = _weighted(moments, extremes, centre + excess, **factors)
    return found


def _weighted(moments: Moments, extremes: Span, shift: float = 0.0, /, **factors: float) -> Estimate:
    """Weights average 1 in truth. What they lack beyond chance belongs to episodes too rare to be logged."""
    weight, _, variance = moments.combined(weight=1)
    typical = max(moments.mean_square("weight") / weight, 1.0) if weight > 0 else 1.0
    estimate = Estimate.mean(moments, extremes, shift, typical, **factors)
    lacking, span = max(1 - weight - 2 * math.sqrt(variance), 0), extremes + moments.span("returns")
    below, above = (
        max(estimate.value - span.least, -span.least, 0),
        max(span.most - estimate.value, span.most, 0),
    )
    return replace(estimate, bias_bound=(lacking * below, lacking * above))


def _apart(one: Estimate, other: Estimate, task: Task) -> bool:
    first, second = one.interval(SHARP, task.bounds), other.interval(SHARP, task.bounds)
    gap = max(first.low - second.high, second.low - first.high)
    return bool(gap > 1e-6 * (task.ranges.ceiling - task.ranges.floor))
