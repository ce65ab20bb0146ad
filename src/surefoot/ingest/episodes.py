"""How a table's rows make up episodes, under each of the layouts that logs come in."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.core.arrays import Bools, Hashes, Ints
from surefoot.core.notes import Note
from surefoot.core.validation import SurefootError
from surefoot.data.schema import Roles
from surefoot.ingest import ordering
from surefoot.ingest import terminals as endings
from surefoot.ingest.parsing.coding import rank
from surefoot.ingest.parsing.dates import times_of, times_or_nan
from surefoot.ingest.roles import RoleCells
from surefoot.ingest.slips.lengths import crowded_ids, without_catch_all_ids
from surefoot.ingest.sources.table import SourceTable

MAX_STEPS = 1_000_000


@dataclass(frozen=True, eq=False)
class Layout:
    """The cells in the log's order, and for each episode what its rows alone do not say."""

    cells: RoleCells
    offsets: Ints
    """Into the decisions."""
    ended: Bools
    keys: Hashes | None = None
    names: NDArray[Any] | None = None
    starts: NDArray[Any] | None = None
    decisions: Ints | None = None
    """The rows of `cells` on which an action is taken; None for all."""
    outcomes: Ints | None = None
    """The row that holds each decision's reward; None for its own."""
    first_step: int | None = None
    lone_rows: bool = False
    """Whether every row is an episode. Such rows are still in the table's order."""
    id_order: Ints | None = None
    bare_transitions: bool = False
    notes: tuple[Note, ...] = ()


def lay_out(table: SourceTable, roles: Roles, cells: RoleCells) -> Layout:
    times = None if cells.time is None else times_of(cells.time, table.options.get("date_format"))
    ids = None if cells.episode is None else ordering.ids_of(cells.episode)
    rows = len(cells.action)
    if roles.one_step:
        return _one_step(cells, ids, times)
    if ids is None and not roles.one_trajectory:
        offsets: Ints = np.arange(rows + 1)
        ended, assumed = _ends(table, roles, cells, None, offsets)
        return Layout(
            cells, offsets, ended, starts=times, lone_rows=True, bare_transitions=True, notes=assumed
        )

    order, offsets = ordering.arrange(np.zeros(rows, dtype=np.int8) if ids is None else ids.order, times)
    if order is not None:
        cells, times = cells.take(order), None if times is None else times[order]
    if cells.episode is not None and "long-episodes" not in roles.accept:
        kept, notes = without_catch_all_ids(cells.episode, offsets)
        if kept is not None:
            rest = lay_out(table, roles, cells.take(np.flatnonzero(kept)))
            return replace(rest, notes=(*rest.notes, *notes))
    if cells.time is not None and times is not None:
        ordering.refuse_equal_times(cells.time, times, offsets, cells.episode)
    if cells.episode is not None:
        _refuse_endless(cells, offsets)
    elif stops := [endings.flags_of(stop) for stop in (cells.terminal, cells.truncated) if stop is not None]:
        flags = stops[0] | stops[-1]
        closes = flags | cells.action.blank() if roles.reward_on_next_row else None
        offsets = ordering.offsets_of(endings.opens_after_flags(flags, closes))
    ended, assumed = _ends(table, roles, cells, times, offsets)
    if times is None and not cells.next_state and len(ended) < rows:
        assumed += (
            Note.assumption(
                "table-order", "With no time column, each episode's rows happened in the table's order."
            ),
        )
    firsts = offsets[:-1]
    unsorted = firsts if order is None else order[firsts]
    layout = Layout(
        cells,
        offsets,
        ended,
        keys=None if ids is None else ids.key_at(unsorted),
        names=None if ids is None else ids.name_at(unsorted),
        starts=None if times is None else times[firsts],
        first_step=None if times is None or ids is None else ordering.first_step_of(times, offsets),
        notes=assumed,
    )
    return _without_closing_rows(table, layout) if roles.reward_on_next_row else layout


def dated(layout: Layout, date_format: str | None) -> Layout:
    """With each episode's start taken from the date column. One with no date gets the middle one."""
    if layout.cells.date is None:
        return layout
    firsts = layout.cells.date.take(layout.decisions).take(layout.offsets[:-1])
    starts, are_dates = times_or_nan(firsts, date_format)
    known = np.isfinite(starts)
    firsts.refuse(~known & ~known.any(), "is neither a number nor a date", "Check --date")
    starts = np.where(known, starts, np.median(starts[known]))
    return replace(layout, starts=(starts * 1e6).astype("datetime64[us]") if are_dates else starts)


