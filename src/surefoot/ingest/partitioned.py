"""Reading a table into a store: shuffle its rows by episode, read each partition, and agree on one coding."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from surefoot.core.arrays import TERMINATED, UNKNOWN_NEXT
from surefoot.core.notes import merge_notes
from surefoot.core.progress import announce
from surefoot.core.reducers import Span
from surefoot.core.validation import SurefootError
from surefoot.data.log import Log
from surefoot.data.partitioned import Arrays, PartitionedLog, arrays_of, refuse_unless_held
from surefoot.data.schema import Column, Label, Roles, States
from surefoot.ingest import shuffle
from surefoot.ingest.assembly import assemble
from surefoot.ingest.ordering import order_of_names
from surefoot.ingest.parsing.cells import spell
from surefoot.ingest.parsing.coding import (
    BOOLEANS,
    MAX_ACTIONS,
    column_for,
    distinct_states,
    refuse_many_actions,
)
from surefoot.ingest.roles import RoleCells, fetch_roles, wanted_columns
from surefoot.ingest.slips.survey import survey
from surefoot.ingest.slips.unused import TOP_ROWS
from surefoot.ingest.sources.duckdb import DatabaseTable
from surefoot.ingest.sources.parquet import ParquetTable
from surefoot.ingest.sources.slices import Slice, slices_of
from surefoot.ingest.sources.table import SourceTable, Use
from surefoot.ingest.terminals import PileUpError
from surefoot.partition.store import Kept, Store

SAMPLED_ROWS = 100_000
MAX_STATES = 2_000_000


class _Partition(NamedTuple):
    log: Log | None
    """None if no episode fell to it."""
    pile_up: PileUpError | None = None


class _Outline(NamedTuple):
    header: dict[str, Any]
    times: Span
    named: bool
    pile_ups: tuple[PileUpError, ...]


def read_partitioned(
    table: DatabaseTable, roles: Roles, ordered: bool, store: Store
) -> PartitionedLog | None:
    """None where it is better read whole: it fits the limit, or it is of a kind that cannot be divided."""
    wanted = [name for name, _ in wanted_columns(roles)]
    slices = slices_of(table, wanted, store)
    rows = sum(part.rows for part in slices)
    if not rows or (store.local and store.budget.holds(rows, len(wanted))):
        return None
    if reason := _why_whole(slices[0], roles, ordered):
        refuse_unless_held(store, table.name, rows, len(wanted), reason)
        return None
    spread = (fetch_roles(_top_of(part, 1000), roles) for part in slices[:: len(slices) // 10 + 1])
    surveyed, notes = survey(table, roles, fetch_roles(_top_of(slices[0], TOP_ROWS), roles), spread, ordered)
    if surveyed != roles:
        roles, slices = surveyed, slices_of(table, [name for name, _ in wanted_columns(surveyed)], store)
    count = -(-rows // store.part_rows(len(wanted), rows))
    worded = _worded_columns(table, slices, roles, store)
    table, slices = replace(table, worded=worded), [replace(part, worded=worded) for part in slices]
    partitions, outline = _read_partitions(table, slices, roles, store, count)
    header = outline.header
    work = partial(_renumbered, header["states"], header["actions"], outline.times, outline.named)
    parts = store.keep(work, partitions)
    return PartitionedLog(order_of_names=order_of_names, **header, store=store, parts=parts).noted(*notes)


def _top_of(part: Slice, rows: int) -> Slice:
    return replace(part, rows=min(part.rows, rows), files=part.files[:1])


def _why_whole(top: Slice, roles: Roles, ordered: bool) -> str | None:
    if ordered or roles.gathered:
        return "a log whose episodes depend on earlier ones"
    if not (roles.episode or roles.one_step):
        return "a log with no episodes"
    if roles.last_row == "by-date":
        return "--last-row=by-date"
    for cells in _top_of(top, SAMPLED_ROWS).fetch([(name, Use.EITHER) for name in roles.state]):
        fractions = cells.values[cells.values % 1 > 0] if cells.values.dtype.kind == "f" else ()
        if len(np.unique(fractions)) > max(len(cells) / 2, 1000):
            return f"learning from the real-valued column {cells.name}"
    return None


def _worded_columns(
    table: DatabaseTable, slices: Sequence[Slice], roles: Roles, store: Store
) -> frozenset[str]:
    """The columns that hold labels, settled once: a part that met no word would take 1.50 for 1.5."""
    types = table.types if isinstance(table, ParquetTable) else ["VARCHAR"] * len(table.headers)
    named = [name for name, use in wanted_columns(roles) if use is Use.EITHER and name != roles.gathered]
    text = [name for name in named if types[table.find(name)] in ("VARCHAR", "BLOB")]
    found = _kinds_in(text, _top_of(slices[0], TOP_ROWS))
    if doubtful := [name for name in text if (name, "words") not in found]:
        found = found.union(*store.map(partial(_kinds_in, doubtful), slices))
    mixed = {name for name in text if {(name, "numbers"), (name, "booleans")} <= found}
    return frozenset(mixed | {name for name in text if (name, "words") in found})


def _kinds_in(names: Sequence[str], part: Slice) -> set[tuple[str, str]]:
    found = set()
    for cells in part.fetch([(name, Use.EITHER) for name in names]) if names else ():
        if (labels := column_for(cells.name, [cells]).labels) is not None:
            found.add((cells.name, "booleans" if set(labels) <= BOOLEANS else "words"))
        elif not cells.blank().all():
            found.add((cells.name, "numbers"))
    return found


def _read_partitions(
    table: SourceTable, slices: Sequence[Slice], roles: Roles, store: Store, count: int
) -> tuple[list[Kept], _Outline]:
    announce(f"Sorting {table.name} by episode")
    shuffled = store.deal(partial(_cut, roles, count), slices, count)
    announce(f"Reading {table.name}")
    partitions = store.keep(partial(_read_partition, table, roles), shuffled)
    outline: _Outline | None = None
    kept: list[Kept] = []
    for partition, found in zip(partitions, store.map(_outline_of, partitions)):
        if found:
            outline, kept = _merged(outline, found) if outline else found, [*kept, partition]
            if (states := len(outline.header["states"])) > MAX_STATES:
                raise SurefootError(
                    f"{table.name} has over {states:,} different states, too many to count in parts. Leave "
                    "any id out of --state and round its measurements; or leave out --memory-limit and "
                    "--cluster"
                )
    if outline is None:
        raise SurefootError(f"{table.name} has no rows")
    if 2 * len(outline.pile_ups) >= len(kept):
        raise outline.pile_ups[0]
    return kept, outline


def _cut(roles: Roles, partitions: int, part: Slice) -> list[shuffle.Piece]:
    cells = fetch_roles(part, roles)
    return shuffle.cut(cells.columns, cells.episode, part.first, partitions)


def _read_partition(table: SourceTable, roles: Roles, pieces: list[shuffle.Piece]) -> _Partition:
    columns = shuffle.join(pieces, table)
    if not len(columns[0]):
        return _Partition(None)
    pieces.clear()
    cells, pile_up = RoleCells.of(roles, columns), None
    try:
        log = assemble(table, roles, cells)
    except PileUpError as error:  # one partition may show it by chance, so they vote
        log, pile_up = assemble(table, replace(roles, last_row="ended"), cells), error
    return _Partition(replace(log, roles=replace(log.roles, last_row=roles.last_row)), pile_up)


def _outline_of(partition: _Partition) -> _Outline | None:
    if (log := partition.log) is None:
        return None
    times = Span() if log.start_time is None else Span.of(log.start_time)
    return _Outline(
        log.header, times, log.episode_name is not None, (partition.pile_up,) if partition.pile_up else ()
    )


def _merged(one: _Outline, other: _Outline) -> _Outline:
    first, second = one.header, other.header
    header: dict[str, Any] = first | {"notes": merge_notes(first["notes"] + second["notes"])}
    header["states"] = _all_states(first["states"], second["states"])
    header["actions"] = _all_actions(first["name"], first["roles"], first["actions"], second["actions"])
    header["shared_ids"] |= second["shared_ids"]
    if first["roles"].first_step != second["roles"].first_step:
        header["roles"] = replace(first["roles"], first_step=None)
    return _Outline(
        header,
        one.times + other.times,
        one.named or other.named,
        one.pile_ups + other.pile_ups,
    )


def _all_states(*both: States) -> States:
    columns = tuple(map(_wider, *(states.columns for states in both)))
    return distinct_states(columns, list(np.concatenate([s.recode(columns).values for s in both]).T))[0]


def _wider(one: Column, other: Column) -> Column:
    if one.labels is None and other.labels is None:
        return one
    return Column(one.name, tuple(sorted({*(one.labels or ()), *(other.labels or ())})))


def _all_actions(
    name: str, roles: Roles, one: tuple[Label, ...], other: tuple[Label, ...]
) -> tuple[Label, ...]:
    """None at all, as from `code_actions`, for amounts that are too many to list."""
    kinds = set(map(type, both := one + other))
    actions: set[Any] = set(map(spell if str in kinds else float if float in kinds else lambda a: a, both))
    is_amount = str not in kinds and roles.action not in roles.categorical
    if is_amount and not (one and other and len(actions) <= MAX_ACTIONS):
        return ()
    refuse_many_actions(name, roles.action, len(actions))
    return tuple(sorted(actions))


def _renumbered(
    states: States, actions: tuple[Label, ...], times: Span, named: bool, partition: _Partition
) -> Arrays:
    log = partition.log
    assert log is not None
    # TERMINATED and UNKNOWN_NEXT are negative, and so pick themselves from the end.
    state = np.append(states.find(log.states), sorted([TERMINATED, UNKNOWN_NEXT]))
    place = {spell(label): place for place, label in enumerate(actions)}
    arrays = arrays_of(log) | {
        "state": state[log.state],
        "next_state": state[log.next_state],
        "start_time": log.start_time if times.least < times.most else None,
    }
    if actions:
        arrays["action"] = np.array([place[spell(label)] for label in log.actions])[log.action]
    else:
        arrays["unrounded"] = log.logged_amounts()
    if named and log.episode_name is None:
        arrays["episode_name"] = log.episode_key.view(np.int64).astype(str).astype(object)
    return arrays
