"""What a report shows beyond a result's own figures. Nothing here describes only a few people."""

from collections.abc import Sequence
from dataclasses import asdict
from importlib.metadata import version
from itertools import compress
from typing import Any

import numpy as np

from surefoot.api.case import Case
from surefoot.api.collection import plan_collection
from surefoot.core.arrays import Bools, Floats
from surefoot.core.progress import announce
from surefoot.core.validation import SurefootError
from surefoot.data.log import Log
from surefoot.diagnostics.overlap import overlap_of
from surefoot.explain.changes import RARE, Change, Explanation
from surefoot.explain.decisions import MAX_NAMED
from surefoot.explain.profiles import TRIED, Band, bands_of, overlap_histogram
from surefoot.ope.estimate import Estimate, Interval, difference
from surefoot.policy import PolicyTable
from surefoot.report.html import MIN_SHOWN
from surefoot.report.wording import leading

LISTED = 8
MAX_PLANNED_ROWS = 20_000
"""A plan learns a dozen policies. On a larger log it would take longer than the fit did."""
PROFILED = 2
"""How many of the leading columns get a picture."""


def worth_of(case: Case, undoings: Sequence[tuple[Bools, int]]) -> list[Interval | None]:
    """What the policy would lose by taking that action in those states. The intervals share δ.

    None where the model that such an estimate rests on cannot be trusted.
    """
    context, unknown = case.context, [None] * len(undoings)
    if not (undoings and case.held.episodes and context.trust_model) or context.checks["drift"].failed:
        return [*unknown]
    held, delta = case.held, case.delta / len(undoings)

    def estimate(policy_table: PolicyTable, bias_in_quadrature: bool) -> Estimate | None:
        estimates = context.tools.estimate_policy(
            held,
            policy_table,
            context.task,
            trust_model=True,
            bias_in_quadrature=bias_in_quadrature,
            everything=False,
        )
        return None if estimates.disagreeing else estimates.found[estimates.headline]

    def loss(whole: Estimate, undone: Estimate) -> Interval:
        first, second = (one.interval(delta, context.task.bounds) for one in (whole, undone))
        return difference(first, second, whole.covariance(undone), delta)

    if (whole := estimate(case.policy_table, case.bias_in_quadrature)) is None:
        return [*unknown]
    found = []
    for done, (where, action) in enumerate(undoings):
        announce("Weighing the changes", done / len(undoings))
        undone = estimate(_taking(case.policy_table, where, action), case.bias_in_quadrature)
        found.append(loss(whole, undone) if undone else None)
    return found


def _taking(policy_table: PolicyTable, where: Bools, action: int) -> PolicyTable:
    certain = np.eye(policy_table.table.shape[1])[[action]]
    index = np.where(where, len(policy_table.table), policy_table.index.astype(np.int32))
    return PolicyTable(index, np.concatenate([policy_table.table, certain]))


def findings_of(case: Case, result: dict[str, Any]) -> dict[str, Any]:
    """`result` with more beside it, and with its own parts replaced where they could single somebody out."""
    log = case.context.log
    explanation = Explanation(case.context.practice, case.policy_table, MIN_SHOWN)
    changes = asdict(explanation.changes)
    segments = result.get("segments") or []
    constant = result.get("best_constant")
    if constant and not explanation.named[log.actions.index(constant["action"])]:
        constant = constant | {"action": RARE}
    return result | {
        "log": log.name,
        "changes": changes,
        "listed": _listed_changes(case, explanation, changes, result["gain"]),
        "best_constant": constant,
        "segments": [segment for segment in segments if segment["episodes"] >= MIN_SHOWN],
        "small_segments": sum(segment["episodes"] < MIN_SHOWN for segment in segments),
        **_pictures(explanation),
        "coverage": asdict(overlap_of(log)) | _common_actions(explanation),
        "plan": None if result["verdict"] == "certified" else _plan(case, explanation),
        "withheld": [str(note) for note in log.notes if note.quotes_data],
        "data_hash": case.data_hash(),
        "python": case.python(),
        "version": version("surefoot"),
    }


def _listed_changes(
    case: Case, explanation: Explanation, changes: dict[str, Any], gain: dict[str, float] | None
) -> list[dict[str, Any]]:
    """The leading changes, each with what the policy would lose without it."""
    listed, actions = leading(changes), case.context.log.actions
    if gain is None or any(change["usual"] not in actions for change in listed):
        return [change | {"worth": None} for change in listed]
    undoings = [
        (explanation.finding.where(Change(**change))[0], actions.index(change["usual"])) for change in listed
    ]
    return [
        change | {"worth": worth and asdict(worth)} for change, worth in zip(listed, worth_of(case, undoings))
    ]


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


def _plan(case: Case, explanation: Explanation) -> dict[str, Any] | None:
    """None where `collect` cannot plan, or not quickly; and where more such episodes would not help."""
    log, checks = case.context.log, case.context.checks
    quick = isinstance(log, Log) and log.rows <= MAX_PLANNED_ROWS and explanation.by_state
    if not quick or checks["markov"].failed or checks["drift"].failed:
        return None
    try:
        plan = plan_collection(log.whole(), case.context.settings, certified=False)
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
