"""Tables that DuckDB reads. No name or cell of the user's is ever put in SQL: columns go by place."""

import glob
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from surefoot.core.validation import SurefootError
from surefoot.ingest.parsing.cells import (
    EXACT_INTEGERS,
    MISSING_WORDS,
    nested_cells,
    spell,
    values_and_labels,
)
from surefoot.ingest.sources.table import FormatOptions, Loaded, SourceTable, Use

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation

Result = TypeVar("Result")
_NUMPY_TYPES = re.compile(r"u?(tiny|small|big)int|u?integer|boolean|float|double|date|timestamp.*")
_ISO = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?Z?)?"
_NARROW = {"TINYINT": 2**6, "SMALLINT": 2**14, "INTEGER": 2**30}
_NESTED_TYPES = ("list", "array", "struct", "map")

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation

_KEYS = """SELECT keys
    FROM (SELECT json_keys(json) AS keys, row_number() OVER () AS line FROM read_json_objects($1))
    GROUP BY keys ORDER BY min(line)"""
"""Every key of every line is a column, however many there are and however rare."""


def connect(**settings: Any) -> "DuckDBPyConnection":
    import duckdb

    # With no temporary directory, a large table never spills into the user's working folder.
    connection = duckdb.connect(
        config={"autoinstall_known_extensions": False, "temp_directory": "", **settings}
    )
    connection.execute("SET enable_progress_bar = false")
    return connection


def literal_path(path: Path) -> str:
    """A name that DuckDB takes for this one local file, and not for a pattern or a URL."""
    return glob.escape(str(path.absolute()))


def by_place(relation: "DuckDBPyRelation") -> "DuckDBPyRelation":
    return relation.project(", ".join(f"#{place + 1} AS c{place}" for place in range(len(relation.columns))))


@contextmanager
def explaining(subject: str) -> Iterator[None]:
    """Turn DuckDB's complaints about a file into ours, without its advice on options that we lack."""
    import duckdb

    try:
        yield
    except duckdb.Error as error:
        reason = re.sub(r"^[\w ]+ Error: ", "", str(error).split("\n")[0])
        raise SurefootError(f"{subject}: {reason}") from error


@dataclass(eq=False)
class DatabaseTable(SourceTable):
    def read(self, job: Callable[["DuckDBPyConnection"], Result]) -> Result:
        """Run a job on the exposed table. Whatever stops DuckDB is told in the user's terms."""
        with explaining(f"{self.name} cannot be read"), self.expose(for_json=False) as connection:
            return job(connection)

    def load(self, wanted: Sequence[tuple[int, Use]], *, as_written: bool) -> list[Loaded]:
        return self.read(lambda connection: self._load(connection, wanted, as_written))

    def _load(
        self, connection: "DuckDBPyConnection", wanted: Sequence[tuple[int, Use]], as_written: bool
    ) -> list[Loaded]:
        types = [found.id for found in connection.table("source").types]
        for place, _ in wanted:
            if types[place] in _NESTED_TYPES:
                raise nested_cells(self.headers[place])
        typed = [bool(_NUMPY_TYPES.fullmatch(types[place])) for place, _ in wanted]
        selected = {}
        for key, (place, use) in enumerate(wanted):
            if typed[key]:
                selected[key] = self._narrowed(connection, place, types[place])
            elif use is Use.TIME and not self.options.get("date_format") and _starts_iso(connection, place):
                selected[key] = _iso_time(f"c{place}::VARCHAR")
            elif not as_written:
                selected[key] = _plain_number(f"c{place}::VARCHAR", use)
        loaded: dict[int, Loaded] = {}
        if selected:
            select = ", ".join(f"{expression} AS n{key}" for key, expression in selected.items())
            arrays = connection.sql(f"SELECT {select} FROM source").fetchnumpy()
            for key in selected:
                array = np.asanyarray(arrays.pop(f"n{key}"))
                if typed[key] or not _in_doubt(array):
                    loaded[key] = values_and_labels(self.headers[wanted[key][0]], array)
        words = _words(connection, {place for key, (place, _) in enumerate(wanted) if key not in loaded})
        return [loaded.get(key) or words[place] for key, (place, _) in enumerate(wanted)]

    def _narrowed(self, connection: "DuckDBPyConnection", place: int, kind: str) -> str:
        """Integers in as few bytes as hold their differences, which halves the time to fetch them."""
        if kind != "bigint" or self.partial:  # only a whole Parquet file knows its range without a scan
            return f"c{place}"
        [ends] = connection.sql(f"SELECT min(c{place}), max(c{place}) FROM source").fetchall()
        size = max(abs(end or 0) for end in ends)
        return f"c{place}::{next((name for name, most in _NARROW.items() if size < most), kind)}"


def _in_doubt(array: NDArray[Any]) -> bool:
    return bool(
        np.ma.is_masked(array) if array.dtype.kind == "M" else (np.abs(array) >= EXACT_INTEGERS).any()
    )


