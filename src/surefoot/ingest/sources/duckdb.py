"""Tables that DuckDB reads. No name or cell of the user's is ever put in SQL: columns go by place."""

import glob
import re
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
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
from surefoot.ingest.sources.table import Loaded, SourceTable, Use

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation

Result = TypeVar("Result")
_NUMPY_TYPES = re.compile(r"u?(tiny|small|big)int|u?integer|boolean|float|double|date|timestamp.*")
_ISO = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?Z?)?"
FEW_ROWS = 20_000
"""Up to here, Python numbers a column's words in less time than DuckDB takes to plan it."""
_NARROW = {"TINYINT": 2**6, "SMALLINT": 2**14, "INTEGER": 2**30}
_NESTED_TYPES = ("list", "array", "struct", "map")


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
    _idle: "list[DuckDBPyConnection] | None" = field(default=None, init=False)
    """Within `kept_open`, the last job's connection. A new one takes as long as reading 30,000 rows."""

    def read(self, job: Callable[["DuckDBPyConnection"], Result]) -> Result:
        """Run a job on the exposed table. Whatever stops DuckDB is told in the user's terms."""
        with explaining(f"{self.name} cannot be read"):
            connection = self._idle.pop() if self._idle else self.expose(for_json=False)
            with ExitStack() as closing:
                closing.enter_context(connection)
                result = job(connection)
                if self._idle is not None:
                    self._idle.append(connection)
                    closing.pop_all()
                return result

    @contextmanager
    def kept_open(self) -> Iterator[None]:
        self._idle = []
        try:
            yield
        finally:
            for connection in self._idle:
                connection.close()
            self._idle = None

    def load(self, wanted: Sequence[tuple[int, Use]], *, as_written: bool) -> list[Loaded]:
        return self.read(lambda connection: self._load(connection, wanted, as_written))

    def top(self, places: Sequence[int], rows: int) -> dict[int, NDArray[Any]]:
        def job(connection: "DuckDBPyConnection") -> dict[int, NDArray[Any]]:
            types = [found.id for found in connection.table("source").types]
            plain = [place for place in places if types[place] not in (*_NESTED_TYPES, "blob")]
            if not plain:
                return {}
            typed = {place for place in plain if _NUMPY_TYPES.fullmatch(types[place])}
            select = (
                f"c{place}" if place in typed else f"coalesce(c{place}::VARCHAR, '')" for place in plain
            )
            arrays = connection.sql(f"SELECT {', '.join(select)} FROM source LIMIT {rows}").fetchnumpy()
            return dict(zip(plain, map(np.asanyarray, arrays.values())))

        return self.read(job)

    def _load(
        self, connection: "DuckDBPyConnection", wanted: Sequence[tuple[int, Use]], as_written: bool
    ) -> list[Loaded]:
        types = [found.id for found in connection.table("source").types]
        for place, _ in wanted:
            if types[place] in _NESTED_TYPES:
                raise nested_cells(self.headers[place])
        text = {
            place: f"decode(c{place})" if types[place] == "blob" else f"c{place}::VARCHAR"
            for place, _ in wanted
        }
        typed = [bool(_NUMPY_TYPES.fullmatch(types[place])) for place, _ in wanted]
        selected = {}
        for key, (place, use) in enumerate(wanted):
            if typed[key]:
                selected[key] = self._narrowed(connection, place, types[place])
            elif (
                use is Use.TIME
                and not self.options.get("date_format")
                and _starts_iso(connection, text[place])
            ):
                selected[key] = _iso_time(text[place])
            elif not as_written:
                selected[key] = _plain_number(text[place], use, self.may_have_decimal_commas(use))
        arrays: dict[int, NDArray[Any]] = {}
        if selected:
            select = ", ".join(f"{expression} AS n{key}" for key, expression in selected.items())
            found = connection.sql(f"SELECT {select} FROM source").fetchnumpy()
            arrays = {key: np.asanyarray(found.pop(f"n{key}")) for key in selected}
        doubtful = {key for key, array in arrays.items() if not typed[key] and _in_doubt(array)}
        if any(arrays[key].dtype.kind == "f" and np.isneginf(arrays[key]).any() for key in doubtful):
            # One comma among digits puts 1.234 in doubt too, in every column.
            doubtful |= {key for key, array in arrays.items() if not typed[key] and array.dtype.kind == "f"}
        loaded = {
            key: values_and_labels(self.headers[wanted[key][0]], array)
            for key, array in arrays.items()
            if key not in doubtful
        }
        few = bool(arrays) and len(next(iter(arrays.values()))) <= FEW_ROWS
        words = (_few_words if few else _words)(
            connection, {place: text[place] for key, (place, _) in enumerate(wanted) if key not in loaded}
        )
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


