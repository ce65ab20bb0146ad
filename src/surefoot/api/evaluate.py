"""Judging policies that already exist."""

import os
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any, get_args

import numpy as np

from surefoot.api.case import Case
from surefoot.api.results import Evaluation, Ranking
from surefoot.api.segments import segments_of
from surefoot.api.training import Trainer, context_for
from surefoot.core.notes import Note
from surefoot.core.settings import Stages, settings_for
from surefoot.core.task import Range
from surefoot.core.validation import SurefootError, require_one_of
from surefoot.data.amounts import with_levels
from surefoot.data.log import Choice, Dataset, Log
from surefoot.data.schema import ARM_COLUMN
from surefoot.data.splitting import in_rounds, order_matters
from surefoot.ingest.read import read
from surefoot.ingest.sources.opening import Source
from surefoot.learners.registry import OPTIONS, Recipe
from surefoot.ope.assessment import Assessment
from surefoot.ope.context import EvaluationContext
from surefoot.partition import Cluster
from surefoot.partition.store import MemoryLimit
from surefoot.policy import Policy, PolicyTable, load
from surefoot.policy.external import Otherwise, table_of_function, table_of_policy, table_of_rules

Candidate = Any
"""A policy or its file; a table of rules or its file; `{state: action}`; or a function."""
TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".parquet", ".jsonl", ".ndjson", ".json", ".gz", ".xlsx"}
ALIKE = 0.02
NONE_LEFT = (
    "every episode trained the policy, or cannot be told from those "
    "that did. If these are all new, pass --fresh"
)


def evaluate(policy: Candidate, log: Dataset | Source, **options: Any) -> Evaluation:
    """Judge one policy on `log`, as `rank` does several. The options are those of `rank`."""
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
    minimize: bool | None = None,
    by: str | Sequence[str] | None = None,
    outcome_model: Any = None,
    propensity_model: Any = None,
    otherwise: Otherwise = "error",
    fresh: bool = False,
    batch: bool = False,
    memory_limit: MemoryLimit | None = None,
    cluster: Cluster = None,
) -> Ranking[Evaluation]:
    """Judge several policies on the episodes that trained none of them, sharing δ among them.

    A policy that learned from every episode of `log` is judged by cross-fitting, as `fit` judged it. `gamma`,
    `horizon`, `minimize` and the columns of a `log` that is not yet read are those that the policies were
    learned with, unless given.

    Args:
        otherwise: With "logged", the cases that a table of rules omits go as they do today.
        fresh: Your word that no episode of `log` trained any of the policies.
        batch: A function is called once, on arrays. The rest is as in `fit`.
    """
    named = policies if isinstance(policies, Mapping) else {_name(p, n): p for n, p in enumerate(policies, 1)}
    if not named or len(named) < len(policies):
        raise SurefootError("give at least one policy, and none twice")
    candidates = {name: open_candidate(candidate) for name, candidate in named.items()}
    learned = [policy for policy in candidates.values() if isinstance(policy, Policy)]
    gamma = _agreed(learned, "gamma", 1.0) if gamma is None else gamma
    horizon = _agreed(learned, "horizon", None) if horizon is None else horizon
    if minimize is None:
        minimize = any((policy.metadata.recipe or {}).get("minimize") for policy in learned)
    options = gamma, horizon, delta, seed, reward_range, return_range, stages, start, all_estimators
    settings = settings_for(*options, minimize, outcome_model, propensity_model)
    require_one_of("otherwise", otherwise, get_args(Otherwise))
    if not isinstance(log, Dataset):
        log = read_as_before(log, learned, memory_limit=memory_limit, cluster=cluster)
    context = context_for(_with_actions_of(learned, log), settings)
    log, segments = context.log, segments_of(context.log, by)
    tables = {name: _table(candidate, context, batch, otherwise) for name, candidate in candidates.items()}
    unseen = {} if fresh else {policy: policy.metadata.provenance(log).fresh for policy in learned}
    spent = [policy for policy, choice in unseen.items() if not log.total(partial(_count, choice))]
    held = _among(log, [choice for policy, choice in unseen.items() if policy not in spent])
    call, evaluations = "rank(policies, log" if len(tables) > 1 else "evaluate(policy, log", {}
    for name, table in tables.items():
        own = candidates[name] if isinstance(candidates[name], Policy) else None
        if own and own in spent:
            assessment, notes = _by_its_recipe(own, table, context), []
        else:
            assessment = Assessment(context, held, (table,), learned=bool(own)) if held.episodes else None
            notes = _notes(own, log, held)
        why_not = None if assessment else NONE_LEFT
        case = Case(context, table, assessment, why_not, delta / len(tables), segments, call, {"by": by})
        budget = (own.metadata.recipe or {}).get("max_cost") if own else None
        fields = Evaluation.fields_of(case, notes, policies=len(tables), max_cost=budget)
        evaluations[name] = Evaluation(method=own.metadata.method if own else "rule", **fields)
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


