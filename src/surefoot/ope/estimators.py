"""All the estimates of one policy's value, and which of them leads."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from surefoot.core.reducers import add_up
from surefoot.core.task import Task
from surefoot.data.log import Dataset, Log
from surefoot.ope.estimate import Estimate, Moments, extreme_returns
from surefoot.ope.model_based import Modelled, marginalised_doubly_robust, model_based, two_folds
from surefoot.ope.nuisance.propensity import PropensityModel
from surefoot.ope.nuisance.tabular import TabularFQE
from surefoot.ope.scores import ImportanceSampling, effective_episodes
from surefoot.policy import PolicyTable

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
MIN_TO_DISAGREE = 100
"""In effective episodes. Where a few huge weights make up the estimate, its interval is no witness."""


@dataclass(frozen=True, eq=False)
class Estimates:
    found: dict[str, Estimate]
    headline: str
    modelled: Modelled
    effective_episodes: float | None = None
    """The effective sample size of the episodes' importance weights."""
    disagreeing: str | None = None
    """The estimator, if any, that contradicts the model."""

    def reweighed(self, log: Dataset, importance: ImportanceSampling, moments: Moments) -> "Estimates":
        """With what `moments` can estimate, and whether importance sampling contradicts the headline."""
        task, model = importance.task, self.found[self.headline]
        extremes, complete = (
            extreme_returns(task, moments.span("returns"), log),
            log.is_complete(task.timing.horizon),
        )
        found = importance.importance_sampling(moments, extremes) if complete else {}
        effective = effective_episodes(moments)
        credible = effective >= min(MIN_TO_DISAGREE, moments.n / 10)
        disagreeing = next((name for name in found if credible and _apart(found[name], model, task)), None)
        if "robust" in moments.names:
            found["dr"] = importance.doubly_robust(moments, extremes, complete)
        return Estimates(self.found | found, self.headline, self.modelled, effective, disagreeing)


def estimate_policy(
    log: Dataset,
    policy_table: PolicyTable,
    task: Task,
    *,
    trust_model: bool,
    bias_in_quadrature: bool,
    everything: bool,
) -> Estimates:
    """The model leads while it can be trusted, and otherwise the doubly robust estimate does."""
    modelled = model_based(log, policy_table, task)
    estimates = Estimates(
        {"fqe": replace(modelled.estimate, bias_in_quadrature=bias_in_quadrature)}, "fqe", modelled
    )
    importance = ImportanceSampling(policy_table, task, modelled.estimate.value)
    figures = partial(
        _figures, importance, None if log.has_propensities else PropensityModel.of(log, policy_table.n_stages)
    )
    if not log.bare_transitions:
        estimates = estimates.reweighed(log, importance, log.total(partial(figures, None)))
    trust_model = trust_model and not estimates.disagreeing
    if (everything or not trust_model) and (folds := two_folds(log, policy_table, task)):
        estimates.found["mdr"] = marginalised_doubly_robust(folds, estimates.found["fqe"])
        if not log.bare_transitions:
            moments = add_up(fold.total(partial(figures, fqe)) for fqe, fold in folds)
            estimates.found["dr"] = estimates.reweighed(log, importance, moments).found["dr"]
    return estimates if trust_model or "dr" not in estimates.found else replace(estimates, headline="dr")


def _figures(
    importance: ImportanceSampling, habits: PropensityModel | None, fqe: TabularFQE | None, log: Log
) -> Moments:
    return importance.figures(habits.fill_in(log) if habits else log, fqe.along if fqe else None)


def _apart(one: Estimate, other: Estimate, task: Task) -> bool:
    first, second = one.interval(SHARP, task.bounds), other.interval(SHARP, task.bounds)
    gap = max(first.low - second.high, second.low - first.high)
    return bool(gap > 1e-6 * np.ptp(task.bounds))
