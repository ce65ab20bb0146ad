"""A policy that the user wrote as a table. It may cover only some cases, and may shift today's amounts."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

import numpy as np

from surefoot.core.arrays import Floats, Ints
from surefoot.core.validation import SurefootError
from surefoot.data.conditions import Conjunction, can_hold, where
from surefoot.data.schema import Column, Label, Roles, States
from surefoot.ingest.parsing.cells import Cells, number_in, spell
from surefoot.ingest.parsing.coding import action_use, coded_states, distinct_rows, match_actions, own_column
from surefoot.ingest.parsing.shifts import AS_TODAY, Shift, shift_in
from surefoot.ingest.rule_cells import WHEN, RuleCells, has_decimal_commas, with_points
from surefoot.ingest.sources.opening import Source, open_table
from surefoot.ingest.sources.table import FormatOptions, SourceTable, Use, fold, listing, nearest
from surefoot.ingest.steps import STEP, step_is_time, steps_in

RECOMMENDED = "recommended_action"
PROBABILITY = "probability"
SUM_TOLERANCE = 0.011
"""Lets thirds be written as 0.33."""
NO_RULE = -1
FEW_AMOUNTS = 20
"""Among more amounts than this, one that lies between those logged is judged by its neighbours."""
MAX_COMPARED = 100
"""Rules are checked for hiding one another pair by pair, so only in tables that a person may have written."""


@dataclass(frozen=True, eq=False)
class ListedCases:
    """Rule i is for `states[i]`, at the 0-based `step[i]` if given. No two are for the same case."""

    states: States
    step: Ints | None

    @property
    def last_step(self) -> int | None:
        return None if self.step is None else int(self.step.max())

    def rule_for(self, states: States, step: Ints) -> Ints:
        states = states.recode(self.states.columns)
        if self.step is None:
            return self.states.find(states)
        return _with_step(self.states, self.step).find(_with_step(states, step))


@dataclass(frozen=True, eq=False)
class ConditionalCases:
    """Rule i is for the cases that meet any of `alternatives[i]`, and no earlier rule."""

    alternatives: list[list[Conjunction]]
    first_step: int | None
    """What conditions call the first step; None if `step` is one of the state columns."""

    @property
    def last_step(self) -> int | None:
        if self.first_step is None:
            return None
        conditions = (condition for rule in self.alternatives for parts in rule for condition in parts)
        ends = [high for condition in conditions if condition.column == STEP for _, high in condition.spans]
        return int(np.clip(max(ends) - self.first_step, 0, 2**31)) if ends else None

    def rule_for(self, states: States, step: Ints) -> Ints:
        cases = states if self.first_step is None else _with_step(states, step + self.first_step)
        found = np.full(len(states), NO_RULE)
        for rule, alternatives in reversed(list(enumerate(self.alternatives))):
            for conditions in alternatives:
                found[where(conditions, cases)] = rule
        return found


@dataclass(frozen=True, eq=False)
class RuleTable:
    """Rule i applies `shifts[i]` to today's action or, if that is None, draws by `probabilities[i]`."""

    cases: ListedCases | ConditionalCases
    probabilities: Floats
    shifts: tuple[Shift | None, ...]
    sources: tuple[Path, ...] = ()

    @property
    def n_stages(self) -> int:
        """Steps from `n_stages` − 1 on all get the same rules. It may be far more than any episode has."""
        return 1 if self.cases.last_step is None else self.cases.last_step + 2

    def rule_for(self, states: States, step: Ints, *, hold_last: bool = False) -> Ints:
        """Each case's rule, or NO_RULE. With `hold_last`, the last listed step serves later ones too."""
        if hold_last and isinstance(self.cases, ListedCases):
            step = np.minimum(step, self.cases.last_step or 0)
        return self.cases.rule_for(states, step)


