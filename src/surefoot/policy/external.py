"""A policy's answers for a log that it may not have come from: learned, a table of rules or a function."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from surefoot.core.arrays import Floats, Ints
from surefoot.core.validation import SurefootError
from surefoot.data.log import Dataset
from surefoot.ingest.parsing.coding import as_columns
from surefoot.ingest.rule_tables import read_rule_table
from surefoot.ingest.sources.opening import Source
from surefoot.policy.base import Policy, PolicyTable


def table_of_policy(policy: Policy, log: Dataset) -> PolicyTable:
    """`log.actions` must include all of the policy's."""
    if lacking := [column.name for column in policy.metadata.columns if column.name not in log.states.names]:
        raise SurefootError(
            f"the policy needs {', '.join(lacking)}, which {log.name} was not read with as state"
        )
    policy_table = policy.tabulate(log.states)
    table = np.zeros((len(policy_table.table), len(log.actions)))
    table[:, [log.actions.index(action) for action in policy.actions]] = policy_table.table
    return PolicyTable(policy_table.index, table)


def table_of_rules(source: Source, log: Dataset) -> PolicyTable:
    """Rules on some of the state columns, and maybe on the step. Every logged case needs one."""
    if isinstance(source, Mapping) and not any(np.ndim(value) for value in source.values()):
        source = _as_table(source, log)
    rules, states = read_rule_table(source, log.roles, log.states, log.actions), log.states
    stages = range(min(rules.n_stages, log.stats.longest))
    index = np.array([rules.rule_for(states, np.full(len(states), step), hold_last=True) for step in stages])
    step, state, _, _ = log.cases(len(index))
    if len(lacking := np.flatnonzero(index[step, state] < 0)):
        when = "" if rules.n_stages == 1 else f" at step {step[lacking[0]]}"
        raise SurefootError(f"the rules give no action for {states.describe(state[lacking[0]])}{when}")
    # A row of zeros stands for the cases that only a changed policy reaches; they count as unseen.
    table = np.concatenate([rules.probabilities, np.zeros((1, len(log.actions)))])
    return PolicyTable(index % len(table), table)


def table_of_function(function: Callable[..., Any], log: Dataset, steps: int, batch: bool) -> PolicyTable:
    """Calls `function(state)`, or `function(state, step)` if it needs two arguments.

    `state` is a dict of the state columns, and the answer an action, `{action: probability}` or a
    probability for each of `log.actions`. With `batch`, the dict holds arrays, answered all at once.
    """
    parameters = inspect.signature(function).parameters.values()
    needed = [p for p in parameters if p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD]
    columns = as_columns(log.states)
    answers: list[Any] = []
    for step in [(step,) for step in range(steps)] if len(needed) > 1 else [()]:
        if batch:
            given = list(function(columns, *step))
            if len(given) != len(log.states):
                raise SurefootError(
                    f"the function gave {len(given):,} answers for {len(log.states):,} states"
                )
        else:
            rows = zip(*(column.tolist() for column in columns.values()))
            given = [function(dict(zip(columns, row)), *step) for row in rows]
        answers += given
    index, table = _table_of_answers(answers, log)
    return PolicyTable(index.reshape(-1, len(log.states)), table)


def _as_table(rules: Mapping[Any, Any], log: Dataset) -> dict[str, list[Any]]:
    """`{state: action}` or `{state: {action: probability}}`; a state of several columns is a tuple."""
    names = [*log.states.names, log.roles.action, "probability"]
    rows = [
        (*(state if isinstance(state, tuple) else (state,)), action, probability)
        for state, answer in rules.items()
        for action, probability in (answer if isinstance(answer, Mapping) else {answer: 1.0}).items()
    ]
    if not rows or any(len(row) != len(names) for row in rows):
        raise SurefootError(f"each rule needs a value for each of {', '.join(log.states.names)}")
    return dict(zip(names, map(list, zip(*rows))))


def _table_of_answers(answers: list[Any], log: Dataset) -> tuple[Ints, Floats]:
    places = {label: place for place, label in enumerate(log.actions)}
    table, index = list(np.eye(len(places))), np.empty(len(answers), dtype=np.int64)

    def refuse(case: int, why: str) -> SurefootError:
        state = log.states.describe(case % len(log.states))
        return SurefootError(f"the function answered {answers[case]!r} for {state}, {why}")

    for case, answer in enumerate(answers):
        named = answer if isinstance(answer, Mapping) else [answer] if np.ndim(answer) == 0 else []
        if not all(label in places for label in named):
            raise refuse(case, f"but the log's actions are {', '.join(map(repr, log.actions))}")
        if isinstance(answer, Mapping):
            answer = [answer.get(label, 0.0) for label in log.actions]
        elif np.ndim(answer) == 0:
            index[case] = places[answer]
            continue
        probabilities = np.asarray(answer, dtype=np.float64)
        if probabilities.shape != (len(places),) or not (
            probabilities.min() >= 0 and abs(probabilities.sum() - 1) < 1e-4
        ):
            raise refuse(case, f"which is not {len(places)} probabilities that sum to 1")
        index[case] = len(table)
        table.append(probabilities / probabilities.sum())
    return index, np.array(table)
