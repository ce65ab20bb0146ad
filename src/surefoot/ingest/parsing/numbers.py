"""Whether 1,234 is about one or about a thousand."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from surefoot.ingest.parsing.cells import Cells, StoredNumber, number_in


def _written_with(mark: str, other: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}([{other}'’ \u00a0\u202f]\d{{3}})+"
    return re.compile(rf"[+\-−]?(?=[{mark}]?\d)({grouped}|\d*)([{mark}]\d*)?([eE][+-]?\d+)?", re.ASCII)


_WRITTEN_WITH = {".": _written_with(".", ","), ",": _written_with(",", ".")}
_TO_PLAIN = {
    ".": str.maketrans("−", "-", ",'’ \u00a0\u202f"),
    ",": str.maketrans("−,", "-.", ".'’ \u00a0\u202f"),
}
_CURRENCIES = set("$£€¥₹")
_OWED = re.compile(r"\((.*\d.*)\)|(.*\d)-")
_ADVICE = 'Say which mark is the decimal one with --decimal "." or --decimal ","'


def fits(cells: Cells, mark: str) -> bool:
    """Whether every label is a number, or missing, if `mark` is the decimal mark."""
    written = _WRITTEN_WITH[mark].fullmatch
    return all(written(label) or number_in(label) is not None for label in cells.labels or ())


def settle_mark(columns: Iterable[Cells], point_may_group: bool) -> str:
    """The decimal mark that some cell proves, as 2,5 and 0.25 do. With no proof, 1,234 is refused."""
    proven: set[str] = set()
    doubt: tuple[Cells, str] | None = None
    for cells in columns:
        for label, amount in zip(cells.labels or (), _amounts(cells)):
            marks = [mark for mark, pattern in _WRITTEN_WITH.items() if pattern.fullmatch(amount)]
            if len(marks) == 1:
                proven.update(marks)
            elif marks and ("," in label or (point_may_group and "." in label)):
                doubt = doubt or (cells, label)
    if doubt and len(proven) != 1:
        cells, doubtful = doubt
        cells.refuse(cells.among({doubtful}), "may be a decimal or a number of thousands", _ADVICE)
    return "," if proven == {","} else "."


def respell(cells: Cells, mark: str, *, all_numbers: bool) -> Cells:
    """The column with its numbers as Python writes them. A number with the other mark is refused."""
    other = "," if mark == "." else "."
    amounts = _amounts(cells)
    written = [_WRITTEN_WITH[mark].fullmatch(amount) for amount in amounts]
    strays = [
        not match and bool(_WRITTEN_WITH[other].fullmatch(amount)) for amount, match in zip(amounts, written)
    ]
    if any(strays):
        if not all_numbers:
            return cells
        fault = f'is not a number where the decimal mark is "{mark}"'
        cells.refuse(
            np.array(strays)[cells.values], fault, "Use one mark throughout, and give it as --decimal"
        )
    labels = zip(cells.labels or (), written)
    return replace(
        cells, labels=[match[0].translate(_TO_PLAIN[mark]) if match else text for text, match in labels]
    )


def _amounts(cells: Cells) -> Sequence[str]:
    """The labels without a spreadsheet's formats for money, in which ($5) and 5- are -5.

    Amounts in two currencies cannot be added, so they keep their symbols and are refused. A stored number
    comes back blank, which matches no mark.
    """
    labels = ["" if isinstance(label, StoredNumber) else label for label in cells.labels or ()]
    if len(signs := _CURRENCIES.intersection("".join(labels))) == 1:
        sign = signs.pop()
        labels = [label.replace(sign, "").strip() for label in labels]
    owed = (label.endswith((")", "-")) and _OWED.fullmatch(label) for label in labels)
    return [f"-{debt[1] or debt[2]}" if debt else label for label, debt in zip(labels, owed)]
