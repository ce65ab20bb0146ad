"""Reading the rows that a policy is to act on, whole or a slice at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import Any, NamedTuple, Unpack

import numpy as np

from surefoot.core.arrays import Ints, stable_order
from surefoot.core.validation import SurefootError
from surefoot.data.labels import form_of
from surefoot.data.schema import UNKNOWN_LABEL, Column, Roles, States
from surefoot.ingest import shuffle
from surefoot.ingest.history import lacks_history, rebuild_history
from surefoot.ingest.parsing.cells import Cells
from surefoot.ingest.parsing.coding import as_integers, code, coded_states, distinct_states, use_of
from surefoot.ingest.sources.duckdb import DatabaseTable
from surefoot.ingest.sources.opening import Source, open_table
from surefoot.ingest.sources.slices import Slice, slices_of
from surefoot.ingest.sources.table import FormatOptions, SourceTable, Use, listing
from surefoot.ingest.steps import STEP, history_columns, steps_of, steps_within_episodes
from surefoot.partition.store import Result, Store

MANY_ROWS = 1000
"""From here on it pays to decide each distinct state once."""

SMALL_FILES = 5e6
"""Bytes of text that are not worth slicing."""


class UnknownLabelWarning(UserWarning):
    """A row to act on has a label that the policy does not know."""


class Strangers(NamedTuple):
    """The labels in a column that the policy does not know, and a message that names the first."""

    column: str
    labels: list[str]
    warning: str


@dataclass(frozen=True, eq=False)
class InferenceRows:
    """A table's rows in its own order. Row i is in state `state[i]` of `states`, which may repeat."""

    states: States
    state: Ints
    step: Ints | None = None
    strangers: tuple[Strangers, ...] = ()


def read_rows(
    source: Source,
    columns: tuple[Column, ...],
    roles: Roles,
    *,
    steps: bool,
    **options: Unpack[FormatOptions],
) -> InferenceRows:
    """The states of `source` coded as `columns`, and each row's 0-based step if `steps`."""
    return rows_of(open_rows(source, columns, options), columns, roles, steps)


def open_rows(source: Source, columns: tuple[Column, ...], options: FormatOptions) -> SourceTable:
    """An array or list with no names is taken to hold the state columns in order."""
    if isinstance(source, list | tuple) and not (source and isinstance(source[0], Mapping)):
        source = np.array(source, dtype=object)
    if isinstance(source, np.ndarray):
        source = _name_columns(source, columns)
    return open_table(source, options)


def rows_of(table: SourceTable, columns: tuple[Column, ...], roles: Roles, steps: bool) -> InferenceRows:
    if lacks_history(table, columns, roles):
        return _with_history(table, columns, roles, steps)
    parts = table.fetch([(column.name, use_of(column)) for column in columns]) if columns else []
    rows = len(parts[0]) if parts else _rows_in(table)
    step = steps_of(table, roles) if steps else None
    if step is not None and len(step) != rows:
        raise SurefootError(f"{table.name} has {rows:,} states but {len(step):,} steps")
    labelled = [(cells, column) for cells, column in zip(parts, columns) if column.labels is not None]
    strangers = tuple(found for both in labelled for found in _strangers(*both))
    if rows < MANY_ROWS or not parts or (merged := _merged(parts, columns)) is None:
        return InferenceRows(coded_states(parts, columns, rows), np.arange(rows), step, strangers)
    return InferenceRows(*merged, step, strangers)


def _with_history(
    table: SourceTable, columns: tuple[Column, ...], roles: Roles, steps: bool
) -> InferenceRows:
    states, own, warning = rebuild_history(table, columns, roles, _rows_in(table))
    strangers = [found for both in own if both[1].labels is not None for found in _strangers(*both)]
    strangers += [Strangers("", [], warning)] if warning else []
    step = steps_of(table, roles) if steps else None
    return InferenceRows(states, np.arange(len(states)), step, tuple(strangers))


def _rows_in(table: SourceTable) -> int:
    """For a policy with no state. A table with no columns stands for one case."""
    return len(table.load([(0, Use.TEXT)], as_written=True)[0][0]) if table.headers else 1


def _merged(parts: Sequence[Cells], columns: tuple[Column, ...]) -> tuple[States, Ints] | None:
    """The distinct states, so that each is decided once; None for measurements, which seldom repeat."""
    if any(cells.labels is None and as_integers(cells.values[:MANY_ROWS]) is None for cells in parts):
        return None
    return distinct_states(columns, [code(cells, column) for cells, column in zip(parts, columns)])


def _strangers(cells: Cells, column: Column) -> Iterator[Strangers]:
    """Labels that the column lacks. One in another form than all of its own is a slip, and is refused."""
    labels, places = cells.as_text()
    unknown = np.array([column.place_of(label) == UNKNOWN_LABEL for label in labels], dtype=np.bool_)
    if not unknown.any():
        return
    if form := form_of(column.labels or ()):
        misfit = unknown & np.array([not form[1].fullmatch(label) for label in labels])
        cells.refuse(misfit[places], f"is not {form[0]}, as this column was in the policy's log")
    advice = "It is new, misspelt, or was too rare to keep, so the advice for it is a guess"
    complaint = cells.complaint(unknown[places], "is not a label that the policy knows", advice)
    yield Strangers(column.name, list(compress(labels, unknown)), complaint)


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
    table: SourceTable, columns: tuple[Column, ...], roles: Roles, steps: bool, store: Store, more: int = 0
) -> Batches:
    """Slices are made smaller to leave room for `more` columns of results."""
    slices: list[Slice] = []
    # A row's past may be anywhere in the table, so that is then read whole.
    sliced = columns and not lacks_history(table, columns, roles)
    if sliced and isinstance(table, DatabaseTable) and not (store.local and _is_small(table)):
        timing = [name for name in (STEP, roles.episode, roles.time) if steps and name and table.has(name)]
        wanted = [*(column.name for column in columns), *timing]
        slices = slices_of(table, wanted + wanted[:1] * more, store)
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
    found = np.array([rows, steps_within_episodes(cells, roles, table)])
    return np.split(found, np.searchsorted(rows, firsts[1:]), axis=1)


def _with_steps(columns: tuple[Column, ...], roles: Roles, item: list[Any]) -> Batch:
    part, (rows, steps) = item[0], np.hstack(item[1])
    return Batch(replace(rows_of(part, columns, roles, False), step=steps[stable_order(rows)]), part.first)
