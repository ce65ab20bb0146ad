"""The cells of a table of rules, as conditions. Forbidden actions and the user's own policies share them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from surefoot.core.validation import SurefootError
from surefoot.data.conditions import Conjunction
from surefoot.data.schema import Column
from surefoot.ingest.parsing.cells import Cells
from surefoot.ingest.parsing.coding import use_of
from surefoot.ingest.parsing.conditions import all_of, equal_to, is_condition, parse
from surefoot.ingest.sources.table import SourceTable, Use, fold

WHEN = ("when", "where", "if", "condition", "conditions")
"""Names for a column of whole conditions."""
ANYTHING = ("*", "any", "all", "always", "otherwise", "else")


@dataclass(frozen=True, eq=False)
class RuleCells:
    """`cells[i]` stands under `named[i]`, or holds whole conditions if that is None."""

    columns: Sequence[Column]
    named: list[Column | None]
    cells: list[Cells]
    decimal_commas: bool

    @classmethod
    def of(cls, table: SourceTable, columns: Sequence[Column]) -> "RuleCells":
        """`columns` are all that a condition may name."""
        own = {fold(column.name) for column in columns}
        named: list[Column | None] = [column for column in columns if table.has(column.name)]
        wanted = [(column.name, use_of(column)) for column in named if column]
        wanted += [(name, Use.TEXT) for name in WHEN if table.has(name) and name not in own]
        cells = table.fetch(wanted) if wanted else []
        return cls(columns, named + [None] * (len(wanted) - len(named)), cells, has_decimal_commas(table))

    @property
    def has_conditions(self) -> bool:
        return any(
            column is None
            or any(_is_anything(c, column) or is_condition(c, column) for c in cells.labels or ())
            for column, cells in zip(self.named, self.cells)
        )

    def by_row(self, rows: int) -> list[list[Conjunction]]:
        """Each row's alternatives. A blank cell asks nothing."""
        parts: list[list[list[Conjunction]]] = [[] for _ in range(rows)]
        for column, cells in zip(self.named, self.cells):
            labels, places = cells.as_text()
            meanings = [self._meaning(cells, column, label, place) for place, label in enumerate(labels)]
            for row, place in zip(parts, places.tolist()):
                row.append(meanings[place])
        return [all_of(row) for row in parts]

    def _meaning(self, cells: Cells, column: Column | None, cell: str, place: int) -> list[Conjunction]:
        if not cell or _is_anything(cell, column):
            return [()]
        try:
            if column is None or is_condition(cell, column):
                return parse(with_points(cell, self.decimal_commas), self.columns, column)
            equal = equal_to(cell, column)
            return [(equal,) if any(equal.values) else ()]
        except SurefootError as fault:
            wrong = np.asarray(cells.as_text()[1] == place)
            raise SurefootError(cells.complaint(wrong, f"cannot be read: {fault}")) from None


def has_decimal_commas(table: SourceTable) -> bool:
    return (table.options.get("decimal") or ("," if table.delimiter == ";" else ".")) == ","


def with_points(cell: str, decimal_commas: bool) -> str:
    """In a list, a comma with no space after it may still part two values, so lists are left alone."""
    listed = re.search(r"\bin\s*\(", cell, re.IGNORECASE)
    return re.sub(r"(?<=\d),(?=\d)", ".", cell) if decimal_commas and not listed else cell


def _is_anything(cell: str, column: Column | None) -> bool:
    return cell.lower() in ANYTHING and not (column and column.synonyms(cell))