def _starts_iso(connection: "DuckDBPyConnection", place: int) -> bool:
    first = connection.sql(f"SELECT {_iso_time(f'c{place}::VARCHAR')} FROM source LIMIT 1").fetchall()
    return any(time for [time] in first)


def _iso_time(text: str) -> str:
    """SQL for a cell's time where it is in ISO form with no offset, and for NULL where `Cells` must judge."""
    return f"CASE WHEN regexp_full_match({text}, '{_ISO}') THEN try_cast({text} AS TIMESTAMP) END"


def _plain_number(text: str, use: Use) -> str:
    """SQL for a cell's number where none could doubt it, and for infinity where `Cells` must judge.

    This spares Python from reading millions of distinct numbers one by one.
    """
    blanks = ", ".join(
        f"'{word}'" for word in ("", *(MISSING_WORDS if use in (Use.EITHER, Use.TIME) else ()))
    )
    if use is Use.TEXT:
        plain = f"try_cast({text} AS BIGINT)::VARCHAR = {text}"
    else:
        plain = f"{text} NOT BETWEEN '00' AND '0:' AND NOT contains({text}, '_')"
    # Signs, the point and the digits sort from '+' to ':'. A cast that fails is slow.
    return f"""CASE WHEN {text} BETWEEN '+' AND ':'
            THEN coalesce(CASE WHEN {plain} THEN try_cast({text} AS DOUBLE) END, 'inf')
        WHEN {text} IS NULL OR {text} IN ({blanks}) THEN 'nan' ELSE 'inf' END"""


def _words(connection: "DuckDBPyConnection", places: set[int]) -> dict[int, Loaded]:
    """Text columns as their distinct spellings, and the place of each cell among them."""
    words: dict[int, Loaded] = {}
    if places:
        select = ", ".join(f"coalesce(c{place}::VARCHAR, '') AS c{place}" for place in places)
        connection.execute(f"CREATE TABLE words AS SELECT {select} FROM source")
    for place in places:
        # A join is four times as fast as an ENUM when there are a million labels.
        connection.execute(f"CREATE OR REPLACE TABLE labels AS SELECT DISTINCT c{place} FROM words")
        [labels] = connection.table("labels").fetchnumpy().values()
        pairs = "words.rowid::UINTEGER AS cell, labels.rowid::UINTEGER AS label"
        cells, found = (
            connection.sql(f"SELECT {pairs} FROM words JOIN labels USING (c{place})").fetchnumpy().values()
        )
        codes = np.empty_like(found)
        codes[cells] = found
        words[place] = codes, [spell(label) for label in labels]
    return words


@dataclass(eq=False)
class RecordTable(DatabaseTable):
    is_json: bool = False
    types: Sequence[str] = ()

    def expose(self, *, for_json: bool) -> "DuckDBPyConnection":
        connection = connect()
        by_place(self._scan(connection, self.sources, for_json)).create_view("source")
        return connection

    def row_at(self, index: int) -> tuple[str, int]:
        with connect() as connection:
            for path in self.sources[:-1]:
                rows = len(self._scan(connection, [path]))
                if index < rows:
                    return path.name, index + 1
                index -= rows
        return self.sources[-1].name, index + 1

    def _scan(
        self, connection: "DuckDBPyConnection", paths: Sequence[Path], for_json: bool = False
    ) -> "DuckDBPyRelation":
        if not self.is_json:
            return scan_parquet(connection, paths, self.is_partitioned)
        # Guessed types would round numbers, drop UTC offsets and swap day and month.
        columns = dict.fromkeys(self.headers, "JSON" if for_json else "VARCHAR")
        return connection.read_json([literal_path(path) for path in paths], columns=columns, records="true")

    @property
    def is_partitioned(self) -> bool:
        """Whether folders such as site=north stand for a column."""
        return all("=" in path.parent.name for path in self.sources) and len(self.sources) > 1


def scan_parquet(
    connection: "DuckDBPyConnection", paths: Sequence[Path], partitioned: bool
) -> "DuckDBPyRelation":
    files = [literal_path(path) for path in paths]
    return connection.read_parquet(files, union_by_name=len(files) > 1, hive_partitioning=partitioned)


def open_records(name: str, paths: Sequence[Path], options: FormatOptions, *, is_json: bool) -> RecordTable:
    # A worker may stand in another folder.
    table = RecordTable(name, [], options, tuple(path.absolute() for path in paths), is_json=is_json)
    with explaining(f"{name} cannot be read"), connect() as connection:
        if is_json:
            lists = connection.execute(_KEYS, [[literal_path(path) for path in paths]]).fetchall()
            table.headers = list(dict.fromkeys(key for [keys] in lists for key in keys or ()))
        else:
            scan = table._scan(connection, table.sources)
            table.headers, table.types = scan.columns, [str(kind) for kind in scan.types]
    if not table.headers:
        raise SurefootError(f"{name} cannot be read: expected one JSON object a line, or a list of objects")
    return table
