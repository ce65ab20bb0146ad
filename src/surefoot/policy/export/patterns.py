"""A column's spellings as regular expressions in RE2's syntax, which is how ONNX can read a label."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from surefoot.data.labels import BLANK_SPELLINGS, DECIMAL, FORMULA_SIGNS, PADDING, written_forms
from surefoot.data.schema import Column

LABELS_AT_ONCE = 255
"""RE2 limits a pattern's size."""


def blank_pattern(column: Column) -> str:
    return _padded(_any_case(spelling) for spelling in BLANK_SPELLINGS if np.isnan(column.place_of(spelling)))


def code_patterns(column: Column) -> Iterator[tuple[str, int]]:
    """Patterns and amounts. A cell's place is −1 plus the amounts of all that it matches.

    Each pattern stands for one bit of the place, so a cell is tested a few times and not once for each label.
    """
    forms: dict[int, list[str]] = defaultdict(list)
    for spelling, place in column.spellings.items():
        forms[place].append(_any_case(spelling))
    for first in range(0, len(column.labels or ()), LABELS_AT_ONCE):
        places = [place for place in range(first, first + LABELS_AT_ONCE) if place in forms]
        if first and places:
            yield _padded(form for place in places for form in forms[place]), first
        for bit in range(LABELS_AT_ONCE.bit_length()):
            if own := [form for place in places if (place - first + 1) >> bit & 1 for form in forms[place]]:
                yield _padded(own), 1 << bit
    # A label that the log kept apart from an earlier one of the same meaning is known only as written.
    for place, label in enumerate(column.labels or ()):
        if beyond := place - column.synonyms(label)[0]:
            yield _padded(map(_escaped, written_forms(label))), beyond


def _any_case(spelling: str) -> str:
    if spelling == "0":
        return r"0+\.?0*|0*\.0+"
    if DECIMAL.fullmatch(spelling):
        whole, fraction = spelling.split(".")
        start = f"'?{whole}" if whole.startswith("-") else f"0*{whole}"
        return rf"{start}\.{fraction}0*" if fraction else rf"{start}(?:\.0*)?"
    letters = []
    for letter in spelling.replace("i\u0307", "İ"):
        forms = dict.fromkeys([letter, unicodedata.normalize("NFD", letter)])
        letters.append(f"(?:{'|'.join(map(_escaped, forms))})" if len(forms) > 1 else _escaped(letter))
    return "'?" * spelling.startswith(tuple(FORMULA_SIGNS)) + f"(?i:{''.join(letters)})"


def _padded(alternatives: Iterable[str]) -> str:
    padding = f"[{_escaped(PADDING)}]*"
    return f"{padding}(?:{'|'.join(alternatives)}){padding}"


def _escaped(text: str) -> str:
    return "".join(c if c.isascii() and c.isalnum() else f"\\x{{{ord(c):x}}}" for c in text)
