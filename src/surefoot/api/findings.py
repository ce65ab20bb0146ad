"""What a report shows beyond a result's own figures. Nothing here describes only a few people."""

from dataclasses import asdict
from importlib.metadata import version
from itertools import compress
from typing import Any

import numpy as np

from surefoot.api.case import Case
from surefoot.api.collection import plan_collection
from surefoot.core.arrays import Floats
from surefoot.core.progress import announce
from surefoot.core.validation import SurefootError
from surefoot.data.log import Log
from surefoot.diagnostics.overlap import overlap_of
from surefoot.explain.changes import RARE, Change, Explanation
from surefoot.explain.decisions import MAX_NAMED
from surefoot.explain.profiles import TRIED, Band, bands_of, overlap_histogram
from surefoot.ope.verdict import Verdict
from surefoot.report.html import MIN_SHOWN
from surefoot.report.wording import leading

LISTED = 8
MAX_PLANNED_ROWS, MAX_PLANNED_STEPS = 20_000, 100
"""A plan learns a dozen policies. On a larger or longer log it would take longer than the fit did."""
PROFILED = 2
"""How many of the leading columns get a picture."""


def findings_of(case: Case, result: dict[str, Any]) -> dict[str, Any]:
    """`result` with more beside it, and with its own parts replaced where they could single somebody out."""
    log = case.context.log
    explanation = Explanation(case.context.practice, case.policy_table, MIN_SHOWN)
    changes = asdict(explanation.changes)
    sample, segments = log.sample, result["segments"] or []
    shown = [
        each
        for each in segments
        if len(np.unique(sample.episode_key[case.segments[each["where"]](sample)])) >= MIN_SHOWN
    ]
    constant = result["best_constant"]
    if constant and not explanation.named[log.actions.index(constant["action"])]:
        constant = constant | {"action": RARE}
    return result | {
        "log": log.name,
        "changes": changes,
        "listed": _listed_changes(case, explanation, changes, result),
        "best_constant": constant,
        "segments": shown,
        "small_segments": len(segments) - len(shown),
        **_pictures(explanation),
        "coverage": asdict(overlap_of(log)) | _common_actions(explanation),
        "plan": None if result["verdict"] == "certified" else _plan(case, explanation, result["verdict"]),
        "withheld": [str(note) for note in log.notes if note.quotes_data],
        "data_hash": case.data_hash(),
        "python": case.python(),
        "version": version("surefoot"),
    }


def _listed_changes(
    case: Case, explanation: Explanation, changes: dict[str, Any], result: dict[str, Any]
) -> list[dict[str, Any]]:
    """The leading changes, each with what the policy would lose without it."""
    listed, context = leading(changes), case.context
    sound = all(check["breaks"] == "nothing" for check in result["checks"].values())
    assessment = case.assessment if result["gain"] and sound else None
    # Each costs an evaluation, which for real-valued episodes is much of the time that the fit took.
    quick = explanation.by_state or context.log.stats.longest == 1
    weighed = [change for change in listed[: len(listed) if quick else 1] if change["state"]]
    found = [change | {"worth": None} for change in listed]
    for done, change in enumerate(weighed if assessment else ()):
        announce("Weighing the changes", done / len(weighed))
        where = explanation.finding.where(Change(**change))
        worth = assessment and assessment.gain_of_undoing(where, None, case.delta / len(weighed))
        found[listed.index(change)]["worth"] = worth and asdict(worth)
    return found


def _pictures(explanation: Explanation) -> dict[str, Any]:
    """Practice against advice: over all decisions, and along the leading columns.

    Each side is a mean amount, or else the shares of `palette`'s actions and then of all others.
    """
    decisions, amounts = explanation.decisions, explanation.decisions.amounts
    logged, advised = (counts[0] / counts.sum() for counts in explanation.counts(0 * explanation.state, 1))
    common = [
        action for action in np.argsort(-(logged + advised), kind="stable") if explanation.named[action]
    ]
    palette = sorted(common[:MAX_NAMED]) if amounts is None else []

    def side(shares: Floats) -> float | list[float]:
        if amounts is not None:
            return float(shares @ amounts)
        return [*shares[palette].tolist(), float(np.delete(shares, palette).sum())]

    def drawn(band: Band) -> dict[str, Any]:
        return {
            "name": band.name,
            "share": band.share,
            "logged": side(band.logged),
            "advised": side(band.advised),
        }

    profiles = {
        decisions.columns[place].name: list(map(drawn, bands_of(decisions, place, MIN_SHOWN)))
        for place in list(explanation.drivers)[:PROFILED]
    }
    return {
        "palette": [explanation.log.actions[action] for action in palette],
        "overall": drawn(Band("All decisions", 1.0, logged, advised)),
        "profiles": {name: bands for name, bands in profiles.items() if len(bands) > 1},
        "tried": {"edges": list(TRIED), "shares": overlap_histogram(explanation)},
    }


def _common_actions(explanation: Explanation) -> dict[str, Any]:
    """How many rows took each, and for what share of the rows the policy would."""
    actions = explanation.log.actions
    [rows], [advised] = explanation.counts(0 * explanation.state, 1)
    common = sorted(np.flatnonzero(explanation.named), key=lambda action: -rows[action])[:LISTED]
    return {
        "actions": {str(actions[action]): int(rows[action]) for action in common},
        "advised": {str(actions[action]): float(advised[action] / rows.sum()) for action in common},
        "action_count": len(actions),
    }


def _plan(case: Case, explanation: Explanation, verdict: Verdict) -> dict[str, Any] | None:
    """None where `collect` cannot plan, or not quickly; and where more such episodes would not help."""
    log, checks = case.context.log, case.context.checks
    small = log.rows <= MAX_PLANNED_ROWS and log.stats.longest <= MAX_PLANNED_STEPS
    if case.context.tabular:
        quick = small and explanation.by_state and not case.budgeting
    else:  # it then learns nothing more
        quick = case.cross_fits_default
    if not (quick and isinstance(log, Log)) or checks["markov"].failed or checks["drift"].failed:
        return None
    try:
        plan = plan_collection(case, verdict if case.cross_fits_default else "unproven")
    except SurefootError:
        return None
    states = np.flatnonzero(explanation.shared(explanation.log.sample.state, len(log.states)))
    shared, named = (
        set(map(log.states.describe, states.tolist())),
        list(compress(log.actions, explanation.named)),
    )
    found = plan.to_dict()
    pairs = [pair for pair in found["pairs"] if pair["state"] in shared and pair["action"] in named]
    return found | {"pairs": pairs[:LISTED]}
