"""One column of a table, and what its cells mean whatever format they came in."""

import math
import re
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.core.arrays import Bools, Floats, Ints, factorize
from surefoot.core.notes import Note
from surefoot.core.validation import SurefootError
from surefoot.data.labels import CELL_ERRORS, normalise

EXACT_INTEGERS = 2**53
"""From here on a float cannot tell neighbouring integers apart."""

MISSING_WORDS = (
    "NA",
    "N/A",
    "n/a",
    "NaN",
    "nan",
    "NAN",
    "null",
    "NULL",
    "None",
    "<NA>",
    "\\N",
    *CELL_ERRORS,
    *("#SPILL!", "#CALC!", "#FIELD!", "#BLOCKED!", "#CONNECT!", "#BUSY!", "#UNKNOWN!", "#GETTING_DATA"),
)
"""How other programs write a missing number. Among words they are words: NA is also Namibia."""

FLAGS = dict.fromkeys(("true", "yes", "t", "y"), 1.0) | dict.fromkeys(("false", "no", "f", "n"), 0.0)

_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf(inity)?)", re.ASCII | re.IGNORECASE)
_LEADING_ZERO = re.compile(r"0\d", re.ASCII)


def number_in(text: str) -> float | None:
    """The number that `text` spells, NaN if it is missing, and None for a word."""
    if _NUMBER.fullmatch(text):
        return float(text)
    return math.nan if not text or text in MISSING_WORDS else None


def number_or_flag_in(text: str) -> float | None:
    return FLAGS.get(text.lower(), number_in(text))


def quantity_in(text: str) -> float | None:
    """As `number_in`, but a code such as 007, or an integer that a float would round, is a word."""
    number = number_in(text)
    rounded = number is not None and abs(number) >= EXACT_INTEGERS and text.lstrip("+-").isdigit()
    return None if rounded or _LEADING_ZERO.match(text) else number


def spell(value: object) -> str:
    """A cell as text. Typed and written cells come out alike, and a blank is empty."""
    if isinstance(value, str):
        return normalise(value)
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else str(value + 0).removesuffix(".0")
    if value is None or str(value) in ("<NA>", "NaT"):
        return ""
    if isinstance(value, np.datetime64):
        return spell(value.astype("datetime64[us]").item())
    if isinstance(value, datetime | date):
        return str(value).removesuffix(" 00:00:00")
    return spell(value.decode() if isinstance(value, bytes) else str(value))


class StoredNumber(str):
    """The spelling of a cell that holds a number and not text, so that no decimal mark bears on it."""


@dataclass(frozen=True, eq=False)
class Cells:
    """`values` are numbers (a blank is NaN) or times, unless they are places in `labels`.

    Text is held as `labels`, so each spelling is interpreted once. All are in use, and some may be equal.
    """

    name: str
    values: NDArray[Any]
    labels: Sequence[str] | None
    place_of: Callable[[Sequence[int]], str]
    """Names rows of the table for a message: "visits.csv, row 412"."""
    table_rows: Ints | None = None
    """The table's row for each cell, once cells have been dropped or reordered."""
    partial: bool = False
    """Whether the table has other rows than those at hand."""
    worded: bool = False
    """Whether other rows hold words, so that these cells are labels whatever they look like."""

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Ints | None) -> "Cells":
        """Those rows; None stands for all of them as they are."""
        if rows is None:
            return self
        values, labels = self.values[rows], self.labels
        if labels is not None and len(rows) < len(self):
            used, values = factorize(values.astype(np.int64))
            labels = [labels[place] for place in used.tolist()]
        table_rows = rows if self.table_rows is None else self.table_rows[rows]
        return replace(self, values=values, labels=labels, table_rows=table_rows)

    def blank(self) -> Bools:
        if self.labels is None:
            return self.values != self.values
        return self.among({""})

    def as_text(self) -> tuple[Sequence[str], Ints]:
        """The spellings in use, and the place of each cell among them."""
        if self.labels is not None:
            return self.labels, self.values
        distinct, places = np.unique(self.values, return_inverse=True)
        return [spell(value) for value in distinct], places

    def numbers(self, meaning: Callable[[str], float | None] = number_in, kind: str = "a number") -> Floats:
        """Every cell as a float. A word that has no `meaning` is refused as not being `kind`."""
        if self.labels is None and self.values.dtype.kind in "iuf":
            return self.values.astype(np.float64, copy=False)
        labels, places = self.as_text()
        meanings = [meaning(label) for label in labels]
        if None in meanings:
            self.refuse(np.array([found is None for found in meanings])[places], f"is not {kind}")
        return np.array(meanings, dtype=np.float64)[places]

    def among(self, labels: Container[str]) -> Bools:
        """Whether each cell of a text column is one of `labels`."""
        return np.array([label in labels for label in self.labels or ()], dtype=np.bool_)[self.values]

    def text_at(self, row: int) -> str:
        return spell(self.values[row]) if self.labels is None else self.labels[self.values[row]]

    def where(self, *rows: int) -> str:
        return self.place_of([int(row if self.table_rows is None else self.table_rows[row]) for row in rows])

    def first(self, among: Bools) -> int:
        """Of the rows marked, the one that the table has first."""
        rows = np.flatnonzero(among)
        return int(rows[0 if self.table_rows is None else self.table_rows[rows].argmin()])

    def complaint(self, wrong: Bools, fault: str, advice: str = "") -> str:
        row, count = self.first(wrong), int(np.count_nonzero(wrong))
        text = self.text_at(row)
        what = f'"{text[:60]}" {fault}' if text else "is blank"
        others = f" ({'one of at least' if self.partial else 'the first of'} {count:,} such rows)" * (
            count > 1
        )
        return f"{self.where(row)}: {self.name} {what}{others}" + (f". {advice}" if advice else "")

    def warning(self, code: str, wrong: Bools, fault: str, advice: str = "") -> Note:
        return Note.warning(
            code, self.complaint(wrong, fault, advice) + ".", subject=self.name, quotes_data=True
        )

    def refuse(self, wrong: Bools, fault: str = "stands for a blank", advice: str = "") -> None:
        """Raise if any row is `wrong`, naming the first."""
        if wrong.any():
            raise SurefootError(self.complaint(wrong, fault, advice))


