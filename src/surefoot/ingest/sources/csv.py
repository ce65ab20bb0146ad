"""CSV and its kin. DuckDB reads the rows; we look at the top of a file, and at a row to complain of.

DuckDB's sniffer is not used: it takes one ragged row, or decimal commas, for another delimiter.
"""

import codecs
import csv
import gzip
import shutil
import sys
import tempfile
import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import IO, TYPE_CHECKING

from surefoot.core.validation import SurefootError
from surefoot.ingest.sources.duckdb import DatabaseTable, Result, connect, literal_path
from surefoot.ingest.sources.table import FormatOptions, fold, header_place, listing

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

DELIMITERS = ",;\t|"
TOP_LINES = 100
"""Some exports open with a page or two of settings."""
SMALL_FILES = 1_000_000
"""Bytes of text that are parsed once and kept, as starting a scan takes longer than the rest of it."""
_READ_CSV = """FROM read_csv($path, columns = $columns, skip = $skip, delim = $delimiter,
    auto_detect = false, header = true, quote = '"', escape = '"', comment = '',
    hive_partitioning = false, strict_mode = $strict, null_padding = NOT $strict, parallel = $strict)"""


@dataclass(frozen=True)
class TextFile:
    path: Path
    encoding: str
    delimiter: str
    rows_above: int
    """How many rows stand above the header."""
    headers: list[str]

    @cached_property
    def in_utf8(self) -> Path:
        """DuckDB knows few encodings, so for another it reads a private copy, which lasts as long as this."""
        if _is_utf8(self.encoding):
            return self.path
        folder = Path(tempfile.mkdtemp(prefix="surefoot-"))
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        with (
            _lines(self.path, self.encoding) as lines,
            (folder / "copy").open("w", encoding="utf-8", newline="") as copy,
        ):
            shutil.copyfileobj(lines, copy)
        return folder / "copy"

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """The rows below the header, numbered as a spreadsheet does. Blank ones are left out."""
        with _lines(self.path, self.encoding) as lines:
            numbered = enumerate(_records(lines, self.delimiter), 1)
            for number, row in islice(numbered, self.rows_above + 1, None):
                if any(row) or len(self.headers) == 1:
                    yield number, row

    def refuse_faults(self) -> None:
        """Say in the user's terms why DuckDB stopped. Its lenient mode would lose rows in silence."""
        width = len(self.headers)
        for number, row in self.rows():
            where = f"{self.path.name}, row {number}"
            if len(row) < width or any(row[width:]):
                raise SurefootError(
                    f"{where}: the header on row {self.rows_above + 1} has {width} cells, but this row has "
                    f"{len(row)}. Look for a stray delimiter or quote; or, if the layout was misjudged, give "
                    "--header-row or --delimiter"
                )


@dataclass(eq=False)
class DelimitedTable(DatabaseTable):
    files: Sequence[TextFile] = ()
    strict: bool = True
    """False once no row is known to be ragged. Mixed line endings and lines of spaces then pass."""

    def expose(self, *, for_json: bool) -> "DuckDBPyConnection":
        connection = connect()
        for number, file in enumerate(self.files):
            places = (
                range(len(self.headers)) if file.headers == self.headers else map(self.find, file.headers)
            )
            settings = {
                "path": literal_path(file.in_utf8),
                "columns": {f"c{place}": "VARCHAR" for place in places},
                "skip": file.rows_above,
                "delimiter": file.delimiter,
                "strict": self.strict,
            }
            connection.sql(_READ_CSV, params=settings).create_view(f"file{number}")
        columns = ", ".join(f"c{place}" for place in range(len(self.headers)))
        cells = columns if self.strict else columns.replace("c0", "nullif(trim(c0), '')", 1)
        filled = f"WHERE coalesce({cells}) IS NOT NULL" if len(self.headers) > 1 else ""
        parts = (f"SELECT {columns} FROM file{number} {filled}" for number in range(len(self.files)))
        kind = "TABLE" if sum(file.path.stat().st_size for file in self.files) < SMALL_FILES else "VIEW"
        connection.execute(f"CREATE {kind} source AS " + " UNION ALL ".join(parts))
        return connection

    def read(self, job: Callable[["DuckDBPyConnection"], Result]) -> Result:
        try:
            return super().read(job)
        except SurefootError:
            for file in self.files:
                file.refuse_faults()
        self.strict = False
        return super().read(job)

    def row_at(self, index: int) -> tuple[str, int]:
        places = ((file.path.name, number) for file in self.files for number, _ in file.rows())
        return next(islice(places, index, None), (self.name, index + 2))


def open_delimited(name: str, paths: Sequence[Path], options: FormatOptions) -> DelimitedTable:
    first, *others = files = [_survey(path, options) for path in paths]
    for file in others:
        if sorted(map(fold, file.headers)) != sorted(map(fold, first.headers)):
            raise SurefootError(
                f"{file.path.name} has the columns {listing(file.headers)}, "
                f"but {first.path.name} has {listing(first.headers)}"
            )
    return DelimitedTable(name, first.headers, options, tuple(paths), first.delimiter, files)


def _survey(path: Path, options: FormatOptions) -> TextFile:
    encoding = options.get("encoding") or "utf-8"
    given, header_row = options.get("delimiter"), options.get("header_row")
    given = "\t" if given in ("tab", "\\t") else given
    if given and len(given) != 1:
        raise SurefootError(f'--delimiter must be one character, or "tab", not "{given}"')
    with _lines(path, encoding) as lines:
        top = list(islice(lines, TOP_LINES + (header_row or 0)))
        readings = {delimiter: list(_records(top, delimiter)) for delimiter in given or DELIMITERS}
    delimiter = max(readings, key=lambda delimiter: _squareness(readings[delimiter]))
    rows = readings[delimiter]
    above = header_row - 1 if header_row else header_place(rows)
    if above >= len(rows) or not any(rows[above]):
        raise SurefootError(
            f"{path.name} " + (f"has no header on row {header_row}" if header_row else "is empty")
        )
    return TextFile(path, encoding, delimiter, above, [header.strip() for header in rows[above]])


def _records(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ")


def _squareness(rows: list[list[str]]) -> tuple[int, int]:
    """How many rows share a width above one, and that width."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _is_utf8(encoding: str) -> bool:
    return codecs.lookup(encoding).name in ("utf-8", "utf-8-sig")


@contextmanager
def _lines(path: Path, encoding: str) -> Iterator[IO[str]]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    limit = csv.field_size_limit(min(sys.maxsize, 2**31 - 1))
    try:
        with opener(path, "rt", encoding=encoding, newline="") as lines:
            if lines.read(1) != "\ufeff":
                lines.seek(0)
            yield lines
    except UnicodeError as error:
        raise SurefootError(
            f"{path.name} is not {encoding} text. Save it as CSV in UTF-8, or name its encoding, such as "
            '--encoding=cp1252 (the "CSV" of Windows in Western Europe and America) or --encoding=utf-16 '
            '("Unicode text"). '
            "Other formats are known by their suffix: .parquet, .jsonl and .xlsx"
        ) from error
    except (OSError, EOFError, csv.Error) as error:
        raise SurefootError(f"{path.name} cannot be read: {error}") from error
    finally:
        csv.field_size_limit(limit)
