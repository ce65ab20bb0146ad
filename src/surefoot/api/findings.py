"""What a report shows beyond a result's own figures. Nothing here describes only a few people."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

import numpy as np

from surefoot.api.case import Case
from surefoot.api.collection import plan_collection
from surefoot.core.arrays import Bools, Ints, factorize, group_sum
from surefoot.core.progress import announce
from surefoot.core.validation import SurefootError
from surefoot.data.log import Dataset, Log
from surefoot.diagnostics.overlap import overlap_of
from surefoot.explain.changes import Changes, places_of
from surefoot.ope.estimate import Estimate, Interval, difference
from surefoot.policy import PolicyTable
from surefoot.report.html import MIN_SHOWN

LISTED = 8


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


def findings_of(case: Case, changes: Changes, verdict: str) -> dict[str, Any]:
    log = case.context.log
    return {
        "log": log.name,
        "roles": asdict(log.roles),
        "listed": _listed_changes(case, changes),
        "coverage": asdict(overlap_of(log)) | _common_actions(case),
        "plan": None if verdict == "certified" or not isinstance(log, Log) else _plan(case),
        "withheld": [str(note) for note in log.notes if note.quotes_data],
        "data_hash": case.data_hash(),
        "python": case.python(),
        "version": version("surefoot"),
    }


def _listed_changes(case: Case, changes: Changes) -> list[dict[str, Any]]:
    log, policy_table = case.context.practice, case.policy_table
    place, describe = places_of(log, policy_table)
    shared = _shared(log, lambda sample: place[sample.state])
    places = {describe(number): number for number in shared}
    listed = [change for change in changes.largest if change.state in places][:LISTED]
    undoings = [(place == places[change.state], log.actions.index(change.usual)) for change in listed]
    return [
        asdict(change) | {"worth": worth and asdict(worth)}
        for change, worth in zip(listed, worth_of(case, undoings))
    ]


def _common_actions(case: Case) -> dict[str, Any]:
    """How many rows took each, and for what share of the rows the policy would."""
    log, policy_table = case.context.log, case.policy_table
    rule, state, taken, n = log.cases(policy_table.n_stages)
    rows = group_sum(taken, n, len(log.actions))
    advised = (
        group_sum(policy_table.row(rule, state), n, len(policy_table.table)) @ policy_table.table / log.rows
    )
    common = sorted(_shared(log, lambda sample: sample.action), key=lambda action: -rows[action])[:LISTED]
    return {
        "actions": {str(log.actions[action]): int(rows[action]) for action in common},
        "advised": {str(log.actions[action]): float(advised[action]) for action in common},
        "action_count": len(log.actions),
    }


def _plan(case: Case) -> dict[str, Any] | None:
    """None where `collect` cannot plan: states that never recur, or no episodes."""
    log = case.context.log.whole()
    try:
        plan = plan_collection(log, case.context.settings, certified=False)
    except SurefootError:
        return None
    shared = set(map(log.states.describe, _shared(log, lambda sample: sample.state)))
    found = plan.to_dict()
    return found | {"pairs": [pair for pair in found["pairs"] if pair["state"] in shared][:LISTED]}


def _shared(log: Dataset, group_of: Callable[[Log], Ints]) -> list[int]:
    """The groups of rows that have so many different ids in them that they single nobody out."""
    sample = log.sample
    ids, owner = np.unique(sample.episode_key, return_inverse=True)
    meetings = factorize(group_of(sample).astype(np.int64) * len(ids) + owner[sample.episode])[0]
    return np.flatnonzero(np.bincount(meetings // len(ids)) >= MIN_SHOWN).tolist()
