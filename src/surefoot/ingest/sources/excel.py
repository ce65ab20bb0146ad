"""Spreadsheets, through fastexcel."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.core.validation import SurefootError
from surefoot.ingest.parsing.coding import as_integers
from surefoot.ingest.sources.csv import TOP_LINES
from surefoot.ingest.sources.duckdb import by_place, connect
from surefoot.ingest.sources.frames import MemoryTable
from surefoot.ingest.sources.table import FormatOptions, header_place, listing, suggestion

# It would print a remark on every empty column.
logging.getLogger("fastexcel").addHandler(logging.NullHandler())


def open_workbook(path: Path, options: FormatOptions) -> MemoryTable:
    import fastexcel

    try:
        book = fastexcel.read_excel(path)
        tops = {
            name: book.load_sheet(name, header_row=None, skip_rows=0, n_rows=TOP_LINES, dtypes="string")
            for name in book.sheet_names
        }
        in_use = [name for name, top in tops.items() if top.height and top.visible == "visible"]
        # A sheet of notes has one column.
        tables = [name for name in in_use if tops[name].width > 1] or in_use
        name = _chosen_sheet(path, book.sheet_names, tables, options.get("sheet"))
        with connect() as connection:
            top = connection.from_arrow(tops[name]).fetchall() if tops[name].height else []
            above = (options.get("header_row") or header_place(top) + 1) - 1
            if above >= len(top):
                raise SurefootError(f'{path.name}: sheet "{name}" has no header on row {above + 1}')
            sheet = book.load_sheet(name, header_row=None, skip_rows=above + 1, schema_sample_rows=None)
            if sheet.height == 0:
                raise SurefootError(f"{path.name} has no rows")
            arrays = by_place(connection.from_arrow(sheet)).fetchnumpy()
    except fastexcel.FastExcelError as error:
        raise SurefootError(f"{path.name} cannot be read: {str(error).splitlines()[0]}") from error
    filled = np.flatnonzero(~np.all([np.ma.getmaskarray(array) for array in arrays.values()], axis=0))
    return MemoryTable(
        path.name,
        [(header or "").strip() for header in top[above]],
        options,
        (path,),
        source={key: _as_shown(array[filled]) for key, array in arrays.items()},
        keys=list(arrays),
        row_numbers=filled + above + 2,
    )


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
