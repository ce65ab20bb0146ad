"""Which finite-sample bounds apply to a policy, and whether they prove a gain."""

import math
from dataclasses import dataclass, replace

from surefoot.core.notes import Note
from surefoot.core.task import Task
from surefoot.data.log import Dataset
from surefoot.ope.assessment import Assessment
from surefoot.ope.bounds.guarantee import Evidence, logged_ceiling, replay_evidence, weighted_evidence
from surefoot.ope.context import EvaluationContext
from surefoot.policy.external import ModifiedPolicyTable

LOGGED_SHARE = 0.2
"""Of δ, when certifying. The logged side has every episode and needs little."""
MIN_FOR_RANGE = 30
"""Episodes that must judge before rewards of only 0 and 1 are taken to be all there can be."""


@dataclass(frozen=True)
class Guarantee:
    value: float | None
    method: str | None = None
    """ "replay" or "importance weights"."""
    why_not: str | None = None


def why_no_proof(context: EvaluationContext, log: Dataset) -> str | None:
    """What rules out a guarantee on those episodes, whatever the policy and the checks."""
    if log.bare_transitions and (context.settings.start is None or log.whole().start_time is None):
        return "rows outside episodes need a time order and a declared --start"
    if log.shared_ids:
        return (
            "episodes of one group are not independent"
            if log.roles.group
            else "decisions that share an id are not independent"
        )
    if log.missing_rewards:
        return "some rewards are modelled, and not observed"
    if not (context.tabular or (log.has_propensities and not log.bare_transitions)):
        return "real-valued states never recur, so it needs logged propensities (--propensity)"
    if not context.range_is_known or (not context.task.ranges.declared and log.episodes < MIN_FOR_RANGE):
        return (
            "the log cannot show how large a rare loss could be; declare "
            "that with --reward-range or --return-range"
        )
    if context.task.bounds[0] == -math.inf:
        return (
            "losses could add up for as long as an episode lasts; limit them with --return-range or --horizon"
        )
    return None


@dataclass(frozen=True, eq=False)
class Certification:
    context: EvaluationContext
    evidence: dict[str, Evidence]
    shares: int = 1
    """Into how many δ is split. It is the same whatever the checks said, as they saw these very episodes."""
    why_not: str | None = None

    @classmethod
    def of(cls, assessment: Assessment, markov: bool) -> "Certification":
        context, log, [policy, *others] = assessment.context, assessment.log, assessment.policies
        why_not = why_no_proof(context, log)
        if context.broken == "comparison":
            why_not = "the log changes over time"
        elif any(note.withdraws_claim for note in log.notes):
            why_not = "a warning casts doubt on the log"
        elif isinstance(policy, ModifiedPolicyTable):
            why_not = (
                why_not or "the rule leans on today's actions, for which there is no finite-sample bound"
            )
        elif others:
            why_not = why_not or (
                "every episode taught the policy, as the log seemed too small "
                "for a proof; --holdout keeps some back"
            )
        if why_not:
            return cls(context, {}, why_not=why_not)
        task, evidence = replace(context.task, ranges=context.task.possible), {}
        if context.tabular and markov:
            evidence["replay"] = replay_evidence(log, policy, task, context.settings.seed)
        if weighted := log.has_propensities and not log.bare_transitions:
            evidence["importance weights"] = weighted_evidence(log, policy, task)
        why_not = None if evidence else "the state does not hold all that matters"
        return cls(context, evidence, 1 + (weighted and context.tabular), why_not)

    def guarantee(self, delta: float) -> Guarantee:
        bounds = {name: part.bound(delta / self.shares) for name, part in self.evidence.items()}
        method = max(bounds, key=lambda name: bounds[name], default=None)
        return Guarantee(bounds[method] if method else None, method, self.why_not)

    def floor(self, delta: float) -> float:
        """Under the policy's value, with its share of δ when certifying."""
        return max(part.bound((1 - LOGGED_SHARE) * delta / self.shares) for part in self.evidence.values())

    def ceiling(self, delta: float) -> float:
        """Over the behaviour policy's value."""
        context, task = self.context, self._logged_task
        if task.ranges.ceiling == math.inf:
            return math.inf
        replays = "replay" in self.evidence
        return logged_ceiling(context.practice, task, LOGGED_SHARE * delta, context.settings.seed, replays)

    def margin(self, delta: float) -> float:
        """A gain is proved if this is above 0."""
        excess = self.floor(delta) - self.context.logged.value
        return excess if excess <= 0 else excess + self.context.logged.value - self.ceiling(delta)

    def assumptions(self) -> list[Note]:
        task = self.context.task
        said = [Note.assumption("range", task.ranges.describe(self.context.settings.minimize))]
        if self._logged_task.ranges.ceiling < task.bounds[1]:
            longest = f"Today's episodes last at most {task.ranges.horizon:,} steps, as all those logged did."
            said.append(Note.assumption("longest", longest))
        return said

    @property
    def _logged_task(self) -> Task:
        task = self.context.task
        return task if self.context.complete else replace(task, ranges=task.possible)