def _starts_iso(connection: "DuckDBPyConnection", text: str) -> bool:
    first = connection.sql(f"SELECT {_iso_time(text)} FROM source LIMIT 1").fetchall()
    return any(time for [time] in first)


def _iso_time(text: str) -> str:
    """SQL for a cell's time where it is in ISO form with no offset, and for NULL where `Cells` must judge."""
    return f"CASE WHEN regexp_full_match({text}, '{_ISO}') THEN try_cast({text} AS TIMESTAMP) END"


def _plain_number(text: str, use: Use, decimal_commas: bool) -> str:
    """SQL for a cell's number where none could doubt it, and for infinity where `Cells` must judge.

    It is minus infinity for digits with a comma. This spares Python from reading millions of distinct numbers
    one by one.
    """
    blanks = ", ".join(
        f"'{word}'" for word in ("", *(MISSING_WORDS if use in (Use.EITHER, Use.TIME) else ()))
    )
    if use is Use.TEXT:
        plain = f"try_cast({text} AS BIGINT)::VARCHAR = {text}"
    else:
        plain = f"{text} NOT BETWEEN '00' AND '0:' AND NOT contains({text}, '_')"
    digits = "[0-9]" if decimal_commas else "[0-9]{3}"
    amount = f"[^a-zA-Z)]*,{digits}[0-9.,]*([eE][-+]?[0-9]+)?[^0-9+a-zA-Z]*"
    commas = f"contains({text}, ',') AND regexp_full_match({text}, '{amount}')"
    doubt = "'inf'" if use is Use.TEXT else f"CASE WHEN {commas} THEN '-inf' ELSE 'inf' END::DOUBLE"
    # Signs, the point and the digits sort from '+' to ':'. A cast that fails is slow.
    return f"""coalesce(CASE WHEN {text} BETWEEN '+' AND ':'
            THEN CASE WHEN {plain} THEN try_cast({text} AS DOUBLE) END
        WHEN {text} IS NULL OR {text} IN ({blanks}) THEN 'nan' END, {doubt})"""


def _few_words(connection: "DuckDBPyConnection", places: Mapping[int, str]) -> dict[int, Loaded]:
    select = ", ".join(f"coalesce({text}, '') AS c{place}" for place, text in places.items())
    arrays = connection.sql(f"SELECT {select} FROM source").fetchnumpy() if places else {}
    return {place: values_and_labels("", np.asarray(array)) for place, array in zip(places, arrays.values())}


def _words(connection: "DuckDBPyConnection", places: Mapping[int, str]) -> dict[int, Loaded]:
    """Text columns as their distinct spellings, and the place of each cell among them."""
    words: dict[int, Loaded] = {}
    if places:
        select = ", ".join(f"coalesce({text}, '') AS c{place}" for place, text in places.items())
        connection.execute(f"CREATE OR REPLACE TABLE words AS SELECT {select} FROM source")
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
class FileSetTable(DatabaseTable):
    """Files that name their own columns, and so need not agree on them."""

    @abstractmethod
    def scan(
        self, connection: "DuckDBPyConnection", paths: Sequence[Path], for_json: bool = False
    ) -> "DuckDBPyRelation":
        """The rows of some of the files."""

    def expose(self, *, for_json: bool) -> "DuckDBPyConnection":
        connection = connect()
        by_place(self.scan(connection, self.sources, for_json)).create_view("source")
        return connection

    def row_at(self, index: int) -> tuple[str, int]:
        with connect() as connection:
            for path in self.sources[:-1]:
                rows = len(self.scan(connection, [path]))
                if index < rows:
                    return path.name, index + 1
                index -= rows
        return self.sources[-1].name, index + 1

    def note_gaps(self, columns_by_file: Mapping[Path, Sequence[str]]) -> None:
        for path, columns in sorted(columns_by_file.items(), reverse=True):
            own = {column.lower() for column in columns}
            self.gaps |= {
                place: path.name for place, name in enumerate(self.headers) if name.lower() not in own
            }
