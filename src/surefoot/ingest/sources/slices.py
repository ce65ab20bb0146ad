"""A large table as runs of rows, each of which can be read by itself, here or on a worker."""

import secrets
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from surefoot.core.files import refuse_changed, stamp_of
from surefoot.core.parallel import THREADS
from surefoot.core.validation import SurefootError
from surefoot.ingest.sources.duckdb import (
    DatabaseTable,
    connect,
    explaining,
    literal_path,
)
from surefoot.ingest.sources.parquet import ParquetTable, scan_parquet
from surefoot.ingest.sources.table import SourceTable
from surefoot.partition.scratch import no_room, system_errors
from surefoot.partition.store import Result, Store

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

ROW_NUMBER = "file_row_number"


@dataclass(eq=False, kw_only=True)
class Slice(DatabaseTable):
    """Rows `first` to `first + rows` of `whole`: some Parquet files, or from `start` on in one."""

    whole: SourceTable
    first: int
    rows: int
    files: list[Path]
    start: int
    names: Sequence[str]
    """What the files call each of the headers."""
    stamps: dict[Path, tuple[int, int] | None]
    """A part that a cluster loses is read again, perhaps much later, and must be of the same rows."""

    def read(self, job: Callable[["DuckDBPyConnection"], Result]) -> Result:
        try:
            return super().read(job)
        finally:
            refuse_changed(self.stamps)

    def expose(self, *, for_json: bool = False) -> "DuckDBPyConnection":
        from duckdb import SQLExpression

        connection, whole = connect(threads=1), self.whole
        stored = whole if isinstance(whole, ParquetTable) else ParquetTable(whole.name, self.names, {})
        scan = scan_parquet(connection, self.files)
        if len(self.files) == 1 and ROW_NUMBER in map(
            str.lower, scan.columns
        ):  # the user's column hides DuckDB's
            scan = scan.limit(self.rows, self.start)
        elif len(self.files) == 1:
            scan = scan.filter(f"{ROW_NUMBER} >= {self.start} AND {ROW_NUMBER} < {self.start + self.rows}")
        scan = stored.with_partitions(scan, self.files)
        places = {name.lower(): f"#{place}" for place, name in enumerate(scan.columns, 1)}
        columns = [SQLExpression(places.get(name.lower(), "NULL")) for name in self.names]
        if stored.types:  # files may differ
            columns = [column.cast(kind) for column, kind in zip(columns, stored.types)]
        scan.select(*(column.alias(f"c{place}") for place, column in enumerate(columns))).create_view(
            "source"
        )
        return connection

    def row_at(self, index: int) -> tuple[str, int]:
        return self.whole.row_at(self.first + index)


def slices_of(table: DatabaseTable, wanted: Sequence[str], store: Store) -> list[Slice]:
    """With the `wanted` columns. A text file is first copied to Parquet, as it cannot be entered midway."""
    names: Sequence[str] = table.headers
    table.refuse_gaps(wanted)
    if isinstance(table, ParquetTable):
        files = list(table.sources)
    elif store.local:
        names = [f"c{place}" for place in range(len(names))]
        files = [_spilled(table, {names[table.find(name)] for name in wanted}, store)]
    else:
        raise SurefootError(f"{table.name}: --cluster reads Parquet files, at a path that every worker sees")
    stamps = {path: stamp_of(path) for path in files}
    with explaining(f"{table.name} cannot be read"), connect() as connection:
        counted = "SELECT file_name, num_rows FROM parquet_file_metadata($1)"
        found = connection.execute(counted, [[literal_path(path) for path in files]]).fetchall()
    sizes = {Path(name): rows for name, rows in found}
    size = store.part_rows(len(wanted), sum(sizes.values()))
    slices: list[Slice] = []
    for group, start, rows in _runs([(file, sizes[file]) for file in files], size):
        first = slices[-1].first + slices[-1].rows if slices else 0
        shared = table.name, table.headers, table.options, (), table.delimiter
        slices.append(
            Slice(
                *shared,
                partial=True,
                whole=table,
                first=first,
                rows=rows,
                files=group,
                start=start,
                names=names,
                stamps={path: stamps[path] for path in group},
            )
        )
    return slices


def _runs(files: Sequence[tuple[Path, int]], size: int) -> Iterator[tuple[list[Path], int, int]]:
    """Small files are taken together, and large ones in even pieces."""
    group: list[Path] = []
    held = 0
    for file, rows in files:
        if held and held + rows > size:
            yield group, 0, held
            group, held = [], 0
        if rows > size:
            step = -(-rows // -(-rows // size))
            yield from (([file], start, min(step, rows - start)) for start in range(0, rows, step))
        elif rows:
            group, held = [*group, file], held + rows
    if held:
        yield group, 0, held


def _spilled(table: DatabaseTable, columns: set[str], store: Store) -> Path:
    path = store.folder / f"{secrets.token_hex(6)}.parquet"

    def copy(connection: "DuckDBPyConnection") -> None:
        confine(connection, store)
        with system_errors():
            connection.execute(
                f"COPY (SELECT {', '.join(columns)} FROM source) TO $1 (FORMAT parquet)", [str(path)]
            )

    try:
        table.read(copy)
    except OSError as error:
        raise no_room(error) from error
    return path


def confine(connection: "DuckDBPyConnection", store: Store) -> None:
    """Let DuckDB spill to the store's folder, and hold it to the budget."""
    connection.execute("SET temp_directory = $1", [str(store.folder)])
    if room := store.budget.for_rows:
        connection.execute(f"SET memory_limit = '{max(room / 2, 200e6):.0f}B'")
        connection.execute(f"SET threads = {min(store.at_once, THREADS)}")