def _with_actions_of(learned: Sequence[Policy], log: Dataset) -> Dataset:
    actions = [action for policy in learned for action in policy.actions]
    rounded = log.roles.levels or any(policy.metadata.roles.levels for policy in learned)
    if rounded and log.is_amount and not set(actions) <= set(log.actions):
        return with_levels(log, np.array(actions, dtype=np.float64).tolist())
    return replace(log, actions=tuple(dict.fromkeys([*log.actions, *actions])))


def _count(choice: Choice, log: Log) -> int:
    return int((choice(log) & log.last_round).sum())


def _among(log: Dataset, choices: list[Choice]) -> Dataset:
    if not (choices or in_rounds(log)):
        return log
    held = log.only(lambda part: np.all([part.last_round, *(choice(part) for choice in choices)], axis=0))
    return log if held.episodes == log.episodes else held


def _by_its_recipe(policy: Policy, table: PolicyTable, context: EvaluationContext) -> Assessment | None:
    """Cross-fitting, if that learns policies as close to the saved one as they are to each other."""
    recipe = dict(policy.metadata.recipe or {})
    if not recipe.get("all_episodes") or order_matters(context.log):
        return None
    try:
        trainer = Trainer(context, Recipe(**{name: recipe[name] for name in OPTIONS if name in recipe}))
    except SurefootError:  # it was learned with the user's own code, which no file holds
        return None
    if (assessment := trainer.cross_fit(table)) is None:
        return None
    apart = np.mean([assessment.distance(table, fold) for fold in assessment.policies])
    return assessment if apart <= assessment.spread + ALIKE else None


def _notes(own: Policy | None, log: Dataset, held: Dataset) -> list[Note]:
    notes, used = [], log.episodes - held.episodes
    if used:
        shaped = (
            "trained a policy or shaped the plan for later ones" if in_rounds(log) else "trained a policy"
        )
        template = f"{{#}} of the {{#}} episodes {shaped}, or may have, so they do not judge it."
        notes.append(Note.warning("left-out", template, used, log.episodes))
    if own is None:
        notes.append(
            Note.assumption("rule", "The rule was chosen without looking at the episodes that judge it.")
        )
    elif own.metadata.roles.episode is None and not used:
        unsure = "None of these rows trained the policy. With no ids, that is hard to check."
        notes.append(Note.assumption("no-ids", unsure))
    return notes


def _table(
    candidate: Candidate, context: EvaluationContext, batch: bool, otherwise: Otherwise
) -> PolicyTable:
    log = context.log
    if isinstance(candidate, Policy):
        return table_of_policy(candidate, log)
    if callable(candidate):
        return table_of_function(candidate, log, context.task.timing.horizon or log.stats.longest, batch)
    return table_of_rules(candidate, log, otherwise)


def _agreed(learned: Sequence[Policy], setting: str, default: Any) -> Any:
    values = {getattr(policy.metadata, setting) for policy in learned}
    if len(values) > 1:
        raise SurefootError(f"the policies were learned with different values of {setting}; pass --{setting}")
    return values.pop() if values else default


def _name(candidate: Candidate, number: int) -> str:
    return os.fspath(candidate) if isinstance(candidate, str | os.PathLike) else f"policy {number}"
