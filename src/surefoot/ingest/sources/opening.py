"""From whatever the user gave to the kind of table that reads it."""

import glob
import os
from itertools import takewhile
from pathlib import Path
from typing import Any

from surefoot.core.validation import SurefootError
from surefoot.ingest.sources.csv import open_delimited
from surefoot.ingest.sources.excel import open_workbook
from surefoot.ingest.sources.frames import open_memory
from surefoot.ingest.sources.json import open_json
from surefoot.ingest.sources.parquet import PARQUET, is_hidden, open_parquet, parquet_files_in
from surefoot.ingest.sources.table import FormatOptions, SourceTable, listing, suggestion

Source = Any
"""A path or glob; a pandas, Polars, Arrow or Dask table; a dict of columns; or a list of dicts."""

JSON = (".jsonl", ".ndjson", ".json")
WORKBOOK = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def open_table(source: Source, options: FormatOptions) -> SourceTable:
    _check(options)
    if not isinstance(source, str | os.PathLike):
        return open_memory(source, options)
    given = Path(source).expanduser()
    paths = _files(given)
    if all(path.stat().st_size == 0 for path in paths):
        raise SurefootError(f"{given.name} is empty")
    if given.is_dir() or all(format_suffix(path) in PARQUET for path in paths):
        return open_parquet(given.name, _root(given), paths, options)
    suffix = format_suffix(paths[0])
    if any(format_suffix(path) != suffix for path in paths):
        raise SurefootError(f"{given} matches files of several formats: {listing(p.name for p in paths)}")
    if suffix == ".policy":
        raise SurefootError(f"{given.name} is a saved policy, where a table is needed; name the policy first")
    if suffix in WORKBOOK:
        if len(paths) > 1:
            raise SurefootError(f"{given} matches {len(paths)} workbooks; name one, or save them as CSV")
        return open_workbook(paths[0], options)
    return (open_json if suffix in JSON else open_delimited)(given.name, paths, options)


def format_suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _root(given: Path) -> Path:
    """The part of the path that holds no pattern."""
    return given if given.exists() else Path(*takewhile(lambda part: glob.escape(part) == part, given.parts))


def _files(given: Path) -> list[Path]:
    if given.is_dir():
        paths = parquet_files_in(given)
        if not paths:
            raise SurefootError(f'{given} is a folder with no Parquet files; name a file, or "{given}/*.csv"')
        return paths
    if given.is_file():
        return [given]
    if given.exists():
        raise SurefootError(f"{given} is not an ordinary file; save the table to a file first")
    paths = sorted(filter(Path.is_file, map(Path, glob.glob(str(given), recursive=True))))  # noqa: PTH207
    # A pattern that spells out an underscore asks for such files.
    if not is_hidden(given, root := _root(given)):
        paths = [path for path in paths if not is_hidden(path, root)]
    if not paths:
        neighbours = [path.name for path in given.parent.glob("*")] if given.parent.is_dir() else []
        raise SurefootError(f"{given}: no such file.{suggestion(given.name, neighbours)}")
    return paths


def _check(options: FormatOptions) -> None:
    for name in options.keys() - FormatOptions.__annotations__.keys():
        raise TypeError(f'unknown option "{name}".{suggestion(name, FormatOptions.__annotations__)}')
    if options.get("decimal") not in (None, ".", ","):
        raise SurefootError(f'--decimal must be "." or ",", not "{options["decimal"]}"')
    try:
        "".encode(options.get("encoding") or "utf-8")
    except LookupError:
        raise SurefootError(
            f'--encoding must name a Python codec, such as cp1252 or utf-16, not "{options["encoding"]}"'
        ) from None
    if (header_row := options.get("header_row")) is not None and header_row < 1:
        raise SurefootError(f"--header-row counts from 1, so it cannot be {header_row}")