def values_and_labels(
    name: str, column: NDArray[Any], encoding: str = "utf-8"
) -> tuple[NDArray[Any], list[str] | None]:
    """An array of any type, masked or not, as the two fields of `Cells`."""
    kind = column.dtype.kind
    if column.ndim != 1:
        raise nested_cells(name)
    if kind in "iu" and column.itemsize == 8 and _beyond_floats(column):
        return _encode(name, column.tolist(), encoding)
    if type(column) is not np.ndarray:
        blank, column = np.ma.getmaskarray(column), np.asarray(column)
        if blank.any():
            filler: Any = np.nan if kind in "iuf" else np.array("NaT", column.dtype) if kind in "Mm" else None
            return values_and_labels(name, np.where(blank, filler, column), encoding)
    if kind == "b":
        labels = ["false"] * (not column.all()) + ["true"] * bool(column.any())
        return (column & (len(labels) == 2)).view(np.uint8), labels
    if kind == "f":
        return column if column.itemsize == 8 else _widen(column), None
    return (column, None) if kind in "iuMm" else _encode(name, column.tolist(), encoding)


def nested_cells(name: str) -> SurefootError:
    return SurefootError(f'column "{name}" holds lists or records; give each value a column of its own')


def _beyond_floats(integers: NDArray[Any]) -> bool:
    plain = np.asarray(integers)
    return bool(plain.max(initial=0) >= EXACT_INTEGERS or plain.min(initial=0) <= -EXACT_INTEGERS)


def _encode(name: str, items: list[Any], encoding: str) -> tuple[Ints, list[str]]:
    try:
        places = {item: place for place, item in enumerate(dict.fromkeys(items))}
    except TypeError:
        raise nested_cells(name) from None
    try:
        labels = [_label_of(item, encoding) for item in places]
    except UnicodeDecodeError as error:
        raise SurefootError(
            f'column "{name}", row {items.index(error.object)}: its bytes are not {encoding} text. '
            "Name their encoding, such as --encoding=cp1252"
        ) from None
    return np.fromiter(map(places.__getitem__, items), np.int64, len(items)), labels


def _label_of(item: object, encoding: str) -> str:
    if isinstance(item, float | np.floating | Decimal):
        return StoredNumber(spell(item))
    return spell(item.decode(encoding) if isinstance(item, bytes) else item)


def _widen(narrow: Floats) -> Floats:
    """A float32 0.1 as the 0.1 that a text file holds. A float32 keeps any six digits."""
    wide = narrow.astype(np.float64)
    with np.errstate(all="ignore"):
        scale = 10 ** np.maximum(5 - np.floor(np.log10(np.abs(wide))), 0)
        short = np.rint(wide * scale) / scale
        return np.where(short.astype(narrow.dtype) == narrow, short, wide)
