"""The questions that follow a verdict: would one action do as well, what does it cost, and who gains?"""

from dataclasses import asdict
from typing import Any

import numpy as np

from surefoot.api.case import Case
from surefoot.api.costs import budget_curve, cost_interval
from surefoot.budget.frontier import LEEWAY
from surefoot.core.arrays import Bools
from surefoot.core.progress import announce
from surefoot.ope.assessment import Assessment
from surefoot.ope.nuisance.interface import NoEstimateError
from surefoot.policy import PolicyTable

MISSED_ROWS = 10
"""An action is not on offer at a step where its usual share would have shown it this often, and none did."""
MIN_SEGMENT = 20
"""With fewer episodes than this, a normal approximation means little."""


def follow_ups(case: Case, judged: bool) -> dict[str, Any]:
    """The keys `best_constant`, `cost`, `budget_curve` and `segments`. What cannot be had is None."""
    assessment = case.assessment if judged else None
    costs = assessment.of_costs() if assessment and case.context.log.roles.cost else None
    budget, curve = case.budgeting and case.budgeting.trainer.max_cost, None
    if case.budgeting and assessment and costs:
        curve = budget_curve(*case.budgeting, assessment, costs, case.delta)
    announce("Comparing with one action for all")
    constant = assessment and assessment.best_constant(case.delta, _constants(case, costs, budget))
    return {
        "best_constant": constant and {"action": constant[0], "gain": asdict(constant[1])},
        "cost": _cost(case, costs) if case.context.log.roles.cost else None,
        "budget_curve": curve,
        "segments": _segments(case, assessment) if case.segments and assessment else None,
    }


def _constants(case: Case, costs: Assessment | None, budget: float | None) -> Bools:
    """The actions that could be taken in every case: logged at every step, and within any budget."""
    log = case.context.log.sample
    taken = np.zeros((log.stats.longest, len(log.actions)))
    np.add.at(taken, (log.step, log.action), 1)
    expected = np.outer(taken.sum(axis=1), taken.sum(axis=0) / log.rows)
    possible: Bools = ~((taken == 0) & (expected >= MISSED_ROWS)).any(axis=0)
    if costs and budget is not None:
        everywhere, actions = np.ones((1, len(log.states)), dtype=np.int16), np.flatnonzero(possible)
        constants = [PolicyTable.certain(action * everywhere, len(possible)) for action in actions.tolist()]
        spent = np.array(costs.context.model_of(costs.log).rough_values(constants))
        possible[actions] = spent <= budget + LEEWAY * max(abs(budget), abs(costs.context.logged.value) / 5)
    return possible


def _cost(case: Case, costs: Assessment | None) -> dict[str, Any]:
    announce("Adding up the costs")
    logged = (costs.context if costs else case.context.of_costs()).logged_interval(case.delta)
    try:
        policy = costs and asdict(cost_interval(costs, case.delta, budgeted=case.budgeting is not None))
    except NoEstimateError:
        policy = None
    return {"logged": asdict(logged), "policy": policy}


def _segments(case: Case, assessment: Assessment) -> list[dict[str, Any]]:
    """They share δ, so that all their intervals hold together."""
    found = []
    for done, (where, segment) in enumerate(case.segments.items()):
        announce("Judging each segment", done / len(case.segments))
        within = assessment.within(segment)
        judges = min(within.log.episodes, within.context.practice.episodes) >= MIN_SEGMENT
        gain = _gain(within, case.delta / len(case.segments)) if judges else None
        found.append({"where": where, "episodes": within.context.log.episodes, "gain": gain})
    return found


def _gain(assessment: Assessment, delta: float) -> dict[str, float] | None:
    try:
        return asdict(assessment.intervals(delta)[1])
    except NoEstimateError:
        return None
