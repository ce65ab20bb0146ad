"""What the columns with no role say of a table: where its episodes stop, their order, dates and groups."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from surefoot.core.notes import Note
from surefoot.core.validation import SurefootError
from surefoot.data.schema import Roles
from surefoot.ingest.names import STOP_NAMES, TERMINAL_NAMES, TRUNCATED_NAMES, names_a_flag, names_an_id
from surefoot.ingest.roles import RoleCells
from surefoot.ingest.slips.dates import date_that_practice_follows, refuse_wrong_order
from surefoot.ingest.slips.ids import shared_id
from surefoot.ingest.slips.unused import TableTop, TopColumn, codes_of
from surefoot.ingest.sources.table import SourceTable

MIN_RESETS = 5


def survey(
    table: SourceTable, roles: Roles, cells: RoleCells, spread: Iterable[RoleCells], ordered: bool
) -> tuple[Roles, list[Note]]:
    """The roles with any that unused columns plainly play, and a note of each.

    Args:
        cells: Those of the table's top rows, or of all.
        spread: Runs of rows from all through the table, in order. They are read only if need be.
        ordered: Whether episodes depend on earlier ones, so that no date may rearrange them.
    """
    if (top := TableTop.of(table, roles, cells)) is None:
        return roles, []
    found: dict[str, tuple[TopColumn, str]] = {}
    in_episodes = not roles.one_step and bool(roles.episode or roles.one_trajectory)
    if not roles.one_step and (in_episodes or roles.next_state):
        found |= _stop_flags(top)
        flags = {role: column.cells for role, (column, _) in found.items()}
        top = replace(top, cells=replace(top.cells, **flags))  # type: ignore[arg-type]
    if in_episodes and not roles.next_state:
        _refuse_several_runs(top)
        refuse_wrong_order(top)
    if not (ordered or roles.gathered) and (roles.one_step or roles.episode):
        if not roles.date and (column := date_that_practice_follows(top, spread)):
            found["date"] = column, "the date, since the actions taken change with it"
        if not roles.group and (column := shared_id(top)):
            found["group"] = column, "a group, since the episodes that share a value are alike"
    notes = [
        Note.assumption(
            f"found-{role}", f"{column.name} counts as {what}. If it is not, pass --ignore {column.name}."
        )
        for role, (column, what) in found.items()
    ]
    return replace(roles, **{role: column.name for role, (column, _) in found.items()}), notes  # type: ignore[arg-type]


def _stop_flags(top: TableTop) -> dict[str, tuple[TopColumn, str]]:
    roles, found = top.roles, {}
    if roles.last_row and roles.episode:
        return {}
    flags = [column for column in top.unused if _marks_last_rows(top, column)]
    if not (roles.terminal or roles.last_row) and (named := _named(flags, TERMINAL_NAMES)):
        found["terminal"] = named[0], "the flag that ends an episode"
    timeouts = _named(flags, TRUNCATED_NAMES)
    if not timeouts and roles.one_trajectory:
        timeouts = _named(flags, STOP_NAMES)
    if not timeouts and roles.one_trajectory and roles.terminal:
        timeouts = [column for column in flags if _is_time_limit(top, column)]
    if timeouts and not roles.truncated:
        found["truncated"] = timeouts[0], "the flag that cuts an episode off"
    return found


def _named(columns: list[TopColumn], among: tuple[str, ...]) -> list[TopColumn]:
    return [column for column in columns if names_a_flag(column.name, among)]


def _marks_last_rows(top: TableTop, column: TopColumn) -> bool:
    """A terminal flag that is never raised says that every episode was cut off."""
    if top.roles.episode and not names_a_flag(column.name, TERMINAL_NAMES + TRUNCATED_NAMES):
        return False
    if column.flags is None or not column.flags.any():
        return column.flags is not None and bool(column.glance) and names_a_flag(column.name, TERMINAL_NAMES)
    return not (top.roles.episode and (column.flags[top.order][:-1] & ~top.opens[1:]).any())


def _is_time_limit(top: TableTop, column: TopColumn) -> bool:
    """Whether it is raised just when an episode has lasted as many steps as any does."""
    assert column.flags is not None
    flags = column.flags[top.order]
    ends = np.flatnonzero(flags | np.append(top.opens[1:], False))
    lengths, timed_out = np.diff(ends, prepend=-1), flags[ends]
    enough = min(timed_out.sum(), (~timed_out).sum()) >= MIN_RESETS
    return bool(enough and lengths.max() > 1 and (lengths[timed_out] == lengths.max()).all())


def _refuse_several_runs(top: TableTop) -> None:
    """An id that changes in mid-episode, and never comes back."""
    if not top.roles.one_trajectory:
        return
    for column in top.unused:
        if names_an_id(column.name) and not column.is_date:
            codes = codes_of(column.cells)
            moves = np.count_nonzero(top.steps_of(codes.astype(np.float64)))
            if moves and np.count_nonzero(np.diff(codes)) == codes.max() < len(top) / 2:
                raise SurefootError(
                    f"{top.name}: {column.name} changes {moves:,} times within what is read as one run, so "
                    f'rows would lead from one run into the next. Pass --episode "{column.name}" in place of '
                    f'--one-trajectory; or --ignore "{column.name}" if the run does go on'
                )
