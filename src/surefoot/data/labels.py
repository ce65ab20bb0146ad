"""When two cells mean the same. Reading, acting, forbidding and the exports all go by this file.

Reading keeps apart labels that differ after `normalise`. A later cell that is none of a column's labels is
`fold`ed and looked up among their `spellings`. That table is finite, so an export can hold it whole.
"""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import product

import numpy as np

CELL_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!")
BLANK_SPELLINGS = (
    "",
    "na",
    "n/a",
    "nan",
    "-nan",
    "nat",
    "null",
    "none",
    "<na>",
    "\\n",
    *map(str.lower, CELL_ERRORS),
)
"""How other programs write a blank, folded. They mean one only where they spell no label."""
TRUE, FALSE = ("true", "1.", "yes", "t", "y"), ("false", "0", "no", "f", "n")
"""Folded, which gives 1 its point."""
FORMULA_SIGNS = "=+-@"
"""A spreadsheet runs a cell that starts with one, so such a label is written after an apostrophe."""
PADDING = " \t\u00a0\u1680\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B))) + "\r\n"
"""The spaces that exports trim from a label. Reading also trims a few control characters."""
CLOSE = 0.85
"""The likeness of spelling from which one label may be a slip for another: about one letter in seven."""
FLOAT32_ERROR = 1.2e-7
"""Twice the most, in proportion, that storing a number as float32 moves it."""
MAX_PADDING = 0.01
"""In a large number, such as a time in seconds, a wider margin would hold values that really differ."""

DECIMAL = re.compile(r"-?(\d+\.?\d*|\.\d+)", re.ASCII)
_WHOLE_WITH_POINT = re.compile(r"-?\d+\.0", re.ASCII)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d.*)?", re.ASCII)
_ANY_DATE = re.compile(r"\d{4}[-/]\d\d[-/]\d\d([ T]\d\d:\d\d.*)?", re.ASCII)
_NOTHING = re.compile("(?!)")
_GUARDED = tuple(f"'{sign}" for sign in FORMULA_SIGNS)


def normalise(text: str) -> str:
    """Without padding, decomposed accents, a whole number's ".0", or the apostrophe that guards a formula."""
    text = unicodedata.normalize("NFC", text.strip())
    if text.startswith(_GUARDED):
        return text[1:]
    return text[:-2] if text.endswith(".0") and _WHOLE_WITH_POINT.fullmatch(text) else text


def written_forms(label: str) -> list[str]:
    """The texts, unpadded, that `normalise` turns into `label`."""
    forms = label, unicodedata.normalize("NFD", label), f"'{label}", f"{label}.0"
    return [form for form in dict.fromkeys(forms) if form == label or normalise(form) == label]


def lower(text: str) -> str:
    """Letter for letter, whatever stands beside it, as SQL can do too."""
    return text.lower().replace("ς", "σ")


def fold(label: str) -> str:
    """In lower case. A decimal gets a point and loses its outer zeros: "02.50" is "2.5", and "20" "20."."""
    if DECIMAL.fullmatch(label):
        bare = (label.rstrip("0") if "." in label else label + ".").lstrip("0")
        return "0" if bare == "." else bare
    return lower(label)


def spellings(labels: Iterable[str]) -> dict[str, int]:
    """The place of the label that each folded text stands for; of synonyms, the first."""
    labels = [normalise(label) for label in labels]
    found: dict[str, int] = {}
    # Among other labels, F may well be female and N north.
    forms_of = _flag_for if are_flags(labels) else _forms_of
    for place, label in enumerate(labels):
        for spelling in forms_of(label):
            found.setdefault(spelling, place)
    return found


def are_flags(labels: list[str]) -> bool:
    return 0 < len(labels) <= len(TRUE + FALSE) and all(map(_flag_for, labels))


def form_of(labels: Iterable[str]) -> tuple[str, re.Pattern[str]] | None:
    """If all the labels are of one form: its name, and the pattern that a new label must match."""
    labels = list(labels)
    if are_flags(labels) and len(set(map(_flag_for, labels))) > 1 and not all(map(DECIMAL.fullmatch, labels)):
        return " or ".join(labels[:2]), _NOTHING
    for name, pattern in ("a date written like", _ANY_DATE), ("a number like", DECIMAL):
        if labels and all(map(pattern.fullmatch, labels)):
            return f"{name} {labels[0]}", pattern
    return None


def resembles(label: str, other: str) -> bool:
    """Whether `label` may be `other` misspelt, or with more words beside it. Codes that differ never are."""
    own, theirs = (re.findall(r"[^\W_]+", _unaccented(lower(text))) for text in (label, other))
    if not theirs or not any(word.isalpha() for word in theirs):
        return False
    if f" {' '.join(theirs)} " in f" {' '.join(own)} ":
        return True
    first, second = "".join(own), "".join(theirs)
    same_digits = re.findall(r"\d", first) == re.findall(r"\d", second)
    close = len(first) < 2 * len(second) and difflib.SequenceMatcher(None, first, second).ratio() >= CLOSE
    return same_digits and close


def _unaccented(text: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))


def span(number: float) -> tuple[float, float]:
    """The least and the most that count as `number`, which may have been through float32 or a spreadsheet."""
    if number.is_integer() or not np.isfinite(number):
        return number, number
    padding = min(FLOAT32_ERROR * abs(number), MAX_PADDING)
    digits = 1 - int(np.floor(np.log10(padding or 1)))
    return round(number - padding, digits), round(number + padding, digits)


def _flag_for(label: str) -> tuple[str, ...]:
    return next((words for words in (TRUE, FALSE) if fold(label) in words), ())


def _forms_of(label: str) -> Iterator[str]:
    if moment := _moment_in(label):
        yield from _forms_of_moment(moment)
    yield (folded := fold(label))
    if " " in folded:
        yield from (folded.replace(" ", gap) for gap in ("  ", "\u00a0"))
    elif folded in ("true", "yes", "false", "no"):
        yield from _flag_for(label)[:3:2]
    elif DECIMAL.fullmatch(label) and "." in label and abs(float(label)) < 1e15:
        narrow = np.float32(label)
        yield from map(fold, (str(narrow), repr(float(narrow)), f"{float(narrow):.15g}"))


def _moment_in(label: str) -> datetime | None:
    try:
        moment = datetime.fromisoformat(label) if _ISO_DATE.fullmatch(label) else None
        return moment and (moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC))
    except (ValueError, OverflowError):
        return None


def _forms_of_moment(moment: datetime) -> Iterator[str]:
    """As CSV and JSON writers put it. The last is pandas' milliseconds since 1970."""
    day, clock, fraction = f"{moment:%Y-%m-%d}", f"{moment:%H:%M:%S}", f".{moment:%f}000"
    ends = [fraction[:size] for size in (0, 4, 7, 10) if not fraction[size:].strip(".0")]
    if clock == "00:00:00" and not moment.microsecond:
        yield from (day, day.replace("-", "/"))
    for gap, end, zone in product(" t", ends, ("", "z", "+00:00", "+00")):
        yield f"{day}{gap}{clock}{end}{zone}"
    yield fold(str(round(moment.timestamp() * 1000)))
