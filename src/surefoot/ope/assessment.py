"""One policy on the episodes that may judge it: its value, its gain, and the questions that follow."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle
from typing import Literal

import numpy as np

from surefoot.core.arrays import Bools, group_sum
from surefoot.core.progress import announce
from surefoot.data.log import Choice, Dataset
from surefoot.data.schema import Label
from surefoot.ope.context import EvaluationContext, costs_as_rewards
from surefoot.ope.estimate import Estimate, Interval, paired_difference, quantile
from surefoot.ope.estimators import Estimates, estimate_policy
from surefoot.ope.nuisance.interface import NoEstimateError, Policies
from surefoot.ope.nuisance.tabular.model import TabularModel
from surefoot.policy import PolicyTable
from surefoot.policy.external import ModifiedPolicyTable, overridden, spelt_out

JudgedBy = Literal["holdout", "cross-fitting"]
MOSTLY_UNSEEN = 0.5
CONSTANTS_TRIED = 10
COMPARED_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Assessment:
    context: EvaluationContext
    log: Dataset
    """The episodes that judge."""
    policies: Policies
    learned: bool
    """Whether other episodes spoke for the policy's decisions, so that errors in the unseen ones may cancel.
    """
    saved: PolicyTable | None = None
    """In cross-fitting, the policy that was learned from every episode. The intervals are for its value."""

    @property
    def judged_by(self) -> JudgedBy:
        return "cross-fitting" if len(self.policies) > 1 else "holdout"

    @cached_property
    def estimates(self) -> Estimates:
        announce("Judging")
        return self._estimates_of(self.policies, self.context.settings.all_estimators)

    @cached_property
    def changes_nothing(self) -> bool:
        [policy, *others] = self.policies
        return (
            not others
            and isinstance(policy, ModifiedPolicyTable)
            and policy.changes_nothing(self.context.log)
        )

    def intervals(self, delta: float) -> tuple[Interval, Interval]:
        """The value and the gain. Raises NoEstimateError if they would say nothing, or what cannot be."""
        logged, (floor, ceiling) = self.context.logged_interval(delta), self.context.task.bounds
        if self.changes_nothing:
            return logged, Interval(0.0, 0.0, 0.0)
        found, nuisances = self.estimates.leading, self.estimates.nuisances
        gain = self._difference(found, self.context.logged)
        found, gain = (self._of_saved_policy(each, gain.selection_variance) for each in (found, gain))
        ceiling = min(ceiling, self.context.task.ranges.ceiling) if nuisances.endless else ceiling
        value, unclipped = found.interval(delta, (floor, ceiling)), found.interval(delta)
        slack = 1e-6 * (self.context.task.ranges.ceiling - self.context.task.ranges.floor)
        if self.estimates.unseen_share > MOSTLY_UNSEEN:
            share = f"{self.estimates.unseen_share:.0%} of the policy's decisions"
            raise NoEstimateError(f"{share} are ones that the log hardly ever shows in such cases")
        if not (unclipped.low <= ceiling + slack and unclipped.high >= floor - slack):
            raise NoEstimateError(
                "the estimate falls outside what the rewards allow, so the model cannot be right"
            )
        if unclipped.low < floor < ceiling < unclipped.high:
            raise NoEstimateError("the log rules out no value that the rewards allow")
        gain = (
            replace(gain, value=value.estimate - logged.estimate) if value.estimate != found.value else gain
        )
        return value, gain.interval(delta, (floor - logged.high, ceiling - logged.low))

    def best_constant(self, delta: float, among: Bools) -> tuple[Label, Interval] | None:
        """The action `among` those that seems best for everybody, and the policy's gain over it.

        Choosing flatters the action.
        """
        log, model = self.context.log, self.context.model_of(self.log)
        rows = group_sum(log.visits.keys % len(log.actions), log.visits.n, len(log.actions)) * among
        rows = rows if log.allowed is None else rows * log.allowed.all(axis=0)
        actions = [
            action for action in np.argsort(-rows, kind="stable")[:CONSTANTS_TRIED].tolist() if rows[action]
        ]
        everywhere = np.ones((1, len(log.states)), dtype=np.int16)
        constants = [PolicyTable.certain(action * everywhere, len(log.actions)) for action in actions]
        values = model.rough_values(constants) if len(actions) > 1 else [0.0] * len(actions)
        # The commonest action has the last word, as the log can say most of it.
        for place in dict.fromkeys([int(np.argmax(values)), 0] if actions else []):
            if found := self._gain_over([constants[place]], delta, last_word=place == 0):
                return log.actions[actions[place]], found
        return None

    def gain_of_undoing(self, where: Bools, action: int | None, delta: float) -> Interval | None:
        """What the policy gains over taking `action` in those (stages, states); with None, over doing as
        today.
        """
        undone = [overridden(policy, where, action) for policy in self.policies]
        if self.context.tabular and not isinstance(self.policies[0], ModifiedPolicyTable):
            undone = [spelt_out(policy, self.context.practice) for policy in undone]
        return self._gain_over(undone, delta)

    def within(self, segment: Choice) -> "Assessment":
        return self._in(self.context.within(segment), lambda log: log.only(segment))

    def of_costs(self) -> "Assessment":
        return self._in(self.context.of_costs(), lambda log: log.each(costs_as_rewards))

    @cached_property
    def instability(self) -> float:
        """How far the folds' policies differ, as a share of how far they differ from the behaviour policy.

        The folds share most of their training episodes, so the jackknife's factor scales it up.
        """
        changed = 1 - self._on_rows(
            lambda step, state, action: self.policies[0].probability(step, state, action)
        )
        return min(math.sqrt(len(self.policies) - 1) * self.spread / max(changed, 1e-9), 1.0)

    @cached_property
    def spread(self) -> float:
        """The mean distance between two folds' policies."""
        return float(np.mean(list(map(self.distance, self.policies, [*self.policies[1:], self.policies[0]]))))

    def distance(self, one: PolicyTable, other: PolicyTable) -> float:
        """The mean total variation between two policies, over the logged cases."""
        return self._on_rows(
            lambda step, state, _: (
                np.abs(one.table[one.row(step, state)] - other.table[other.row(step, state)]).sum(axis=1) / 2
            )
        )

    def _on_rows(self, figure: Callable[..., np.ndarray]) -> float:
        log = self.context.log.sample
        rows = slice(None, None, log.rows // COMPARED_ROWS + 1)
        return float(figure(log.step[rows], log.state[rows], log.action[rows]).mean())

    def _in(self, context: EvaluationContext, change: Callable[[Dataset], Dataset]) -> "Assessment":
        return replace(
            self, context=context, log=context.log if self.log is self.context.log else change(self.log)
        )

    def _estimates_of(self, policies: Policies, everything: bool = False) -> Estimates:
        context = self.context
        model = context.model_of(self.log, fitted=isinstance(policies[0], ModifiedPolicyTable))
        # Weights are the better witness only where they hold without the model.
        weights_hold = context.broken == "model" or (
            context.broken == "ignorability" and model.log.has_propensities
        )
        found = estimate_policy(
            model, policies, context.task, context.logged, markov=not weights_hold, everything=everything
        )
        cancelling = self.learned and isinstance(model, TabularModel)
        each = {name: replace(one, bias_in_quadrature=cancelling) for name, one in found.found.items()}
        return replace(found, found=each)

    def _gain_over(self, others: Policies, delta: float, last_word: bool = False) -> Interval | None:
        modified = any(isinstance(policy, ModifiedPolicyTable) for policy in (others[0], self.policies[0]))
        if not modified and not any(
            self.distance(own, other) for own, other in zip(self.policies, cycle(others))
        ):
            return Interval(0.0, 0.0, 0.0)
        try:
            rival = self._estimates_of(others)
            own = self.context.logged if self.changes_nothing else self.estimates.leading
        except NoEstimateError:
            return None
        if rival.unseen_share > MOSTLY_UNSEEN and not last_word:
            return None
        width = self.context.task.bounds[1] - self.context.task.bounds[0]
        return self._difference(own, rival.leading).interval(delta, (-width, width))

    def _difference(self, own: Estimate, other: Estimate) -> Estimate:
        """Each fold's episodes shape the policies of the others, so the folds' errors go together.

        Where the policy is all noise that doubles the variance. It is taken to be, until the gain is too
        large for that; and from then on in so far as the folds' policies differ.
        """
        gain = paired_difference(own, other)
        if len(self.policies) == 1 or gain.variance == 0:
            return gain
        beyond = max(gain.value / math.sqrt(gain.variance) - math.sqrt(2) * quantile(0.05), 0)
        noise = max(self.instability, 1 / (1 + beyond**2))
        return replace(gain, selection_variance=noise * (gain.variance - gain.unpaired))

    def _of_saved_policy(self, found: Estimate, selection_variance: float) -> Estimate:
        """The saved policy learned from a fold more than those that were judged.

        Its own episodes flatter it by about as much as it falls short of the best, and that shortfall goes
        as 1/n, which says what the further fold is worth. If they do not flatter it, it may be the worse one.
        """
        if self.saved is None:
            return found
        flattery = self._flattery
        below, above = max(-flattery, 0), max(flattery, 0) / (2 * len(self.policies) - 2)
        bounds = found.bias_bound[0] + below, found.bias_bound[1] + above
        return replace(
            found, bias_bound=bounds, bias_in_quadrature=False, selection_variance=selection_variance
        )

    @cached_property
    def _flattery(self) -> float:
        assert self.saved is not None
        found = self.estimates.found["mdr"].value
        return self.context.model_of(self.log).value_in_sample(self.saved) - found
