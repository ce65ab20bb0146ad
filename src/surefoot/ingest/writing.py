"""Writing a user's table back with more columns."""

import re
import shutil
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from surefoot.core.arrays import Ints
from surefoot.core.files import Inputs, PathLike, check_output, refuse_changed, replacing, stamp_of
from surefoot.core.validation import SurefootError
from surefoot.ingest.parsing.cells import number_in
from surefoot.ingest.sources.duckdb import explaining
from surefoot.ingest.sources.frames import register_arrays
from surefoot.ingest.sources.opening import JSON, Source, format_suffix, open_table
from surefoot.ingest.sources.parquet import PARQUET
from surefoot.ingest.sources.slices import confine
from surefoot.ingest.sources.table import FormatOptions, SourceTable
from surefoot.partition import store_for
from surefoot.partition.scratch import no_room, system_errors
from surefoot.partition.store import Store

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

TEXT = (".csv", ".tsv", ".txt")
SCRAP = 100
"""An unreadable file of fewer bytes holds no table."""
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_OBEYED = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")
"""Control characters, which a terminal would act on."""


class Labelled(NamedTuple):
    """A column of a few labels, as each row's place among them."""

    places: Ints
    labels: NDArray[Any]


Added = Mapping[str, ArrayLike | Labelled]


def write_rows(
    source: Source,
    added: Added,
    output: PathLike | None,
    inputs: Inputs = (),
    **options: Unpack[FormatOptions],
) -> None:
    """Write `source` and the `added` columns in the format of `output`'s suffix, or print them as CSV.

    A column of `source` with an added column's name is kept, with `_previous` after its name.
    """
    table, inputs = open_table(source, options), list(inputs)
    if output is not None:
        written = {*table.headers, *added}
        refuse_other_table(
            output, [*inputs, *table.sources], lambda existing: written >= set(existing.headers)
        )
    write_table(table, [added], output, inputs, store_for(None, None))


def refuse_other_table(
    output: PathLike, inputs: Inputs, is_earlier_output: Callable[[SourceTable], bool]
) -> None:
    """An output may replace an earlier one of its kind, or a file that is no table, but no other table."""
    _refuse_suffix(output)
    check_output(output, inputs)
    if not Path(output).exists():
        return
    try:
        existing = open_table(output, {})
        replaceable = len(existing.headers) < 2 or is_earlier_output(existing)
    except SurefootError:
        replaceable = Path(output).stat().st_size < SCRAP
    if not replaceable:
        raise SurefootError(
            f"{output} holds another table, which would be lost; name a new file, or remove it"
        )


def _refuse_suffix(output: PathLike) -> None:
    if format_suffix(Path(output)) not in TEXT + PARQUET + JSON:
        raise SurefootError(f"{output}: the output's name must end in .csv, .tsv, .parquet or .jsonl")


def write_table(
    table: SourceTable, added: Iterable[Added], output: PathLike | None, inputs: Inputs, store: Store
) -> None:
    """`added` comes a run of rows at a time."""
    if output is None:
        try:
            _write(table, added, scratch := store.folder / "rows.csv", Path(scratch.name), store)
        except OSError as error:
            raise no_room(error) from error
        with scratch.open(encoding="utf-8", newline="") as written:
            if sys.stdout.isatty():
                sys.stdout.writelines(_OBEYED.sub("?", line) for line in written)
            else:
                shutil.copyfileobj(written, sys.stdout)
        return
    _refuse_suffix(output)
    with replacing(output, [*inputs, *table.sources]) as scratch:
        _write(table, added, scratch, Path(output), store)


def _write(table: SourceTable, added: Iterable[Added], scratch: Path, output: Path, store: Store) -> None:
    from duckdb import SQLExpression

    suffix = format_suffix(output)
    # A spreadsheet that saved semicolons opens only semicolons.
    delimiter = "\t" if suffix == ".tsv" else ";" if table.delimiter == ";" else ","
    commas = delimiter == ";" and table.options.get("decimal") != "."
    runs, stamps = iter(added), {path: stamp_of(path) for path in table.sources}
    added = chain([next(runs)], runs)  # the first read settles how the table is exposed
    with (
        explaining(f"{output} cannot be written"),
        system_errors(),
        table.expose(for_json=suffix in JSON) as connection,
    ):
        confine(connection, store)
        new = _gather(connection, added, as_text=suffix in TEXT, decimal_commas=commas)
        if (rows := len(connection.table("source"))) != (given := len(connection.table("added"))):
            raise SurefootError(f"{table.name} has {rows:,} rows, but the new columns have {given:,}")
        own = [f"source.c{place}" for place in range(len(table.headers))]
        if suffix not in TEXT and table.sources and format_suffix(table.sources[0]) not in PARQUET:
            own = _with_numbers_typed(connection, own)
        # Cells that came from CSV stay as they were: writing them back adds no danger.
        if suffix in TEXT and table.delimiter is None:
            own = _disarmed(connection, "source")
        select = ", ".join(f"{cell} AS c{place}" for place, cell in enumerate([*own, *new.values()]))
        headers = ["'" * (suffix in TEXT and _is_formula(name)) + name for name in table.headers]
        names = [*_free_names(headers, list(new)), *new]
        joined = connection.sql(f"SELECT {select} FROM source POSITIONAL JOIN added")
        named = joined.select(*(SQLExpression(f"c{place}").alias(name) for place, name in enumerate(names)))
        named.create_view("result")
        packing = "gzip" if output.suffix.lower() == ".gz" else "snappy" if suffix in PARQUET else "none"
        form = (
            "parquet" if suffix in PARQUET else "json" if suffix in JSON else f"csv, DELIMITER '{delimiter}'"
        )
        array = ", ARRAY true" if suffix == ".json" else ""
        connection.execute(
            f"COPY result TO $1 (FORMAT {form}{array}, COMPRESSION {packing}, USE_TMP_FILE false)",
            [str(scratch)],
        )
    refuse_changed(stamps)  # or the advice would stand beside other rows than it was given for