def read_rule_table(
    source: Source,
    roles: Roles,
    logged: States,
    actions: Sequence[Label],
    **options: Unpack[FormatOptions],
) -> RuleTable:
    """Read rules that give an action, an action and its `probability`, or a probability for each action."""
    table = open_table(source, options)
    _refuse_misspelt(table, logged.columns, roles)
    own_step = STEP in map(fold, logged.names)
    first_step = None if own_step else (step_is_time(roles) and roles.first_step) or 0
    cells = RuleCells.of(table, logged.columns if own_step else (*logged.columns, Column(STEP)))
    if action_name := next(filter(table.has, (RECOMMENDED, roles.action, "action")), None):
        wanted = [(action_name, action_use(actions)), *([(PROBABILITY, Use.NUMBER)] * table.has(PROBABILITY))]
    else:
        wide = _action_columns(table, roles, [column for column in cells.named if column], actions)
        wanted = [(name, Use.NUMBER) for name in wide]
    chosen = table.fetch(wanted, as_written=True)  # or +2 would come back as 2
    if (rows := len(chosen[0])) == 0:
        raise SurefootError(f"{table.name} has no rows")
    cases, rule = (_conditional if _has_conditions(cells, logged) else _listed)(cells, rows, first_step)
    names = listing(column.name for column in cells.cells) or "nothing, as no state column is named"

    probabilities = np.zeros((rule.max() + 1, len(actions)))
    shifts: list[Shift | None] = [None] * len(probabilities)
    if action_name is None:
        for column, action in zip(chosen, wide.values()):
            probabilities[:, action] = _agreed(column, _probabilities(column), rule, names)
    else:
        taken, used = _actions(chosen[0], roles, actions, has_decimal_commas(table))
        if len(chosen) == 1:
            taken = _agreed(chosen[0], taken, rule, names)
            probabilities[plain := np.flatnonzero(taken < len(actions)), taken[plain]] = 1
            shifts = [None if place < 0 else used[place] for place in (taken - len(actions)).tolist()]
        else:
            chosen[0].refuse(taken >= len(actions), "cannot have a probability", "Name the action itself")
            pairs, pair = np.unique(rule * len(actions) + taken, return_inverse=True)
            probabilities.flat[pairs] = _agreed(chosen[1], _probabilities(chosen[1]), pair, names)
    sums = np.where([shift is None for shift in shifts], probabilities.sum(axis=1), 1)
    if (wrong := (np.abs(sums - 1) > SUM_TOLERANCE)[rule]).any():
        row = int(wrong.argmax())
        case = ", ".join(f"{column.name}={column.text_at(row)}" for column in cells.cells) or "every state"
        raise SurefootError(
            f"{chosen[0].where(row)}: the probabilities for {case} sum to {sums[rule[row]]:.6g}, not 1. "
            f"The log's actions are: {listing(actions)}"
        )
    return RuleTable(cases, probabilities / sums[:, None], tuple(shifts), table.sources)


def _has_conditions(cells: RuleCells, logged: States) -> bool:
    """A blank stands for any value, unless the log has blanks of its own in that column."""
    blanks = {name: np.isnan(column).any() for name, column in zip(logged.names, logged.values.T)}
    return cells.has_conditions or any(
        part.blank().any() and not blanks.get(part.name) for part in cells.cells
    )


def _listed(cells: RuleCells, rows: int, first_step: int | None) -> tuple[ListedCases, Ints]:
    """The cases, and each row's rule."""
    named, parts, step = [column for column in cells.named if column], list(cells.cells), None
    if first_step is not None and named and named[-1].name == STEP:
        step, named = steps_in(parts.pop(), first_step), named[:-1]
    states = coded_states(parts, tuple(map(own_column, parts, named)), rows)
    example, rule = distinct_rows([*states.values.T, *([] if step is None else [step])], rows)
    return ListedCases(states.take(example), None if step is None else step[example]), rule


def _conditional(cells: RuleCells, rows: int, first_step: int | None) -> tuple[ConditionalCases, Ints]:
    places: dict[tuple[Conjunction, ...], int] = {}
    rule = np.array([places.setdefault(tuple(row), len(places)) for row in cells.by_row(rows)])
    alternatives = [list(row) for row in places]
    for later, own in enumerate(alternatives[:MAX_COMPARED]):
        for earlier, theirs in enumerate(alternatives[:later]):
            if all(any(_implies(mine, other, cells.columns) for other in theirs) for mine in own):
                place = cells.cells[0].where(int((rule == earlier).argmax()), int((rule == later).argmax()))
                raise SurefootError(
                    f"{place}: the first rule that fits a case is used, so the later one never would be. "
                    "Put the narrower rule first"
                )
    return ConditionalCases(alternatives, first_step), rule


