"""Reading the rows that a policy is to act on, whole or a slice at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Unpack

import numpy as np

from surefoot.core.arrays import Ints, stable_order
from surefoot.core.validation import SurefootError
from surefoot.data.schema import Column, Roles, States
from surefoot.ingest import shuffle
from surefoot.ingest.ordering import arrange, ids_of, refuse_equal_times
from surefoot.ingest.parsing.cells import Cells
from surefoot.ingest.parsing.coding import as_integers, code, coded_states, distinct_states, use_of
from surefoot.ingest.parsing.dates import times_of
from surefoot.ingest.sources.duckdb import DatabaseTable
from surefoot.ingest.sources.opening import Source, open_table
from surefoot.ingest.sources.slices import Slice, slices_of
from surefoot.ingest.sources.table import FormatOptions, SourceTable, Use, fold, listing
from surefoot.partition.store import Result, Store

STEP = "step"
MANY_ROWS = 1000

SMALL_FILES = 5e6
"""Bytes of text that are not worth slicing."""


@dataclass(frozen=True, eq=False)
class InferenceRows:
    """A table's rows in its own order. Row i is in state `state[i]` of `states`, which may repeat."""

    states: States
    state: Ints
    step: Ints | None = None
    sources: tuple[Path, ...] = ()


def read_rows(
    source: Source,
    columns: tuple[Column, ...],
    roles: Roles,
    *,
    steps: bool,
    **options: Unpack[FormatOptions],
) -> InferenceRows:
    """The states of `source` coded as `columns`, and each row's 0-based step if `steps`.

    An array or list with no names is taken to hold the state columns in order.
    """
    if isinstance(source, list | tuple) and not (source and isinstance(source[0], Mapping)):
        source = np.array(source, dtype=object)
    if isinstance(source, np.ndarray):
        source = _name_columns(source, columns)
    return rows_of(open_table(source, options), columns, roles, steps)


def rows_of(table: SourceTable, columns: tuple[Column, ...], roles: Roles, steps: bool) -> InferenceRows:
    parts = table.fetch([(column.name, use_of(column)) for column in columns])
    rows = len(parts[0])
    step = _steps(table, roles) if steps else None
    if step is not None and len(step) != rows:
        raise SurefootError(f"{table.name} has {rows:,} states but {len(step):,} steps")
    if rows < MANY_ROWS or (merged := _merged(parts, columns)) is None:
        return InferenceRows(coded_states(parts, columns, rows), np.arange(rows), step, table.sources)
    return InferenceRows(*merged, step, table.sources)


def _merged(parts: Sequence[Cells], columns: tuple[Column, ...]) -> tuple[States, Ints] | None:
    """The distinct states, so that each is decided once; None for measurements, which seldom repeat."""
    if any(cells.labels is None and as_integers(cells.values[:MANY_ROWS]) is None for cells in parts):
        return None
    return distinct_states(columns, [code(cells, column) for cells, column in zip(parts, columns)])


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


def _steps(table: SourceTable, roles: Roles) -> Ints:
    if wanted := history_columns(table, roles):
        return steps_within_episodes(table.fetch(wanted), roles, table.options.get("date_format"))
    if table.has(STEP) and not step_is_time(roles):
        return steps_in(table.fetch([(STEP, Use.NUMBER)])[0])
    if roles.time and table.has(roles.time) and roles.first_step is not None:
        return steps_in(table.fetch([(roles.time, Use.NUMBER)])[0], roles.first_step)
    history = " and ".join(f'"{name}"' for name in (roles.episode, roles.time) if name)
    ways = [] if step_is_time(roles) and roles.first_step != 0 else [f'a column "{STEP}" that counts from 0']
    ways += [f"each episode's rows so far, with {history}"] if roles.episode else []
    raise SurefootError(
        f"{table.name}: this policy depends on the step, so it needs {', or '.join(ways)}. "
        f"Its columns are: {listing(table.headers)}"
    )


