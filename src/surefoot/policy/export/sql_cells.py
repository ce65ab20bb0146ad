"""SQL that reads a cell as `act` does, in words that SQLite and DuckDB both know."""

import unicodedata
from collections.abc import Iterable

import numpy as np

from surefoot.core.validation import SurefootError
from surefoot.data.conditions import BLANK, Condition
from surefoot.data.labels import BLANK_SPELLINGS, DECIMAL, FORMULA_SIGNS, PADDING, written_forms
from surefoot.data.schema import Column, Label

NO_NUMBER = [spelling for spelling in BLANK_SPELLINGS if spelling[:1] not in ("#", "\\", "<")]
"""NaN is among them, since DuckDB holds it to be more than any number."""


def literal(value: Label) -> str:
    if isinstance(value, str):
        if "\0" in value:
            raise SurefootError("a name or label holds a NUL character, which SQL cannot spell")
        return "'" + value.replace("'", "''") + "'"
    return str(value).upper() if isinstance(value, bool) else repr(value)


def double(number: float) -> str:
    """DuckDB would take 0.1 for a decimal of fixed precision."""
    if number.is_integer() and abs(number) < 1e15:
        return str(int(number))
    return repr(number) if "e" in repr(number) else f"{number!r}e0"


def name_of(column: Column) -> str:
    literal(column.name)
    return '"' + column.name.replace('"', '""') + '"'


def number_of(column: Column) -> str:
    """The cell as a double, and NULL for a blank."""
    name = name_of(column)
    blank = _among(f"lower(trim(CAST({name} AS VARCHAR)))", NO_NUMBER)
    return f"CASE WHEN {blank} THEN NULL ELSE CAST({name} AS DOUBLE) END"


def holds(condition: Condition, column: Column) -> str:
    """`condition` is on the column's codes. The result is never NULL."""
    if condition.sign not in ("=", "!="):
        return f"coalesce({number_of(column)} {condition.sign} {double(condition.threshold)}, FALSE)"
    found = is_among(column, condition.spans, BLANK in condition.values)
    return found if condition.sign == "=" else f"NOT {found}"


def is_among(column: Column, spans: list[tuple[float, float]], blank: bool) -> str:
    """Whether the cell's code is in one of the `spans`, or is a `blank`."""
    if column.labels is not None:
        return has_label(column, {int(low) for low, _ in spans}, blank, text_of(column))
    number = number_of(column)
    if not spans:
        return f"({number} IS NULL)" if blank else "FALSE"
    exact = [double(low) for low, high in spans if low == high]
    tests = [f"{number} IN ({', '.join(exact)})"] * bool(exact)
    tests += [f"{number} BETWEEN {double(low)} AND {double(high)}" for low, high in spans if low < high]
    return f"coalesce({joined('OR', tests)}, {literal(blank)})"


def joined(word: str, tests: list[str]) -> str:
    """As a balanced tree, since SQLite limits how deep an expression may be."""
    if len(tests) <= 16:
        return f" {word} ".join(tests)
    return f"({joined(word, tests[: len(tests) // 2])}) {word} ({joined(word, tests[len(tests) // 2 :])})"


def text_of(column: Column) -> str:
    return f"trim(coalesce(CAST({name_of(column)} AS VARCHAR), ''), {literal(PADDING)})"


def has_label(column: Column, places: set[int], blank: bool, text: str) -> str:
    """Whether the unpadded `text` of a cell is the label at one of `places`, or is a `blank`."""
    wanted = [spelling for spelling, place in column.spellings.items() if place in places]
    wanted += [spelling for spelling in BLANK_SPELLINGS if blank and np.isnan(column.place_of(spelling))]
    numbers = [spelling for spelling in wanted if DECIMAL.fullmatch(spelling)]
    words = [form for spelling in wanted if spelling not in numbers for form in _cased(spelling, column)]
    tests = [_among(f"lower({text})", words)] * bool(words)
    if numbers:
        bare = ["." if number == "0" else number for number in numbers]
        folded = f"ltrim(CASE WHEN {text} LIKE '%.%' THEN rtrim({text}, '0') ELSE {text} || '.' END, '0')"
        tests.append(f"({_among(folded, bare)} AND {text} NOT IN ('', '.'))")
    found = " OR ".join(tests) or "FALSE"
    # A label that the log kept apart from an earlier one of the same meaning is known only as written.
    for inside, word in (True, "OR"), (False, "AND NOT"):
        apart = [
            label
            for place, label in enumerate(column.labels or ())
            if (place in places) == inside and (column.synonyms(label)[0] in places) != inside
        ]
        if apart:
            found = f"({found}) {word} {_among(text, [form for own in apart for form in written_forms(own)])}"
    return f"({found})"


def _cased(spelling: str, column: Column) -> list[str]:
    """What `lower` leaves of the ways to write `spelling`. SQLite lowers only the letters of ASCII."""
    forms = [spelling]
    if not spelling.isascii():
        place = column.spellings[spelling]
        cased = (column.labels or ())[place], spelling.upper(), spelling.title(), spelling.capitalize()
        forms += [form for form in cased if place in column.synonyms(form)]
        forms += [unicodedata.normalize("NFD", form) for form in forms]
        forms = [lowered for form in forms for lowered in (form.encode().lower().decode(), form.lower())]
    return forms + [f"'{form}" for form in forms if form.startswith(tuple(FORMULA_SIGNS))]


def _among(cell: str, texts: Iterable[str]) -> str:
    return f"{cell} IN ({', '.join(map(literal, dict.fromkeys(texts)))})"