def _implies(given: Conjunction, wanted: Conjunction, columns: Sequence[Column]) -> bool:
    met = [(condition, True) for condition in given]
    return can_hold(met, columns) and not any(can_hold([*met, (other, False)], columns) for other in wanted)


def _with_step(states: States, step: Ints) -> States:
    return States((*states.columns, Column(STEP)), np.column_stack([states.values, step]))


def _refuse_misspelt(table: SourceTable, columns: tuple[Column, ...], roles: Roles) -> None:
    """Other columns are ignored, so a misspelt one would silently change the rule."""
    absent = [
        name for name in (*(column.name for column in columns), PROBABILITY, *WHEN) if not table.has(name)
    ]
    known = {fold(column.name) for column in columns} | {fold(f"next_{column.name}") for column in columns}
    known |= set(WHEN)
    for header in table.headers:
        expected = fold(header) in known or fold(header).startswith(f"{PROBABILITY}_")
        if not expected and (close := nearest(header, absent, cutoff=0.8)):
            raise SurefootError(f'{table.name}: the log has no column "{header}". Did you mean "{close}"?')


def _action_columns(
    table: SourceTable, roles: Roles, named: list[Column], actions: Sequence[Label]
) -> dict[str, int]:
    """The action that each column of probabilities is for."""
    prefixes = ("", "p_", "prob_", f"{PROBABILITY}_", f"{roles.action}_")
    found: dict[str, int] = {}
    for header in table.headers:
        labels = [spell(header.removeprefix(prefix)) for prefix in prefixes]
        action = next((place for place in match_actions(labels, actions) if place >= 0), None)
        if action is not None and fold(header) not in (fold(column.name) for column in named):
            if action in found.values():
                raise SurefootError(f'{table.name} has two columns for the action "{actions[action]}"')
            found[header] = action
    if not found:
        raise SurefootError(
            f'{table.name} needs a column "{roles.action}" or "{RECOMMENDED}", or a column of probabilities '
            f"for each of the actions {listing(actions)}. Its columns are: {listing(table.headers)}"
        )
    return found


def _actions(
    cells: Cells, roles: Roles, actions: Sequence[Label], decimal_commas: bool
) -> tuple[Ints, list[Shift]]:
    """Each cell's place among `actions` and then the shifts; and those shifts."""
    labels, places = cells.as_text()
    amounts = roles.action not in roles.categorical and not any(
        isinstance(action, str | bool) for action in actions
    )
    signed = amounts and min(map(float, actions)) < 0
    found, shifts = match_actions(labels, actions), dict[Shift, int]()
    for place, label in enumerate(labels):
        shift = shift_in(with_points(label, decimal_commas), signed_amounts=signed)
        if amounts and not shift and found[place] < 0 and (roles.levels or len(actions) > FEW_AMOUNTS):
            number = number_in(label)
            inside = number is not None and float(min(actions)) <= number <= float(max(actions))
            shift = Shift(0.0, number or 0.0) if inside else None
        if shift and (amounts or (shift == AS_TODAY and found[place] < 0)):
            found[place] = len(actions) + shifts.setdefault(shift, len(shifts))
    action = np.array(found)[places]
    cells.refuse(
        action < 0,
        "is never logged, so its worth cannot be judged",
        f"The log's actions are: {listing(actions)}",
    )
    return action, list(shifts)


def _probabilities(cells: Cells) -> Floats:
    probabilities = np.nan_to_num(cells.numbers(), nan=0.0)
    cells.refuse((probabilities < 0) | (probabilities > 1), "is not a probability from 0 to 1")
    return probabilities


def _agreed(cells: Cells, values: np.ndarray, group: Ints, cases: str) -> np.ndarray:
    """The one value that all rows of each group give."""
    first = np.unique(group, return_index=True)[1]
    if (differs := values != values[first][group]).any():
        row = int(differs.argmax())
        other = int(first[group[row]])
        raise SurefootError(
            f'{cells.where(other, row)}: {cells.name} is "{cells.text_at(other)}" and "{cells.text_at(row)}" '
            f"for the same case. Cases are told apart by {cases}"
        )
    return values[first]