def _gather(
    connection: "DuckDBPyConnection", added: Iterable[Added], *, as_text: bool, decimal_commas: bool
) -> dict[str, str]:
    """Fill the table `added`, and give the SQL for each of its columns."""

    def cells(view: str) -> list[str]:
        kinds = [found.id for found in connection.table(view).types]
        plain = (
            _disarmed(connection, view) if as_text else [f"{view}.c{place}" for place in range(len(kinds))]
        )
        real = [as_text and decimal_commas and kind in ("float", "double") for kind in kinds]
        return [f"replace({c}::VARCHAR, '.', ',')" if is_real else c for c, is_real in zip(plain, real)]

    for number, run in enumerate(added):
        arrays = [new.places if isinstance(new, Labelled) else np.asarray(new) for new in run.values()]
        register_arrays(connection, "run", arrays)
        connection.execute("INSERT INTO added FROM run" if number else "CREATE TABLE added AS FROM run")
    columns = dict(zip(run, cells("added")))
    for place, (name, new) in enumerate(run.items()):
        if isinstance(new, Labelled):
            register_arrays(connection, "labels", [new.labels, np.arange(len(new.labels))])
            listed = f"SELECT list({cells('labels')[0]} ORDER BY c1) FROM labels"
            connection.execute(f"SET VARIABLE labels{place} = ({listed})")
            columns[name] = f"getvariable('labels{place}')[added.c{place} + 1]"
    return columns


def _is_formula(text: str) -> bool:
    return bool(re.match(_FORMULA, text)) and number_in(text) is None


def _disarmed(connection: "DuckDBPyConnection", view: str) -> list[str]:
    """The view's columns, with an apostrophe before each label that a spreadsheet would run as a formula."""
    columns = []
    for place, kind in enumerate(connection.table(view).types):
        cell, text = f"{view}.c{place}", f"{view}.c{place}::VARCHAR"
        runs = f"regexp_matches({text}, '{_FORMULA}') AND try_cast({text} AS DOUBLE) IS NULL"
        is_label = kind.id in ("varchar", "enum")
        columns.append(f"CASE WHEN {runs} THEN '''' || {text} ELSE {text} END" if is_label else cell)
    return columns


def _with_numbers_typed(connection: "DuckDBPyConnection", columns: list[str]) -> list[str]:
    """Text columns as numbers, where that changes no cell: 007 and 1.50 stay text."""
    tests = [
        f"bool_and(try_cast({c}::VARCHAR AS BIGINT)::VARCHAR IS NOT DISTINCT FROM {c}::VARCHAR), "
        f"bool_and({c} IS NULL OR coalesce(isfinite(try_cast({c}::VARCHAR AS DOUBLE)) AND "
        f"try_cast({c}::VARCHAR AS DOUBLE)::VARCHAR IN ({c}::VARCHAR, {c}::VARCHAR || '.0'), false))"
        for c in columns
    ]
    text = [str(found) == "VARCHAR" for found in connection.table("source").types]
    if not any(text):
        return columns
    [passed] = connection.sql(f"SELECT {', '.join(tests)} FROM source").fetchall()
    return [
        f"{c}::{'BIGINT' if whole else 'DOUBLE'}" if is_text and (whole or real) else c
        for c, is_text, whole, real in zip(columns, text, passed[::2], passed[1::2])
    ]


def _free_names(headers: Sequence[str], added: Sequence[str]) -> list[str]:
    """The table's own names, changed only where one is blank or taken."""
    taken = {name.lower() for name in added}
    reserved = {header.lower() for header in headers}
    names = []
    for place, header in enumerate(headers):
        name = header or f"column{place}"
        while name.lower() in taken or (name != header and name.lower() in reserved):
            name += "_previous"
        taken.add(name.lower())
        names.append(name)
    return names
