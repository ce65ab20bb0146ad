"""Folders of Parquet files: which files are the table, and which columns their folders stand for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from surefoot.core.validation import SurefootError
from surefoot.ingest.sources.duckdb import FileSetTable, connect, explaining, literal_path
from surefoot.ingest.sources.table import FormatOptions, fold

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation

PARQUET = (".parquet", ".pq", ".parq")
MAGIC = b"PAR1"
NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
FILE_INDEX = "file_index"
# Such a table keeps the files of deleted and replaced rows, and only its log says which they are.
VERSIONED = {"_delta_log": "Delta", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}
_WHOLE = re.compile(r"0|-?[1-9]\d{0,17}", re.ASCII)


def parquet_files_in(folder: Path) -> list[Path]:
    """Hive gives its files no suffix, so those are known by their first bytes."""
    paths = (path for path in sorted(folder.rglob("*")) if path.is_file() and not is_hidden(path, folder))
    return [path for path in paths if path.suffix.lower() in PARQUET or _starts_as_parquet(path)]


def is_hidden(path: Path, root: Path) -> bool:
    """As Spark and Arrow have it: unfinished work and checksums have names that start with _ or a dot."""
    return any(part.startswith((".", "_")) and "=" not in part for part in path.relative_to(root).parts)


def _starts_as_parquet(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


@dataclass(eq=False)
class ParquetTable(FileSetTable):
    types: Sequence[str] = ()
    partitions: dict[str, dict[Path, int | str | None]] = field(default_factory=dict)
    """For each column that folders such as site=north stand for, its value in each file."""

    def scan(
        self, connection: "DuckDBPyConnection", paths: Sequence[Path], for_json: bool = False
    ) -> "DuckDBPyRelation":
        return self.with_partitions(scan_parquet(connection, paths), paths)

    def with_partitions(self, scan: "DuckDBPyRelation", paths: Sequence[Path]) -> "DuckDBPyRelation":
        from duckdb import ConstantExpression, FunctionExpression, SQLExpression, StarExpression

        added = [
            FunctionExpression(
                "list_extract",
                FunctionExpression("list_value", *(ConstantExpression(values.get(path)) for path in paths)),
                SQLExpression(f"{FILE_INDEX}::BIGINT + 1" if len(paths) > 1 else "1"),
            ).alias(name)
            for name, values in self.partitions.items()
        ]
        return scan.select(StarExpression(), *added) if added else scan


def scan_parquet(connection: "DuckDBPyConnection", paths: Sequence[Path]) -> "DuckDBPyRelation":
    """With no partitions: DuckDB would take one from any folder in the path, over the file's own column."""
    files = [literal_path(path) for path in paths]
    return connection.read_parquet(files, union_by_name=len(files) > 1, hive_partitioning=False)


def open_parquet(name: str, root: Path, paths: Sequence[Path], options: FormatOptions) -> ParquetTable:
    """Only the folders below `root` stand for columns."""
    root, paths = root.absolute(), [path.absolute() for path in paths]  # a worker may stand in another folder
    if root.is_dir():
        _refuse_versioned(name, paths)
    folders = {path: _partition_of(path, root) for path in paths}
    table = ParquetTable(name, [], options, tuple(paths))
    with explaining(f"{name} cannot be read"), connect() as connection:
        scan = scan_parquet(connection, paths)
        stored = {fold(column) for column in scan.columns}
        keys = dict.fromkeys(key for found in folders.values() for key in found if fold(key) not in stored)
        table.partitions = {key: _typed({path: folders[path].get(key) for path in paths}) for key in keys}
        if keys and FILE_INDEX in stored:
            raise SurefootError(
                f'{name}: rename the column "{FILE_INDEX}", which hides the files\' partitions'
            )
        scan = table.with_partitions(scan, paths)
        table.headers, table.types = scan.columns, [str(kind) for kind in scan.types]
        if len(paths) > 1:
            listed = "SELECT file_name, list(name) FROM parquet_schema($1) GROUP BY file_name"
            found = connection.execute(listed, [[literal_path(path) for path in paths]]).fetchall()
            table.note_gaps(
                {Path(file): [*names, *keys.keys() & folders[Path(file)]] for file, names in found}
            )
    return table


def _partition_of(path: Path, root: Path) -> dict[str, str]:
    pairs = (part.partition("=") for part in path.relative_to(root).parts[:-1])
    return {unquote(key): unquote(value) for key, sign, value in pairs if key and sign}


def _typed(values: dict[Path, str | None]) -> dict[Path, int | str | None]:
    known = {path: value for path, value in values.items() if value not in (None, NO_VALUE)}
    whole = all(_WHOLE.fullmatch(str(value)) for value in known.values())
    return {path: int(str(value)) if whole else value for path, value in known.items()}


def _refuse_versioned(name: str, paths: Sequence[Path]) -> None:
    folders = set()
    for folder in {path.parent for path in paths}:
        while "=" in folder.name:
            folder = folder.parent
        folders |= {folder, folder.parent} if folder.name == "data" else {folder}
    for folder in folders:
        for mark, kind in VERSIONED.items():
            if next(folder.glob(mark), None):
                raise SurefootError(
                    f"{name} is stored as a {kind} table, whose files also hold rows that were deleted or "
                    f"replaced. Load it with a {kind} reader, and pass that table or save it as Parquet"
                )
