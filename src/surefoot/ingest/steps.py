"""Which step of its episode each row to act on is at."""

from collections.abc import Sequence

import numpy as np

from surefoot.core.arrays import Ints
from surefoot.core.validation import SurefootError
from surefoot.data.schema import Roles
from surefoot.ingest.ordering import arrange, ids_of, refuse_equal_times
from surefoot.ingest.parsing.cells import Cells
from surefoot.ingest.parsing.dates import times_of
from surefoot.ingest.sources.table import SourceTable, Use, fold, listing

STEP = "step"
MAX_LONE = 0.95
"""If more of the episodes have a single row, the table shows where each is now, and not how it got there."""


def steps_of(table: SourceTable, roles: Roles) -> Ints:
    """From 0."""
    if wanted := history_columns(table, roles):
        return steps_within_episodes(table.fetch(wanted), roles, table)
    if counter := step_counter(table, roles):
        return steps_in(table.fetch([(counter[0], Use.NUMBER)])[0], counter[1])
    raise _no_step(table, roles, f"Its columns are: {listing(table.headers)}")


def tells_steps(table: SourceTable, roles: Roles) -> bool:
    return bool(history_columns(table, roles) or step_counter(table, roles))


def steps_in(cells: Cells, first: int = 0) -> Ints:
    """A column that counts steps from `first`, as 0-based steps."""
    numbers = cells.numbers() - first
    wrong = ~((numbers >= 0) & (numbers < 2**53) & (numbers == np.floor(numbers)))
    cells.refuse(wrong, f"is not a whole number from {first} up")
    return numbers.astype(np.int64)


def step_is_time(roles: Roles) -> bool:
    """Whether the log had its own meaning for a column named `step`, which such a column then keeps."""
    return roles.time is not None and roles.episode is not None and fold(roles.time) == STEP


def history_columns(table: SourceTable, roles: Roles) -> list[tuple[str, Use]]:
    """The episode and any time, if a row's step must be worked out from its episode's other rows."""
    if not roles.episode or (table.has(STEP) and not step_is_time(roles)):
        return []
    wanted = [(roles.episode, Use.TEXT), *([(roles.time, Use.TIME)] if roles.time else [])]
    return wanted if all(table.has(name) for name, _ in wanted) else []


def steps_within_episodes(history: Sequence[Cells], roles: Roles, table: SourceTable) -> Ints:
    episode, *time = history
    if len(episode) == 0:
        return np.zeros(0, dtype=np.int64)
    times = times_of(time[0], table.options.get("date_format")) if time else None
    order, offsets = arrange(ids_of(episode).order, times)
    order = np.arange(len(episode)) if order is None else order
    if times is not None:
        # Where time counted the log's steps, a row needs no history to say its step.
        if roles.first_step is not None and times.dtype.kind in "iuf":
            return steps_in(time[0], roles.first_step)
        refuse_equal_times(time[0].take(order), times[order], offsets, episode.take(order))
    if np.mean(np.diff(offsets) == 1) > MAX_LONE:
        raise _no_step(table, roles, f"It has one row for each {roles.episode}, which could be at any step")
    steps = np.empty(len(order), dtype=np.int64)
    steps[order] = np.arange(len(order)) - np.repeat(offsets[:-1], np.diff(offsets))
    return steps


def step_counter(table: SourceTable, roles: Roles) -> tuple[str, int] | None:
    """A column that counts steps, and what it counts from."""
    if table.has(STEP) and not step_is_time(roles):
        return STEP, 0
    if roles.time and table.has(roles.time) and roles.first_step is not None:
        return roles.time, roles.first_step
    return None


def _no_step(table: SourceTable, roles: Roles, found: str) -> SurefootError:
    history = " and ".join(f'"{name}"' for name in (roles.episode, roles.time) if name)
    ways = [] if step_is_time(roles) and roles.first_step != 0 else [f'a column "{STEP}" that counts from 0']
    ways += [f"each episode's rows so far, with {history}"] if roles.episode else []
    return SurefootError(
        f"{table.name}: this policy depends on the step, so it needs {', or '.join(ways)}. {found}"
    )
