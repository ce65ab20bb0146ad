"""The questions that follow a verdict: would one action do as well, what does it cost, and who gains?"""

from dataclasses import asdict
from typing import Any

from surefoot.api.case import Case
from surefoot.core.progress import announce
from surefoot.ope.assessment import Assessment
from surefoot.ope.nuisance.interface import NoEstimateError

MIN_SEGMENT = 20
"""With fewer episodes than this, a normal approximation means little."""


def follow_ups(case: Case, judged: bool) -> dict[str, Any]:
    """The keys `best_constant`, `cost` and `segments` of a result. An interval that cannot be had is None."""
    assessment = case.assessment if judged else None
    announce("Comparing with one action for all")
    constant = assessment and assessment.best_constant(case.delta)
    return {
        "best_constant": constant and {"action": constant[0], "gain": asdict(constant[1])},
        "cost": _cost(case, assessment) if case.context.log.roles.cost else None,
        "segments": _segments(case, assessment) if case.segments and assessment else None,
    }


def _cost(case: Case, assessment: Assessment | None) -> dict[str, Any]:
    announce("Adding up the costs")
    costs = assessment and assessment.of_costs()
    logged = (costs.context if costs else case.context.of_costs()).logged_interval(case.delta)
    return {"logged": asdict(logged), "policy": costs and _intervals(costs, case.delta)[0]}


def _segments(case: Case, assessment: Assessment) -> list[dict[str, Any]]:
    """They share δ, so that all their intervals hold together."""
    found = []
    for done, (where, segment) in enumerate(case.segments.items()):
        announce("Judging each segment", done / len(case.segments))
        within = assessment.within(segment)
        judges = min(within.log.episodes, within.context.practice.episodes) >= MIN_SEGMENT
        gain = _intervals(within, case.delta / len(case.segments))[1] if judges else None
        found.append({"where": where, "episodes": within.context.log.episodes, "gain": gain})
    return found


def _intervals(assessment: Assessment, delta: float) -> list[dict[str, float] | None]:
    try:
        return list(map(asdict, assessment.intervals(delta)))
    except NoEstimateError:
        return [None, None]
