"""What every kind of table offers: named columns of cells, and the place of a row for messages."""

import difflib
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

from numpy.typing import NDArray

from surefoot.core.validation import SurefootError
from surefoot.data.labels import normalise
from surefoot.ingest.parsing import numbers as decimals
from surefoot.ingest.parsing.cells import Cells

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


class FormatOptions(TypedDict, total=False):
    """What a file may leave in doubt. Each is worked out where it is left out or None."""

    decimal: str | None
    date_format: str | None
    delimiter: str | None
    encoding: str | None
    header_row: int | None
    sheet: str | int | None


class Use(Enum):
    """What a column is wanted for, which decides how far its text may be taken as numbers."""

    TEXT = auto()
    NUMBER = auto()
    EITHER = auto()
    TIME = auto()
    """Either, or dates."""


Loaded = tuple[NDArray[Any], Sequence[str] | None]
"""The `values` and `labels` of `Cells`."""


@dataclass(eq=False)
class SourceTable(ABC):
    name: str
    headers: Sequence[str]
    options: FormatOptions
    sources: tuple[Path, ...] = ()
    delimiter: str | None = None
    partial: bool = field(default=False, kw_only=True)
    """Whether it is only some rows of the user's table."""
    worded: frozenset[str] = field(default=frozenset(), kw_only=True)
    """Columns that are known to hold labels."""
    gaps: dict[int, str] = field(default_factory=dict, kw_only=True)
    """For the place of each column that some of the files lack, one of those files."""

    @abstractmethod
    def load(self, wanted: Sequence[tuple[int, Use]], *, as_written: bool) -> list[Loaded]:
        """Columns by place. Unless `as_written`, text may come back as the numbers it plainly spells."""

    @abstractmethod
    def top(self, places: Sequence[int], rows: int) -> dict[int, NDArray[Any]]:
        """The first rows of those columns, as written. Columns of lists, records or bytes are left out."""

    @abstractmethod
    def row_at(self, index: int) -> tuple[str, int]:
        """The file and the row in it, as the user would count."""

    @abstractmethod
    def expose(self, *, for_json: bool) -> "DuckDBPyConnection":
        """A connection on which the whole table is the view `source`, with columns c0, c1 and so on."""

    @contextmanager
    def kept_open(self) -> Iterator[None]:
        """Loads within it share whatever it takes to open the table."""
        yield

    def place_of(self, indexes: Sequence[int]) -> str:
        places = [self.row_at(index) for index in sorted(indexes)]
        if len(places) > 1 and len({file for file, _ in places}) == 1:
            return f"{places[0][0]}, rows " + " and ".join(str(row) for _, row in places)
        return " and ".join(f"{file}, row {row}" for file, row in places)

    def has(self, name: str) -> bool:
        return fold(name) in self._places

    def find(self, name: str, wanted_for: str = "") -> int:
        """The place of a column. Letter case and spaces matter only where they tell two apart."""
        if self.headers.count(name) == 1:
            return self.headers.index(name)
        places = self._places.get(fold(name), [])
        if len(places) == 1:
            return places[0]
        if places:
            raise SurefootError(f'{self.name} has {len(places)} columns named "{name}"; rename all but one')
        raise SurefootError(
            f'{self.name} has no column "{name}"{wanted_for and " for "}{wanted_for}.'
            f"{suggestion(name, self.headers)} Its columns are: {listing(self.headers)}"
        )

    def fetch(self, wanted: Sequence[tuple[str, Use]], *, as_written: bool = False) -> list[Cells]:
        """The named columns, with any numbers among their text spelled as Python spells them."""
        self.refuse_gaps(name for name, _ in wanted)
        mark = self.options.get("decimal")
        wanted = [(name, Use.TEXT if name in self.worded else use) for name, use in wanted]
        as_written |= mark == "," or (mark is None and self.delimiter == ";")
        loaded = self.load([(self.find(name), use) for name, use in wanted], as_written=as_written)
        columns = [
            Cells(name, *column, self.place_of, None, self.partial, name in self.worded)
            for (name, _), column in zip(wanted, loaded)
        ]
        numeric = [
            place
            for place, (cells, (_, use)) in enumerate(zip(columns, wanted))
            if cells.labels is not None and self._may_be_numbers(cells, use)
        ]
        if mark is None and (as_written or any(_has_commas(columns[place]) for place in numeric)):
            mark = decimals.settle_mark([columns[place] for place in numeric], self.delimiter == ";")
        for place in numeric:
            columns[place] = decimals.respell(
                columns[place], mark or ".", all_numbers=wanted[place][1] is Use.NUMBER
            )
        return columns

    def refuse_gaps(self, names: Iterable[str]) -> None:
        for name in names:
            if file := self.gaps.get(self.find(name)):
                raise SurefootError(
                    f'{self.name}: {file} has no column "{name}", which the other files have. '
                    "Its rows would pass for blanks, so export it again with that column, or leave it out"
                )

    def _may_be_numbers(self, cells: Cells, use: Use) -> bool:
        if use in (Use.TEXT, Use.NUMBER):
            return use is Use.NUMBER
        return any(
            decimals.fits(cells, mark) for mark in (".," if self.may_have_decimal_commas(use) else ".")
        )

    def may_have_decimal_commas(self, use: Use) -> bool:
        """Outside the files of decimal-comma countries, "1,2" is as likely a pair of coordinates."""
        return use is Use.NUMBER or bool(self.options.get("decimal")) or self.delimiter in (";", "\t", "|")

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for place, header in enumerate(self.headers):
            places.setdefault(fold(header), []).append(place)
        return places


def fold(name: str) -> str:
    return re.sub(r"[\s_]+", "_", normalise(name).casefold())


def listing(names: Iterable[object], most: int = 40) -> str:
    shown = [str(name) for name in names if name != ""]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")


def nearest(name: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    by_fold = {fold(other): other for other in known}
    close = difflib.get_close_matches(fold(name), by_fold, n=1, cutoff=cutoff)
    return by_fold[close[0]] if close else None


def suggestion(name: str, known: Iterable[str]) -> str:
    close = nearest(name, known)
    return f' Did you mean "{close}"?' if close else ""


def header_place(rows: Sequence[Sequence[str | None]]) -> int:
    """The first of a file's top rows to fill over half of its width. A title fills a cell or two."""
    filled = [sum(bool(cell and cell.strip()) for cell in row) for row in rows]
    widest = max(filled, default=0)
    for place, (row, count, following) in enumerate(zip(rows, filled, [*filled[1:], 1])):
        set_apart = following == 0 and count <= 2 and count < widest
        after_an_index = count == widest - 1 > 0 and not row[0]
        if after_an_index or (count > widest / 2 and not set_apart):
            return place
    return 0


def _has_commas(cells: Cells) -> bool:
    return any("," in label for label in cells.labels or ())
