"""JSON Lines, or a list of objects."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from surefoot.core.validation import SurefootError
from surefoot.ingest.sources.duckdb import FileSetTable, connect, explaining, literal_path
from surefoot.ingest.sources.table import FormatOptions

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation

_KEYS = """SELECT filename, keys FROM (
        SELECT filename, json_keys(json) AS keys, row_number() OVER () AS line
        FROM read_json_objects($1, filename = true, hive_partitioning = false)
    ) GROUP BY filename, keys ORDER BY min(line)"""
"""Every key of every line is a column, however many there are and however rare."""


@dataclass(eq=False)
class JsonTable(FileSetTable):
    def scan(
        self, connection: "DuckDBPyConnection", paths: Sequence[Path], for_json: bool = False
    ) -> "DuckDBPyRelation":
        # Guessed types would round numbers, drop UTC offsets and swap day and month.
        columns = dict.fromkeys(self.headers, "JSON" if for_json else "VARCHAR")
        files = [literal_path(path) for path in paths]
        return connection.read_json(files, columns=columns, records="true", hive_partitioning=False)


def open_json(name: str, paths: Sequence[Path], options: FormatOptions) -> JsonTable:
    with explaining(f"{name} cannot be read"), connect() as connection:
        found = connection.execute(_KEYS, [[literal_path(path) for path in paths]]).fetchall()
    by_file: dict[Path, list[str]] = {}
    for file, keys in found:
        by_file.setdefault(Path(file), []).extend(keys or ())
    if not (headers := list(dict.fromkeys(key for keys in by_file.values() for key in keys))):
        raise SurefootError(f"{name} cannot be read: expected one JSON object a line, or a list of objects")
    table = JsonTable(name, headers, options, tuple(path.absolute() for path in paths))
    table.note_gaps(by_file)
    return table
