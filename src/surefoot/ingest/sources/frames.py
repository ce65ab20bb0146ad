"""Tables that are already in memory. Reading one needs NumPy alone, as policies are called in loops."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from surefoot.core.arrays import Ints
from surefoot.core.validation import SurefootError
from surefoot.ingest.parsing.cells import EXACT_INTEGERS, nested_cells, spell, values_and_labels
from surefoot.ingest.sources.duckdb import by_place, connect
from surefoot.ingest.sources.table import FormatOptions, Loaded, SourceTable, Use

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

NAME = "the table"


@dataclass(eq=False)
class MemoryTable(SourceTable):
    source: Any = None
    """Anything that gives a column for each of `keys`."""
    keys: Sequence[Any] = ()
    row_numbers: Ints | None = None

    def load(self, wanted: Sequence[tuple[int, Use]], *, as_written: bool) -> list[Loaded]:
        columns = self._arrays([place for place, _ in wanted])
        return [self._loaded(place, array) for (place, _), array in zip(wanted, columns)]

    def top(self, places: Sequence[int], rows: int) -> dict[int, NDArray[Any]]:
        found = {}
        for place in places:
            column = self.source[self.keys[place]]
            with suppress(SurefootError, TypeError, IndexError):  # lists of unequal length, or a lone value
                array = _array("", column.iloc[:rows] if hasattr(column, "iloc") else column[:rows])
                kinds = set(map(type, array.tolist())) if array.dtype.kind == "O" else set()
                nested = any(issubclass(kind, Collection) and not issubclass(kind, str) for kind in kinds)
                if array.ndim == 1 and array.dtype.kind not in "SV" and not nested:
                    found[place] = array
        return found

    def row_at(self, index: int) -> tuple[str, int]:
        return self.name, index if self.row_numbers is None else int(self.row_numbers[index])

    def expose(self, *, for_json: bool) -> "DuckDBPyConnection":
        connection = connect()
        if hasattr(self.source, "iloc"):
            connection.register("given", self.source)
        elif hasattr(self.source, "__arrow_c_stream__"):
            connection.register("given", _ArrowStream(self.source))
        else:
            register_arrays(connection, "given", self._arrays(range(len(self.headers))))
        by_place(connection.table("given")).create("source")
        return connection

    def _loaded(self, place: int, array: NDArray[Any]) -> Loaded:
        return values_and_labels(self.headers[place], array, self.options.get("encoding") or "utf-8")

    def _arrays(self, places: Sequence[int]) -> list[NDArray[Any]]:
        arrays = [_array(self.headers[place], self.source[self.keys[place]]) for place in places]
        for place, array in zip(places, arrays):
            if len(array) != len(arrays[0]):
                raise SurefootError(
                    f'{self.name}: column "{self.headers[place]}" has {len(array):,} rows, '
                    f'but "{self.headers[places[0]]}" has {len(arrays[0]):,}'
                )
        return arrays


class _ArrowStream:
    """Shows DuckDB only the Arrow C interface of a table, so that it asks for no other library."""

    def __init__(self, table: Any) -> None:
        self.table = table

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.table.__arrow_c_stream__()


def open_memory(source: Any, options: FormatOptions) -> MemoryTable:
    if isinstance(source, list | tuple) and all(isinstance(row, Mapping) for row in source):
        names = dict.fromkeys(name for row in source for name in row)
        source = {name: [row.get(name) for row in source] for name in names}
    elif hasattr(type(source), "__dask_graph__"):
        return open_memory(source.compute(), options)
    elif hasattr(type(source), "collect"):
        source = source.collect()
    elif hasattr(type(source), "fetchnumpy"):
        source = source.fetchnumpy()
    elif hasattr(type(source), "reset_index") and source.ndim == 1:
        source = source.to_dict()  # One row of a pandas frame.
    elif hasattr(type(source), "reset_index") and any(source.index.names):
        source = source.reset_index([name for name in source.index.names if name and name not in source])
    if isinstance(source, Mapping):
        keys = list(source)
    elif hasattr(type(source), "columns"):
        keys = list(source.column_names if hasattr(type(source), "column_names") else source.columns)
    else:
        raise SurefootError(
            "expected a file's path, a pandas, Polars, Arrow or Dask table, or a dict of columns, "
            f"but got {type(source).__name__}"
        )
    return MemoryTable(NAME, [str(key) for key in keys], options, source=source, keys=keys)


def register_arrays(connection: "DuckDBPyConnection", view: str, arrays: Sequence[NDArray[Any]]) -> None:
    """Make `arrays` the columns c0, c1 and so on of a view."""
    connection.register(view, {f"c{place}": _scannable(array) for place, array in enumerate(arrays)})


def _scannable(array: NDArray[Any]) -> NDArray[Any]:
    """DuckDB would guess the type of Python objects from a sample of them."""
    if array.dtype.kind == "M" and array.dtype != "datetime64[D]":
        return array.astype("datetime64[us]")
    if array.dtype.kind in "iufb":
        return array
    items = array.tolist()
    kinds = set(map(type, items)) - {type(None)}
    if kinds and (kinds <= {int, float} or kinds == {bool}):
        numbers = np.array([False if item is None else item for item in items])
        if numbers.dtype.kind != "O":
            return np.ma.array(numbers, mask=[item is None for item in items])
    if kinds != {str}:
        items = [item if isinstance(item, str) else _as_text(item) for item in items]
    return np.array(items, dtype=object)


def _as_text(item: object) -> str | None:
    """Bytes are only passed on here, and come out as DuckDB writes them."""
    return item.decode(errors="backslashreplace") if isinstance(item, bytes) else spell(item) or None


def _array(name: str, column: Any) -> NDArray[Any]:
    if isinstance(column, np.ndarray):
        # A copy, so that a log never changes with the user's table.
        return np.array(column, ndmin=1, subok=True)
    if hasattr(column, "iloc"):
        # pandas would give times with a zone as slow objects.
        column = (column.dt.tz_convert(None) if hasattr(column.dtype, "tz") else column).array
    try:
        array = np.array(column, ndmin=1)
    except ValueError:
        raise nested_cells(name) from None
    # NumPy makes text of a NaN among words, and rounds large integers that have a blank among them.
    mixed = array.dtype.kind == "U" or (array.dtype.kind == "f" and (np.abs(array) >= EXACT_INTEGERS).any())
    if mixed and hasattr(column, "__len__") and not isinstance(column, str):
        return np.array(column.to_pylist() if hasattr(column, "to_pylist") else list(column), dtype=object)
    return array