def _one_step(cells: RoleCells, ids: ordering.Ids | None, times: NDArray[Any] | None) -> Layout:
    rows = len(cells.action)
    layout = Layout(cells, np.arange(rows + 1), np.ones(rows, dtype=np.bool_), starts=times, lone_rows=True)
    if ids is None or cells.episode is None:
        return layout
    owners, owner = rank(ids.order)
    repeated = len(owners) < rows
    assumed = f"Rows with the same {cells.episode.name} are independent: no action bears on a later row."
    return replace(
        layout,
        keys=ids.key_at(np.arange(rows)),
        names=ids.name_at(np.arange(rows)),
        id_order=ids.order,
        notes=(Note.assumption("shared-ids", assumed), *crowded_ids(cells.episode, owner))
        if repeated
        else (),
    )


def _ends(
    table: SourceTable, roles: Roles, cells: RoleCells, times: NDArray[Any] | None, offsets: Ints
) -> tuple[Bools, tuple[Note, ...]]:
    """Whether each episode ended, and what was assumed to say so."""
    if cells.truncated is None:
        return _ends_by_terminal(table, roles, cells, times, offsets)
    cut_off = endings.flagged_episodes(
        cells.truncated, offsets, "was cut off", reward_on_next_row=roles.reward_on_next_row
    )
    if cells.terminal is None and not (cells.next_state or roles.last_row or roles.one_trajectory):
        return ~cut_off, (
            Note.assumption(
                "last-row", f"Each episode ends at its last row, unless {roles.truncated} flags it."
            ),
        )
    ended, assumed = _ends_by_terminal(table, roles, cells, times, offsets)
    # A flag such as `done` is raised on every cut-off row too. One that is not marks true ends alone.
    if cells.terminal is not None and (cut_off & ~ended).any():
        return ended, assumed
    return ended & ~cut_off, assumed


def _ends_by_terminal(
    table: SourceTable, roles: Roles, cells: RoleCells, times: NDArray[Any] | None, offsets: Ints
) -> tuple[Bools, tuple[Note, ...]]:
    if cells.terminal is not None:
        if roles.last_row:
            raise SurefootError(
                f'--last-row is for logs with no terminal column, and this has "{roles.terminal}"'
            )
        return endings.flagged_episodes(
            cells.terminal, offsets, "ended", reward_on_next_row=roles.reward_on_next_row
        ), ()
    if cells.next_state and roles.last_row is None:
        ended = np.all([column.take(offsets[1:] - 1).blank() for column in cells.next_state], axis=0)
        said = "With no terminal column, an episode ends only where its next state is blank."
        return ended, (Note.assumption("blank-next-state", said),)
    if roles.one_trajectory and roles.last_row is None:
        return np.zeros(len(offsets) - 1, dtype=np.bool_), ()
    ended, assumed = endings.ended_without_flags(
        f"a sample of {table.name}" if cells.action.partial else table.name, roles.last_row, times, offsets
    )
    return ended, (assumed,)


def _without_closing_rows(table: SourceTable, layout: Layout) -> Layout:
    """With rewards on the next row, an episode's last row is no decision."""
    lengths = np.diff(layout.offsets) - 1
    kept = lengths > 0
    if not kept.any():
        raise SurefootError(f"{table.name}: --reward-on-next-row needs episodes of two rows or more")
    decisions = np.delete(np.arange(layout.offsets[-1]), layout.offsets[1:] - 1)
    left_out = Note.warning(
        "one-row-episodes", "{#} one-row episodes have no reward, and are left out.", np.count_nonzero(~kept)
    )
    return replace(
        layout,
        offsets=np.concatenate([[0], np.cumsum(lengths[kept])]),
        ended=layout.ended[kept],
        keys=None if layout.keys is None else layout.keys[kept],
        names=None if layout.names is None else layout.names[kept],
        starts=None if layout.starts is None else layout.starts[kept],
        decisions=decisions,
        outcomes=decisions + 1,
        notes=layout.notes + (() if kept.all() else (left_out,)),
    )


def _refuse_endless(cells: RoleCells, offsets: Ints) -> None:
    lengths = np.diff(offsets)
    if cells.episode is not None and lengths.max() > MAX_STEPS:
        row = offsets[lengths.argmax()]
        raise SurefootError(
            f'{cells.episode.where(row)}: {cells.episode.name} "{cells.episode.text_at(row)}" has '
            f"{lengths.max():,} rows, and the limit is {MAX_STEPS:,} steps. Check --episode, or pass "
            "--one-trajectory for one long run"
        )
