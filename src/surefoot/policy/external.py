"""A policy's answers for a log that it may not have come from: learned, a table of rules or a function."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from surefoot.core.arrays import Bools, Floats, Ints, factorize, group_sum
from surefoot.core.validation import SurefootError
from surefoot.data.amounts import nearest_level
from surefoot.data.log import Dataset
from surefoot.ingest.parsing.coding import as_columns
from surefoot.ingest.parsing.shifts import AS_TODAY, Shift, shift_in
from surefoot.ingest.rule_tables import read_rule_table
from surefoot.ingest.sources.opening import Source
from surefoot.policy.base import Policy, PolicyTable

Otherwise = Literal["error", "logged"]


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


@dataclass(frozen=True, eq=False)
class ModifiedPolicyTable(PolicyTable):
    """A modified treatment policy: in some cases it does what is done today, or shifts today's amount."""

    shifts: tuple[Shift | None, ...]
    """For each row of `table`. A row with a shift holds zeros."""

    def changes_nothing(self, log: Dataset) -> bool:
        step, state, _, _ = log.cases(self.n_stages)
        as_today = np.array([shift == AS_TODAY for shift in self.shifts])[self.row(step, state)]
        return bool(as_today.all())


def overridden(policy: PolicyTable, where: Bools, action: int | None) -> PolicyTable:
    """The policy that in those (stages, states) takes `action` instead; with None, what is done today."""
    stages = np.minimum(
        np.arange(max(len(where), policy.n_stages))[:, None], [len(where) - 1, policy.n_stages - 1]
    )
    index = np.where(where[stages[:, 0]], len(policy.table), policy.index[stages[:, 1]].astype(np.int32))
    shifts = policy.shifts if isinstance(policy, ModifiedPolicyTable) else (None,) * len(policy.table)
    table = np.concatenate([policy.table, [np.arange(policy.table.shape[1]) == action]])
    return _with_shifts(index, table, [*shifts, AS_TODAY if action is None else None])


def spelt_out(policy: PolicyTable, log: Dataset) -> PolicyTable:
    """A modified policy as plain probabilities: each state's logged actions, shifted as it says."""
    if not isinstance(policy, ModifiedPolicyTable):
        return policy
    step, state, action, rows = log.cases(policy.n_stages)
    own = np.array([shift is not None for shift in policy.shifts])[rule := policy.row(step, state)]
    factor, offset = np.array([shift or AS_TODAY for shift in policy.shifts])[rule[own]].T
    action, (cases, case) = action[own], factorize((step * len(log.states) + state)[own])
    if (factor != 1).any() or offset.any():
        order = np.argsort(levels := np.array(log.actions, dtype=np.float64))
        action = order[nearest_level(levels[order], levels[action] * factor + offset)]
    width, index = len(log.actions), policy.index.astype(np.int64)
    table = group_sum(case * width + action, rows[own], len(cases) * width).reshape(-1, width)
    index.flat[cases] = len(policy.table) + np.arange(len(cases))
    return PolicyTable(index, np.concatenate([policy.table, table / table.sum(axis=1, keepdims=True)]))


def table_of_rules(source: Source, log: Dataset, otherwise: Otherwise = "error") -> PolicyTable:
    """Rules on some of the state columns, and maybe on the step.

    `otherwise` is for the cases that they omit.
    """
    if isinstance(source, Mapping) and not any(np.ndim(value) for value in source.values()):
        source = _as_table(source, log)
    rules, states = read_rule_table(source, log.roles, log.states, log.actions), log.states
    complete = otherwise == "error"
    stages = range(min(rules.n_stages + (rules.n_stages > 1 and not complete), log.stats.longest))
    index = np.array(
        [rules.rule_for(states, np.full(len(states), step), hold_last=complete) for step in stages]
    )
    step, state, _, _ = log.cases(len(index))
    if complete and len(lacking := np.flatnonzero(index[step, state] < 0)):
        when = "" if rules.n_stages == 1 else f" at step {step[lacking[0]]}"
        raise SurefootError(
            f"the rules give no action for {states.describe(state[lacking[0]])}{when}. "
            "If such cases should go as they do today, pass --otherwise=logged"
        )
    # Without a shift, the row of zeros stands for cases that only a changed policy reaches: they are unseen.
    table = np.concatenate([rules.probabilities, np.zeros((1, len(log.actions)))])
    return _with_shifts(index % len(table), table, [*rules.shifts, None if complete else AS_TODAY])


def _with_shifts(index: Ints, table: Floats, shifts: Sequence[Shift | None]) -> PolicyTable:
    if all(shifts[row] is None for row in np.flatnonzero(np.bincount(index.ravel())).tolist()):
        return PolicyTable(index, table)
    return ModifiedPolicyTable(index, table, tuple(shifts))


def table_of_function(function: Callable[..., Any], log: Dataset, steps: int, batch: bool) -> PolicyTable:
    """Calls `function(state)`, or `function(state, step)` if it needs two arguments.

    `state` is a dict of the state columns, and the answer an action, `{action: probability}` or a
    probability for each of `log.actions`; None does as today. With `batch`, the dict holds arrays, answered
    all at once.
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
            rows = zip(*(column.tolist() for column in columns.values())) if columns else [()]
            given = [function(dict(zip(columns, row)), *step) for row in rows]
        answers += given
    index, table, shifts = _table_of_answers(answers, log)
    return _with_shifts(
        index.reshape(-1, len(log.states)), table, [shifts.get(row) for row in range(len(table))]
    )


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


def _table_of_answers(answers: list[Any], log: Dataset) -> tuple[Ints, Floats, dict[int, Shift]]:
    shifted: dict[Shift, int] = {}
    places = {label: place for place, label in enumerate(log.actions)}
    table, index = list(np.eye(len(places))), np.empty(len(answers), dtype=np.int64)

    def refuse(case: int, why: str) -> SurefootError:
        state = log.states.describe(case % len(log.states))
        return SurefootError(f"the function answered {answers[case]!r} for {state}, {why}")

    for case, answer in enumerate(answers):
        if np.ndim(answer) == 0 and not isinstance(answer, Mapping) and (shift := _shift_in(answer, log)):
            if shift not in shifted:
                shifted[shift] = len(table)
                table.append(np.zeros(len(places)))
            index[case] = shifted[shift]
            continue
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
    return index, np.array(table), {row: shift for shift, row in shifted.items()}


def _shift_in(answer: Any, log: Dataset) -> Shift | None:
    """None is what is done today.

    An amount may be a change such as "-10%", or lie between the logged ones.
    """
    if answer is None or answer in log.actions:
        return AS_TODAY if answer is None else None
    if not log.is_amount:
        return None
    amounts = np.array(log.actions, dtype=np.float64)
    if isinstance(answer, str):
        return shift_in(answer, signed_amounts=False)
    return Shift(0.0, float(answer)) if amounts.min() <= answer <= amounts.max() or log.roles.levels else None
