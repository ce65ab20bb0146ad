"""The judge's tools for real-valued states. None of them bins a state and then calls it Markov."""

from dataclasses import dataclass, replace

from surefoot.core.task import Task
from surefoot.data.log import Dataset
from surefoot.ope.estimate import Estimate
from surefoot.ope.estimators import Estimates
from surefoot.ope.model_based import as_one_action
from surefoot.ope.nuisance.fqe import FittedModel
from surefoot.ope.scores import ImportanceSampling, effective_episodes
from surefoot.policy import PolicyTable

POLICY_ROWS, LOGGER_ROWS = 150_000, 6_000
"""Rows that fit each critic. All rows correct it, which for the logger's own value is easy."""
WANTED_FOR = "judging on real-valued states"
EVEN_WEIGHTS = 0.1


@dataclass(frozen=True)
class FittedTools:
    seed: int
    why_no_replay: str | None = (
        "real-valued states never recur, so it needs logged propensities (--propensity)"
    )

    def estimate_policy(
        self,
        log: Dataset,
        policy_table: PolicyTable,
        task: Task,
        *,
        trust_model: bool,
        bias_in_quadrature: bool,
        everything: bool,
    ) -> Estimates:
        """Logged propensities lead while their weights are even, as they need no model to be right."""
        model = FittedModel(log.whole(WANTED_FOR), policy_table, task, self.seed, POLICY_ROWS)
        found = {"fqe": model.uncorrected, "mdr": model.corrected.estimate}
        estimates, importance = (
            Estimates(found, "mdr", model.corrected),
            ImportanceSampling(policy_table, task, model.plain),
        )
        if log.bare_transitions:
            return estimates
        moments = importance.figures(
            replace(model.log, propensity=model.propensity), lambda _: model.fqe.along()
        )
        estimates = estimates.reweighed(log, importance, moments)
        exact = log.has_propensities and log.is_complete(task.timing.horizon)
        even = task.timing.horizon == 1 or effective_episodes(moments) >= EVEN_WEIGHTS * log.episodes
        robust = (exact and even) or estimates.disagreeing or not trust_model
        return replace(estimates, headline="dr") if robust else estimates

    def estimate_logger(self, log: Dataset, task: Task) -> Estimate:
        most_rows, logger = max(LOGGER_ROWS, log.rows // 20), as_one_action(log.whole(WANTED_FOR))
        return FittedModel(*logger, task, self.seed, most_rows).corrected.estimate
