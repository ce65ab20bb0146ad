"""The top rows of a table, with the columns that were given no role, and what their names suggest."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.core.arrays import Bools, Floats, Ints, changes
from surefoot.data.schema import Roles
from surefoot.ingest.names import names_a_time, names_an_id
from surefoot.ingest.parsing.cells import Cells, number_or_flag_in, spell, values_and_labels
from surefoot.ingest.parsing.coding import distinct_rows, rank
from surefoot.ingest.parsing.dates import looks_like_date, times_or_nan
from surefoot.ingest.roles import RoleCells, unused_places
from surefoot.ingest.sources.table import SourceTable

TOP_ROWS = 20_000
"""Enough to meet some hundreds of repeated ids in a shuffled table of ten million rows."""
MAX_UNNAMED = 40
"""Of a wide table's unused columns, those with telling names are all looked at, and so many of the others."""
GLANCE = 20


@dataclass(eq=False)
class TopColumn:
    """A column's top rows. Little is worked out until a glance at a few cells shows it to be worthwhile."""

    name: str
    array: NDArray[Any]
    date_format: str | None
    in_state: bool = False

    @cached_property
    def cells(self) -> Cells:
        # A text file gives its numbers as text, which NumPy reads ten times faster where all are plain.
        if (
            self.array.dtype.kind == "O"
            and self.is_numeric
            and all(len(text) < 16 or "." in text for text in self.glance)
        ):
            with suppress(ValueError, TypeError):
                cells = np.ma.filled(self.array, "")
                return Cells(self.name, np.where(cells == "", "nan", cells).astype(np.float64), None, str)
        return Cells(self.name, *values_and_labels(self.name, self.array), str)

    @cached_property
    def glance(self) -> list[str]:
        """Some cells that are not blank, from all over. A flag that is seldom raised may give none."""
        items = self.array[:: -(-len(self.array) // GLANCE)].tolist() + self.array[:GLANCE].tolist()
        return list(islice(filter(None, map(spell, items)), GLANCE))

    @cached_property
    def is_date(self) -> bool:
        if self.array.dtype.kind == "M":
            return True
        return 2 * sum(map(looks_like_date, self.glance)) > len(self.glance)

    @cached_property
    def is_numeric(self) -> bool:
        return not self.is_date and all(number_or_flag_in(text) is not None for text in self.glance)

    @cached_property
    def is_whole(self) -> bool:
        return self.is_numeric and not any("." in text for text in self.glance)

    @cached_property
    def numbers(self) -> Floats:
        """Dates are in seconds, and what is neither a date nor a number is NaN."""
        return times_or_nan(self.cells, self.date_format)[0] if self.is_date else numbers_or_nan(self.cells)

    @cached_property
    def flags(self) -> Bools | None:
        """None unless every cell is a flag or blank."""
        if not self.is_whole or any(number_or_flag_in(text) not in (0, 1) for text in self.glance):
            return None
        raised = self.numbers == 1
        return raised if (raised | (self.numbers == 0) | self.cells.blank()).all() else None


@dataclass(eq=False)
class TableTop:
    name: str
    roles: Roles
    cells: RoleCells
    columns: list[TopColumn]
    """The unused ones, and those of the state whose names suggest a time or an id."""

    @classmethod
    def of(cls, table: SourceTable, roles: Roles, cells: RoleCells) -> "TableTop | None":
        """None if no column calls for a look. `cells` hold at least the top rows."""
        ignored = {table.find(name) for name in roles.ignore if table.has(name)}
        in_state = [
            place
            for place in map(table.find, roles.state)
            if _is_telling(table.headers[place]) and place not in ignored
        ]
        unused = sorted(unused_places(table, roles), key=lambda place: not _is_telling(table.headers[place]))
        telling = sum(_is_telling(table.headers[place]) for place in unused)
        if not (places := unused[: telling + MAX_UNNAMED] + in_state):
            return None
        rows = cells.action.table_rows
        rows = np.arange(min(len(cells.action), TOP_ROWS)) if rows is None else rows[rows < TOP_ROWS]
        if not len(rows):
            return None
        columns = [
            TopColumn(table.headers[place], array[rows], table.options.get("date_format"), place in in_state)
            for place, array in table.top(places, TOP_ROWS).items()
            if len(array) > rows[-1]
        ]
        return cls(table.name, roles, cells.take(np.arange(len(rows))), columns)

    def __len__(self) -> int:
        return len(self.cells.action)

    @property
    def unused(self) -> list[TopColumn]:
        return [column for column in self.columns if not column.in_state]

    @cached_property
    def episode(self) -> Ints:
        """A number for each row's episode, or for its id where each row is an episode."""
        if self.cells.episode is not None:
            return codes_of(self.cells.episode)
        if not self.roles.one_trajectory:
            return np.arange(len(self))
        stops = [numbers_or_nan(flag) == 1 for flag in (self.cells.terminal, self.cells.truncated) if flag]
        stopped = np.any([np.zeros(len(self), dtype=np.bool_), *stops], axis=0)
        if self.roles.reward_on_next_row:  # a closing row may follow the flag
            stopped[1:] |= stopped[:-1]
        return np.cumsum(stopped) - stopped

    @cached_property
    def order(self) -> Ints:
        """The rows by episode, and within one as they will be read."""
        if self.cells.time is None:
            return np.argsort(self.episode, kind="stable")
        return np.lexsort((times_or_nan(self.cells.time, None)[0], self.episode))

    @cached_property
    def opens(self) -> Bools:
        """Whether each row of `order` is the first of its episode."""
        return changes(self.episode[self.order])

    def steps_of(self, values: Floats) -> Floats:
        """The change from each row to the next one of its episode."""
        steps = np.diff(values[self.order])[~self.opens[1:]]
        return steps[~np.isnan(steps)]

    @cached_property
    def state(self) -> Ints:
        return distinct_rows([_plain(cells) for cells in self.cells.state], len(self))[1]


def codes_of(cells: Cells) -> Ints:
    return rank(_plain(cells))[1]


def numbers_or_nan(cells: Cells) -> Floats:
    return cells.numbers(lambda text: np.nan if (number := number_or_flag_in(text)) is None else number)


def _plain(cells: Cells) -> NDArray[Any]:
    return cells.values.view(np.int64) if cells.values.dtype.kind in "Mm" else cells.values


def _is_telling(name: str) -> bool:
    return names_a_time(name) or names_an_id(name)
