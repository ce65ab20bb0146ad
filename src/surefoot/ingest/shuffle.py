"""Bringing each episode's rows together, when they may lie anywhere in a table's slices."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from surefoot.core.arrays import Ints, changes, stable_order
from surefoot.data.hashing import stretch_of
from surefoot.ingest.ordering import ids_of
from surefoot.ingest.parsing.cells import Cells
from surefoot.ingest.sources.table import Loaded, SourceTable


class Piece(NamedTuple):
    rows: Ints
    """In the whole table."""
    columns: list[tuple[str, Loaded]]


def cut(columns: Sequence[Cells], episode: Cells | None, first: int, partitions: int) -> list[Piece]:
    """The cells of a slice that begins at row `first`, by the stretch of the stream that they belong to."""
    kept = columns[0].table_rows
    rows = first + (np.arange(len(columns[0])) if kept is None else kept)
    if episode is None or not len(rows):
        stretch = stretch_of(rows.astype(np.uint64), partitions)
    else:
        ids = ids_of(episode)
        firsts = np.flatnonzero(changes(ids.order))
        stretch = np.repeat(stretch_of(ids.key_at(firsts), partitions), np.diff(firsts, append=len(rows)))
    order = stable_order(stretch)
    plain = [replace(cells, table_rows=None) for cells in columns]
    return [
        Piece(
            rows[own],
            [(cells.name, (taken.values, taken.labels)) for cells in plain for taken in [cells.take(own)]],
        )
        for own in np.split(order, np.searchsorted(stretch[order], np.arange(1, partitions)))
    ]


def join(pieces: Sequence[Piece], table: SourceTable) -> list[Cells]:
    """One partition's cells, in the table's order."""
    pieces = [piece for piece in pieces if len(piece.rows)] or pieces[:1]
    rows, joined = np.concatenate([piece.rows for piece in pieces]), []
    for column in zip(*(piece.columns for piece in pieces)):
        parts = [Cells(name, values, labels, table.place_of) for name, (values, labels) in column]
        values, labels = _joined(parts)
        worded = parts[0].name in table.worded
        joined.append(Cells(parts[0].name, values, labels, table.place_of, rows, True, worded))
    return joined


def _joined(parts: Sequence[Cells]) -> tuple[NDArray[Any], list[str] | None]:
    if (
        all(part.labels is None for part in parts)
        and len({part.values.dtype.kind in "iuf" for part in parts}) == 1
    ):
        return np.concatenate([part.values for part in parts]), None
    places: dict[str, int] = {}
    values = [
        np.array([places.setdefault(label, len(places)) for label in labels], dtype=np.int64)[own]
        for labels, own in (part.as_text() for part in parts)
    ]
    return np.concatenate(values), list(places)
