"""Spreadsheets, through fastexcel."""

import io
import logging
import zipfile
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from surefoot.core.validation import SurefootError
from surefoot.ingest.parsing.cells import number_in
from surefoot.ingest.parsing.coding import as_integers
from surefoot.ingest.sources.csv import TOP_LINES
from surefoot.ingest.sources.duckdb import by_place, connect
from surefoot.ingest.sources.frames import MemoryTable
from surefoot.ingest.sources.table import FormatOptions, header_place, listing, suggestion

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

ZIPPED_XML = (".xlsx", ".xlsm")
MAX_UNPACKED = 4e9
"""A full sheet of fifty columns takes about half of this."""

# It would print a remark on every empty column.
logging.getLogger("fastexcel").addHandler(logging.NullHandler())


def open_workbook(path: Path, options: FormatOptions) -> MemoryTable:
    import fastexcel

    try:
        book = fastexcel.read_excel(_with_errors_as_text(path) if path.suffix.lower() in ZIPPED_XML else path)
        texts = {
            name: book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            for name in book.sheet_names
        }
        in_use = [name for name, text in texts.items() if text.height and text.visible == "visible"]
        # A sheet of notes has one column.
        tables = [name for name in in_use if texts[name].width > 1] or in_use
        name = _chosen_sheet(path, book.sheet_names, tables, options.get("sheet"))
        with connect() as connection:
            written = _columns_of(connection, texts[name]) if texts[name].height else []
            rows = TOP_LINES + (options.get("header_row") or 0)
            top = list(zip(*(column[:rows].tolist() for column in written)))
            above = (options.get("header_row") or header_place(top) + 1) - 1
            if above >= len(top):
                raise SurefootError(f'{path.name}: sheet "{name}" has no header on row {above + 1}')
            if above + 1 == texts[name].height:
                raise SurefootError(f"{path.name} has no rows")

            @cache
            def read_as(kind: Any) -> list[NDArray[Any]]:
                sheet = book.load_sheet(
                    name, header_row=None, skip_rows=above + 1, schema_sample_rows=None, dtypes=kind
                )
                return _columns_of(connection, sheet)

            columns = [_cells_of(place, text[above + 1 :], read_as) for place, text in enumerate(written)]
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, NotImplementedError) as error:
        raise SurefootError(f"{path.name} cannot be read: {str(error).splitlines()[0]}") from error
    filled = np.flatnonzero(~np.all([np.ma.getmaskarray(text[above + 1 :]) for text in written], axis=0))
    return MemoryTable(
        path.name,
        [(header or "").strip() for header in top[above]],
        options,
        (path,),
        source=[_as_shown(column[filled]) for column in columns],
        keys=range(len(columns)),
        row_numbers=filled + above + 2,
    )


def _with_errors_as_text(path: Path) -> bytes:
    """The workbook, with each error cell made text. fastexcel refuses a sheet with a #SPILL! anywhere."""
    with zipfile.ZipFile(path) as given, zipfile.ZipFile(changed := io.BytesIO(), "w") as book:
        if sum(member.file_size for member in given.infolist()) > MAX_UNPACKED:
            raise SurefootError(f"{path.name} unpacks to over {MAX_UNPACKED / 1e9:g} GB; save it as CSV")
        for name in dict.fromkeys(given.namelist()):
            content = given.read(name)
            book.writestr(
                name, content.replace(b' t="e"', b' t="str"') if "/worksheets/" in name else content
            )
    return changed.getvalue()


def _columns_of(connection: "DuckDBPyConnection", sheet: Any) -> list[NDArray[Any]]:
    return [np.asanyarray(column) for column in by_place(connection.from_arrow(sheet)).fetchnumpy().values()]


def _cells_of(place: int, text: NDArray[Any], read_as: Callable[[Any], list[NDArray[Any]]]) -> NDArray[Any]:
    """A column with each cell as it is stored. fastexcel gives one type to all, and blanks "n/a" to do so."""
    typed = read_as(None)[place]
    if typed.dtype.kind != "O" and np.ma.count(typed) == np.ma.count(text):
        return typed
    cells = np.ma.filled(text, "").copy()
    if typed.dtype.kind != "O":
        kept = ~np.ma.getmaskarray(typed)
        cells[kept] = np.asarray(_as_shown(typed))[kept].tolist()
    elif any("." in cell and number_in(cell) is not None for cell in set(cells)):
        # As text, a number keeps only nine decimals. Text has no reading as a boolean.
        stored = ~np.ma.getmaskarray(read_as("boolean")[place]) & ~np.isin(cells, ["true", "false"])
        cells[stored] = np.asarray(read_as("float")[place])[stored].tolist()
    cells[cells == ""] = None
    return cells


def _as_shown(cells: NDArray[Any]) -> NDArray[Any]:
    """A workbook stores 3 as 3.0 and a date as its midnight."""
    present = np.ma.compressed(cells)
    if cells.dtype.kind == "f" and as_integers(present) is not None:
        return np.ma.array(np.ma.filled(cells, 0).astype(np.int64), mask=np.ma.getmask(cells))
    if cells.dtype.kind == "M" and (present == present.astype("datetime64[D]")).all():
        return cells.astype("datetime64[D]")
    return cells


def _chosen_sheet(path: Path, names: list[str], in_use: list[str], wanted: str | int | None) -> str:
    if wanted is None:
        if len(in_use) > 1:
            raise SurefootError(f"{path.name} has the sheets {listing(in_use)}; choose one with --sheet")
        return (in_use or names)[0]
    known = {str(number): name for number, name in enumerate(names, 1)} | {name: name for name in names}
    if str(wanted) not in known:
        raise SurefootError(
            f'{path.name} has no sheet "{wanted}".{suggestion(str(wanted), names)} '
            f"Its sheets are: {listing(names)}"
        )
    return known[str(wanted)]
