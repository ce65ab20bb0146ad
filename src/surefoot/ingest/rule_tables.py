"""Tables that users write: a policy of their own, and the actions that they rule out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

import numpy as np

from surefoot.core.arrays import Floats, Ints
from surefoot.core.notes import Note
from surefoot.core.validation import SurefootError
from surefoot.data.log import Dataset
from surefoot.data.schema import Column, Forbidden, Label, Roles, States
from surefoot.ingest.inference_rows import STEP, step_is_time, steps_in
from surefoot.ingest.parsing.cells import Cells, spell
from surefoot.ingest.parsing.coding import (
    action_use,
    coded_states,
    distinct_rows,
    match_actions,
    own_column,
    use_of,
)
from surefoot.ingest.sources.opening import Source, open_table
from surefoot.ingest.sources.table import FormatOptions, SourceTable, Use, fold, listing, nearest, suggestion

RECOMMENDED = "recommended_action"
PROBABILITY = "probability"
SUM_TOLERANCE = 0.011
"""Lets thirds be written as 0.33."""


@dataclass(frozen=True, eq=False)
class RuleTable:
    """Rule i takes each action with `probabilities[i]` in `states[i]`, at the 0-based `step[i]` if given.

    `states` has only the columns that the table named, and no two rules are for the same case.
    """

    states: States
    step: Ints | None
    probabilities: Floats
    sources: tuple[Path, ...] = ()


def read_rule_table(
    source: Source,
    roles: Roles,
    columns: tuple[Column, ...],
    actions: Sequence[Label],
    **options: Unpack[FormatOptions],
) -> RuleTable:
    """Read rules that give an action, an action and its `probability`, or a probability for each action."""
    table = open_table(source, options)
    named = [column for column in columns if table.has(column.name)]
    _refuse_misspelt(table, columns, roles)
    by_step = table.has(STEP) and STEP not in (fold(column.name) for column in columns)
    action_name = next(filter(table.has, (RECOMMENDED, roles.action, "action")), None)
    if action_name is None:
        wide = _action_columns(table, roles, named, actions)
        choices = [(name, Use.NUMBER) for name in wide]
    else:
        choices = [
            (action_name, action_use(actions)),
            *([(PROBABILITY, Use.NUMBER)] * table.has(PROBABILITY)),
        ]
    fetched = table.fetch(
        [*choices, *((c.name, use_of(c)) for c in named), *([(STEP, Use.NUMBER)] * by_step)]
    )
    chosen, where, rows = fetched[: len(choices)], fetched[len(choices) :][: len(named)], len(fetched[0])
    if rows == 0:
        raise SurefootError(f"{table.name} has no rows")
    states = coded_states(where, tuple(map(own_column, where, named)), rows)
    step = steps_in(fetched[-1], (step_is_time(roles) and roles.first_step) or 0) if by_step else None
    example, rule = distinct_rows([*states.values.T, *([] if step is None else [step])], rows)
    cases = (
        listing([column.name for column in named] + [STEP] * by_step)
        or "nothing, as no state column is named"
    )

    probabilities = np.zeros((len(example), len(actions)))
    if action_name is None:
        for cells, action in zip(chosen, wide.values()):
            probabilities[:, action] = _agreed(cells, _probabilities(cells), rule, cases)
    elif len(chosen) == 1:
        probabilities[
            np.arange(len(example)), _agreed(chosen[0], _actions(chosen[0], actions), rule, cases)
        ] = 1
    else:
        pairs, pair = np.unique(rule * len(actions) + _actions(chosen[0], actions), return_inverse=True)
        probabilities.flat[pairs] = _agreed(chosen[1], _probabilities(chosen[1]), pair, cases)
    sums = probabilities.sum(axis=1)
    if (wrong := (np.abs(sums - 1) > SUM_TOLERANCE)[rule]).any():
        row = int(wrong.argmax())
        raise SurefootError(
            f"{chosen[0].where(row)}: the probabilities for {states.describe(row) or 'every state'} sum to "
            f"{sums[rule[row]]:.6g}, not 1. The log's actions are: {listing(actions)}"
        )
    step = None if step is None else step[example]
    return RuleTable(states.take(example), step, probabilities / sums[:, None], table.sources)


def _refuse_misspelt(table: SourceTable, columns: tuple[Column, ...], roles: Roles) -> None:
    """Other columns are ignored, so a misspelt one would silently change the rule."""
    absent = [name for name in (*(column.name for column in columns), PROBABILITY) if not table.has(name)]
    known = {fold(column.name) for column in columns} | {fold(f"next_{column.name}") for column in columns}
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


def _actions(cells: Cells, actions: Sequence[Label]) -> Ints:
    labels, places = cells.as_text()
    action = np.array(match_actions(labels, actions))[places]
    cells.refuse(
        action < 0,
        "is never logged, so its worth cannot be judged",
        f"The log's actions are: {listing(actions)}",
    )
    return action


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


def with_forbidden(log: Dataset, source: Source, options: FormatOptions) -> Dataset:
    """The log with those rules. Logged rows that break them stay, as they still show what follows."""
    table = _open_rules(log, source, options)
    known = [*log.states.names, log.roles.action]
    for header in table.headers:
        if header and fold(header) not in map(fold, known):
            raise SurefootError(
                f'{table.name}: column "{header}" is neither the action nor a state column of {log.name}.'
                f"{suggestion(header, known)} Rules may use: {listing(known)}"
            )
    table.find(log.roles.action, "the forbidden action")
    named = [column for column in log.states.columns if table.has(column.name)]
    action, *where = table.fetch(
        [(log.roles.action, action_use(log.actions)), *((c.name, use_of(c)) for c in named)]
    )
    action.refuse(action.blank(), advice="Each rule names the action that it forbids")
    labels, places = action.as_text()
    matched = np.array(match_actions(labels, log.actions), dtype=np.int64)[places]
    columns = tuple(own_column(cells, column) for cells, column in zip(where, named))
    rules = coded_states(where, columns, len(action))

    warnings = []
    if (matched < 0).any():
        warnings.append(
            action.warning("unlogged-rule", matched < 0, "is never logged, so this rule changes nothing")
        )
    for cells, column, values in zip(where, named, rules.recode(tuple(named)).values.T):
        if column.labels is not None and (values < 0).any():
            warnings.append(
                cells.warning(
                    "unlogged-rule", values < 0, "is never logged, so this rule matches no logged state"
                )
            )
    kept = np.flatnonzero(matched >= 0)
    forbidden = Forbidden(rules.take(kept), tuple(log.actions[place] for place in matched[kept]))
    allowed = forbidden.allowed(log.states, log.actions)
    stuck = np.flatnonzero(~allowed.any(axis=1))
    if len(stuck):
        raise SurefootError(
            f"{table.name}: every logged action is forbidden where {log.states.describe(int(stuck[0]))}; "
            "leave at least one"
        )
    if broken := int(log.visits.n @ ~allowed.ravel()[log.visits.keys]):
        warnings.append(
            Note.warning(
                "forbidden-rows",
                "{#} of {#} logged rows take a forbidden action. They count toward the logged "
                "value, and the policy never copies them.",
                broken,
                log.rows,
            )
        )
    return replace(
        log,
        states=_knowing_labels(log.states, columns),
        forbidden=forbidden,
        sources=log.sources + table.sources,
        notes=(*log.notes, *warnings),
    )


def _knowing_labels(states: States, named: tuple[Column, ...]) -> States:
    """Labels that only a rule names are added, so that a policy still knows them in later tables."""
    more = {column.name: column.labels or () for column in named}
    columns = tuple(
        column
        if column.labels is None
        else replace(column, labels=tuple(dict.fromkeys(column.labels + more.get(column.name, ()))))
        for column in states.columns
    )
    return replace(states, columns=columns)


def _open_rules(log: Dataset, source: Source, options: FormatOptions) -> SourceTable:
    if isinstance(source, Mapping) and fold(log.roles.action) not in (fold(str(key)) for key in source):
        if len(log.states.columns) > 1:
            raise SurefootError(
                f'with several state columns, --forbidden must be a table with a column "{log.roles.action}"'
            )
        pairs = [(state, action) for state, given in source.items() for action in _several(given)]
        source = {
            log.states.names[0]: [state for state, _ in pairs],
            log.roles.action: [action for _, action in pairs],
        }
    # The sheet and the header's row describe the log's file alone.
    table = open_table(source, {"decimal": options.get("decimal"), "encoding": options.get("encoding")})
    if not table.sources:
        table.name = "the forbidden actions"
    return table


def _several(given: object) -> list[object]:
    return list(given) if isinstance(given, list | tuple | set | frozenset | range | np.ndarray) else [given]
