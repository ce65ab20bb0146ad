"""Judging policies that already exist."""

import os
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from surefoot.api.case import Case
from surefoot.api.results import Evaluation, Ranking
from surefoot.core.settings import Settings, Stages
from surefoot.core.task import Range
from surefoot.core.validation import SurefootError
from surefoot.data.log import Dataset
from surefoot.data.schema import ARM_COLUMN
from surefoot.data.splitting import as_judged, in_rounds
from surefoot.explain.changes import changes_of
from surefoot.ingest.read import read
from surefoot.ingest.sources.opening import Source
from surefoot.ope.context import EvaluationContext
from surefoot.ope.verdict import evaluate_policy
from surefoot.partition import Cluster
from surefoot.partition.store import MemoryLimit
from surefoot.policy import Policy, PolicyTable, load
from surefoot.policy.external import table_of_function, table_of_policy, table_of_rules

Candidate = Any
"""A policy or its file; a table of rules or its file; `{state: action}`; or a function."""
TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".parquet", ".jsonl", ".ndjson", ".json", ".gz", ".xlsx"}


def evaluate(policy: Candidate, log: Dataset | Source, **options: Any) -> Evaluation:
    """Judge one policy on the episodes of `log` that did not train it. The options are those of `rank`."""
    return rank({"policy": policy}, log, **options).evaluations["policy"]


def rank(
    policies: Mapping[str, Candidate] | Sequence[Candidate],
    log: Dataset | Source,
    *,
    gamma: float | None = None,
    horizon: int | None = None,
    delta: float = 0.05,
    seed: int = 0,
    reward_range: Range | None = None,
    return_range: Range | None = None,
    stages: Stages = "auto",
    start: Any = None,
    all_estimators: bool = False,
    batch: bool = False,
    memory_limit: MemoryLimit | None = None,
    cluster: Cluster = None,
) -> Ranking[Evaluation]:
    """Judge several policies on the episodes that trained none of them, sharing δ among them.

    `gamma`, `horizon` and the columns of a `log` that is not yet read are those that the policies were
    learned with, unless given. With `batch`, a function is called once, on arrays. The rest is as in `fit`.
    """
    named = policies if isinstance(policies, Mapping) else {_name(p, n): p for n, p in enumerate(policies, 1)}
    if not named or len(named) < len(policies):
        raise SurefootError("give at least one policy, and none twice")
    candidates = {name: open_candidate(candidate) for name, candidate in named.items()}
    learned = [policy for policy in candidates.values() if isinstance(policy, Policy)]
    gamma = _agreed(learned, "gamma", 1.0) if gamma is None else gamma
    horizon = _agreed(learned, "horizon", None) if horizon is None else horizon
    settings = Settings(
        gamma, horizon, delta, seed, reward_range, return_range, stages, start, all_estimators
    )
    if not isinstance(log, Dataset):
        log = read_as_before(log, learned, memory_limit=memory_limit, cluster=cluster)
    log = as_judged(log, gamma, horizon)
    log = replace(log, actions=tuple(dict.fromkeys([*log.actions, *(a for p in learned for a in p.actions)])))
    context = EvaluationContext(log, settings)

    plans = {name: _plan(candidate, context, batch) for name, candidate in candidates.items()}
    held = _unseen_by(learned, log)
    shaped = "trained a policy or shaped the plan for later ones" if in_rounds(log) else "trained a policy"
    used = log.episodes - held.episodes
    shaped += "" if held.episodes else " or cannot be told from those that did"
    left_out = f"{used:,} of the {log.episodes:,} episodes {shaped}, so they do not judge it."

    evaluations = {}
    for name, policy_table in plans.items():
        own = candidates[name] if isinstance(candidates[name], Policy) else None
        judgement = (
            evaluate_policy(context, policy_table, held, delta / len(plans), bias_in_quadrature=bool(own))
            if held.episodes
            else None
        )
        if judgement and not own:
            judgement.assumptions.append("The rule was chosen without looking at the episodes that judge it.")
        elif judgement and own and own.metadata.roles.episode is None and not used:
            judgement.assumptions.append(
                "None of these rows trained the policy. With no ids, that is hard to check."
            )
        fields = Evaluation.fields_of(context, judgement, [left_out] if used else [], policies=len(plans))
        call = "rank(policies, log" if len(plans) > 1 else "evaluate(policy, log"
        fields["case"] = Case(context, policy_table, held, delta / len(plans), bool(own), call, {})
        evaluations[name] = Evaluation(
            method=own.metadata.method if own else "rule",
            changes=changes_of(context.practice, policy_table),
            **fields,
        )
    return Ranking.of(evaluations)


def open_candidate(candidate: Candidate) -> Candidate:
    """A saved policy is loaded; anything else is left as it is."""
    if not isinstance(candidate, str | os.PathLike):
        return candidate
    suffix = Path(candidate).suffix.lower()
    is_table = suffix == ".xlsx" or (suffix in TABLE_SUFFIXES and not zipfile.is_zipfile(candidate))
    return candidate if is_table else load(candidate)


def read_as_before(source: Source, candidates: Iterable[Candidate], **given: Any) -> Dataset:
    """Read with the columns that the policies were learned from, except where `given` names others."""
    if not (learned := [policy for policy in candidates if isinstance(policy, Policy)]):
        return read(source, **given)
    roles: dict[str, Any] = asdict(learned[0].metadata.roles) | {"first_step": None}
    roles["state"] = tuple(dict.fromkeys(name for policy in learned for name in policy.metadata.roles.state))
    if roles["gathered"] == ARM_COLUMN:  # found by its name wherever it is
        roles["gathered"] = None
    return read(source, **(roles | given))


def _unseen_by(learned: Sequence[Policy], log: Dataset) -> Dataset:
    fresh = [policy.metadata.provenance(log).fresh for policy in learned]
    if not (fresh or in_rounds(log)):
        return log
    return log.only(lambda part: np.all([part.last_round, *(choice(part) for choice in fresh)], axis=0))


def _plan(candidate: Candidate, context: EvaluationContext, batch: bool) -> PolicyTable:
    log = context.log
    if isinstance(candidate, Policy):
        return table_of_policy(candidate, log)
    if callable(candidate):
        return table_of_function(candidate, log, context.task.timing.horizon or log.stats.longest, batch)
    return table_of_rules(candidate, log)


def _agreed(learned: Sequence[Policy], setting: str, default: Any) -> Any:
    values = {getattr(policy.metadata, setting) for policy in learned}
    if len(values) > 1:
        raise SurefootError(f"the policies were learned with different values of {setting}; pass --{setting}")
    return values.pop() if values else default


def _name(candidate: Candidate, number: int) -> str:
    return os.fspath(candidate) if isinstance(candidate, str | os.PathLike) else f"policy {number}"
