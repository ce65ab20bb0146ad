"""Reading the actions that the user rules out."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from surefoot.core.notes import Note
from surefoot.core.validation import SurefootError
from surefoot.data.conditions import BLANK
from surefoot.data.forbidden import Ban, Forbidden, as_states
from surefoot.data.log import Dataset
from surefoot.ingest.parsing.conditions import has_sign
from surefoot.ingest.rule_cells import WHEN, RuleCells
from surefoot.ingest.sources.opening import Source, open_table
from surefoot.ingest.sources.table import FormatOptions, SourceTable, fold, listing, nearest, suggestion


def with_forbidden(log: Dataset, source: Source, options: FormatOptions) -> Dataset:
    """The log with those rules. Logged rows that break them stay, as they still show what follows."""
    table, action = _open_rules(log, source, options), log.roles.action
    _refuse_other_columns(table, log)
    cells = RuleCells.of(table, [*log.states.columns, *as_states(action, log.actions).columns])
    bans, warnings = [], dict[tuple[str, str], Note]()
    for row, alternatives in enumerate(cells.by_row(len(cells.cells[0]))):
        for conditions in alternatives:
            what = tuple(condition for condition in conditions if condition.column == action)
            if not what:
                raise SurefootError(
                    f"{table.place_of([row])}: {action} is blank. Each rule names the action that it forbids"
                )
            bans.append(ban := Ban(tuple(part for part in conditions if part not in what), what))
            for kind, doubt in _doubts(ban, log).items():
                text = f"{table.place_of([row])}: {doubt}."
                warnings.setdefault(kind, Note.warning(kind[0], text, subject=kind[1], quotes_data=True))
    for ban in bans:
        for name, sign, values in ban.where:
            if sign == "=" and BLANK in values:
                warnings.pop(("range-on-blanks", name), None)
    forbidden = Forbidden(tuple(dict.fromkeys(bans)))
    allowed = forbidden.allowed(log.states, log.actions)
    if len(stuck := np.flatnonzero(~allowed.any(axis=1))):
        raise SurefootError(
            f"{table.name}: every logged action is forbidden where {log.states.describe(int(stuck[0]))}; "
            "leave at least one"
        )
    if broken := int(log.visits.n @ ~allowed.ravel()[log.visits.keys]):
        warnings["forbidden-rows", ""] = Note.warning(
            "forbidden-rows",
            "{#} of {#} logged rows take a forbidden action. They count toward the logged value, and the "
            "policy never copies them.",
            broken,
            log.rows,
        )
    # Labels that only a rule names are added, so that a policy still knows them in later tables.
    columns = tuple(column.knowing(forbidden.labels(column.name)) for column in log.states.columns)
    return replace(
        log,
        states=replace(log.states, columns=columns),
        forbidden=forbidden,
        sources=log.sources + table.sources,
        notes=(*log.notes, *warnings.values()),
    )


def _doubts(ban: Ban, log: Dataset) -> dict[tuple[str, str], str]:
    """Ways in which a rule may do less than its author meant, by the note's code and column."""
    doubts = {}
    if not ban.actions(log.actions).any():
        first = ban.what[0]
        what = (
            f'{first.column} "{first.values[0]}"' if first.sign == "=" else " and ".join(map(str, ban.what))
        )
        doubts["unlogged-rule", first.column] = f"{what} is never logged, so this rule changes nothing"
    for name, sign, values in ban.where:
        column = log.states.columns[place := log.states.names.index(name)]
        if column.labels is not None:
            if unknown := [value for value in values if value != BLANK and not column.synonyms(value)]:
                close = nearest(unknown[0], column.labels)
                hint = f'; "{close}" is' if close else ""
                doubts["unlogged-rule", name] = f'{name} "{unknown[0]}" is never logged{hint}'
        elif sign not in ("=", "!=") and np.isnan(log.states.values[:, place]).any():
            doubts["range-on-blanks", name] = (
                f'{name} is sometimes blank, and a range never matches a blank; add "or blank" if it should'
            )
    return doubts


def _refuse_other_columns(table: SourceTable, log: Dataset) -> None:
    known = [*log.states.names, log.roles.action]
    for header in table.headers:
        if header and fold(header) not in (*map(fold, known), *WHEN):
            raise SurefootError(
                f'{table.name}: column "{header}" is neither the action nor a state column of {log.name}.'
                f"{suggestion(header, known)} Rules may use: {listing(known)}"
            )
    if not any(map(table.has, WHEN)):
        table.find(log.roles.action, "the forbidden action")


def _open_rules(log: Dataset, source: Source, options: FormatOptions) -> SourceTable:
    if isinstance(source, str) and has_sign(source) and not Path(source).suffix[1:].isalpha():
        source = source if os.path.exists(source) else [source]  # noqa: PTH110
    if isinstance(source, list | tuple) and source and all(isinstance(rule, str) for rule in source):
        source = {next(name for name in WHEN if name not in map(fold, log.states.names)): source}
    elif isinstance(source, Mapping) and not {fold(log.roles.action), *WHEN} & {fold(str(k)) for k in source}:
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