def steps_within_episodes(history: Sequence[Cells], roles: Roles, date_format: str | None) -> Ints:
    episode, *time = history
    if len(episode) == 0:
        return np.zeros(0, dtype=np.int64)
    times = times_of(time[0], date_format) if time else None
    order, offsets = arrange(ids_of(episode).order, times)
    order = np.arange(len(episode)) if order is None else order
    if times is not None:
        # Where time counted the log's steps, a row needs no history to say its step.
        if roles.first_step is not None and times.dtype.kind in "iuf":
            return steps_in(time[0], roles.first_step)
        refuse_equal_times(time[0].take(order), times[order], offsets, episode.take(order))
    steps = np.empty(len(order), dtype=np.int64)
    steps[order] = np.arange(len(order)) - np.repeat(offsets[:-1], np.diff(offsets))
    return steps


def _name_columns(array: np.ndarray, columns: tuple[Column, ...]) -> dict[str, np.ndarray]:
    if array.dtype.names:
        return {name: array[name] for name in array.dtype.names}
    rows = array.reshape(-1, 1) if array.ndim < 2 and len(columns) == 1 else np.atleast_2d(array)
    if rows.shape[1:] != (len(columns),):
        names = listing(column.name for column in columns)
        raise SurefootError(f"expected an array with the columns {names}, but got one of shape {array.shape}")
    return {column.name: rows[:, place] for place, column in enumerate(columns)}


class Batch(NamedTuple):
    rows: InferenceRows
    first: int
    """Its place in the table."""


@dataclass(frozen=True)
class Batches:
    store: Store | None
    items: list[Any]
    read: Callable[[Any], Batch]

    def map(self, work: Callable[[Batch], Result]) -> Iterator[Result]:
        read = self.read
        return (self.store.map if self.store else map)(lambda item: work(read(item)), self.items)


def batches_of(
    table: SourceTable, columns: tuple[Column, ...], roles: Roles, steps: bool, store: Store
) -> Batches:
    slices: list[Slice] = []
    if isinstance(table, DatabaseTable) and not (store.local and _is_small(table)):
        timing = [name for name in ("step", roles.episode, roles.time) if steps and name and table.has(name)]
        slices = slices_of(table, [*(column.name for column in columns), *timing], store)
    if not slices:
        return Batches(None, [table], lambda whole: Batch(rows_of(whole, columns, roles, steps), 0))
    if not (steps and history_columns(table, roles)):
        return Batches(store, slices, lambda part: Batch(rows_of(part, columns, roles, steps), part.first))
    # A row's step is its place in its episode, so rows are dealt by episode, and their steps dealt back.
    by_episode = store.deal(partial(_by_episode, roles, len(slices)), slices, len(slices))
    firsts = [part.first for part in slices]
    by_slice = store.deal(partial(_steps_by_slice, table, roles, firsts), by_episode, len(slices))
    items = [[part, found] for part, found in zip(slices, by_slice)]
    return Batches(store, items, partial(_with_steps, columns, roles))


def _is_small(table: SourceTable) -> bool:
    return (
        table.delimiter is not None
        and all(path.suffix.lower() != ".gz" for path in table.sources)
        and sum(path.stat().st_size for path in table.sources) < SMALL_FILES
    )


def _by_episode(roles: Roles, hands: int, part: Slice) -> list[shuffle.Piece]:
    cells = part.fetch(history_columns(part, roles))
    return shuffle.cut(cells, cells[0], part.first, hands)


def _steps_by_slice(
    table: SourceTable, roles: Roles, firsts: list[int], pieces: list[shuffle.Piece]
) -> list[Ints]:
    cells = shuffle.join(pieces, table)
    rows = np.asarray(cells[0].table_rows)
    found = np.array([rows, steps_within_episodes(cells, roles, table.options.get("date_format"))])
    return np.split(found, np.searchsorted(rows, firsts[1:]), axis=1)


def _with_steps(columns: tuple[Column, ...], roles: Roles, item: list[Any]) -> Batch:
    part, (rows, steps) = item[0], np.hstack(item[1])
    return Batch(replace(rows_of(part, columns, roles, False), step=steps[stable_order(rows)]), part.first)
