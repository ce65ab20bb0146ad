"""Conditions as users write them.

    either     = both {"or" both}
    both       = comparison {"and" comparison}
    comparison = "(" either ")" | [NUMBER SIGN] [COLUMN] test
    test       = SIGN VALUE | ["not"] "in" "(" VALUE {"," VALUE} ")" | "between" VALUE "and" VALUE
               | VALUE "to" VALUE

The column may be left out in a cell that stands under it. Nothing is ever run as code.
"""

import re
from collections.abc import Sequence
from itertools import product

from surefoot.core.validation import SurefootError
from surefoot.data.conditions import BLANK, Condition, Conjunction, Sign
from surefoot.data.labels import normalise
from surefoot.data.schema import Column
from surefoot.ingest.parsing.cells import number_or_flag_in
from surefoot.ingest.sources.table import fold, listing, suggestion

MAX_ALTERNATIVES = 1_000
"""Each "or" inside an "and" multiplies them."""
MAX_NESTING = 20

SIGNS: dict[str, Sign] = {
    **dict.fromkeys(("=", "==", "is"), "="),
    **dict.fromkeys(("!=", "<>", "≠", "not"), "!="),
    **dict.fromkeys(("<=", "≤", "=<"), "<="),
    **dict.fromkeys((">=", "≥", "=>"), ">="),
    "<": "<",
    ">": ">",
}
_MIRRORED: dict[Sign, Sign] = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "=": "=", "!=": "!="}
_AND, _OR, _TO = ("and", "&", "&&"), ("or", "|", "||"), ("to", "..")
_BLANKS = ("blank", "missing", "null", "empty")
_ENDS_NAME = {*SIGNS, *_AND, *_OR, "in", "between", "(", ")", ","}
_ENDS_VALUE = _ENDS_NAME - {"is", "not", "in", "between"}
_TOKEN = re.compile(
    r"""\s*("(?:[^"]|"")*"|'(?:[^']|'')*'|`[^`]*`|[<>=!]=|<>|=[<>]|&&|\|\||\.\.|[<>=≤≥≠(),&|]"""
    r"""|(?:(?!\.\.|!=)[^\s<>=≤≥≠(),&|])+)"""
)
_OPENS_A_TEST = re.compile(r"[<>=≤≥≠]|!=|(is|not|between)\s|in\s*\(", re.IGNORECASE)


def has_sign(text: str) -> bool:
    return bool(re.search(r"[<>=≤≥≠]", text))


def is_condition(cell: str, column: Column) -> bool:
    """Whether a cell under `column` is a condition. One of its labels, such as "<50", is that label."""
    if column.labels is None:
        return number_or_flag_in(cell) is None
    named = fold(cell).startswith(fold(column.name)) and cell[len(column.name) :].strip()
    return bool(cell) and not column.synonyms(cell) and bool(_OPENS_A_TEST.match(named or cell))


def parse(text: str, columns: Sequence[Column], under: Column | None = None) -> list[Conjunction]:
    """The alternatives, any one of which makes `text` true. An error says what is wrong, but not where."""
    parser = _Parser(_TOKEN.findall(text), columns, under)
    found = parser.either(0)
    if parser.tokens:
        raise SurefootError(
            f'"{parser.tokens[0]}" is not expected there; put quotes round a label that has it'
        )
    return found


def equal_to(cell: str, column: Column) -> Condition:
    return Condition(column.name, "=", (_checked(cell, column),))


def all_of(parts: Sequence[list[Conjunction]]) -> list[Conjunction]:
    found: list[Conjunction] = [()]
    for alternatives in parts:
        if len(found) * len(alternatives) > MAX_ALTERNATIVES:
            raise SurefootError(
                f'it has over {MAX_ALTERNATIVES:,} alternatives; use "in (a, b)" or more rows'
            )
        found = [one + other for one, other in product(found, alternatives)]
    return found


class _Parser:
    def __init__(self, tokens: list[str], columns: Sequence[Column], under: Column | None) -> None:
        self.tokens, self.under = tokens, under
        self.columns = {fold(column.name): column for column in columns}

    def either(self, depth: int) -> list[Conjunction]:
        found = self._both(depth)
        while self._took(*_OR):
            found += self._both(depth)
        return found

    def _both(self, depth: int) -> list[Conjunction]:
        parts = [self._comparison(depth)]
        while self._took(*_AND):
            parts.append(self._comparison(depth))
        return all_of(parts)

    def _comparison(self, depth: int) -> list[Conjunction]:
        if depth < MAX_NESTING and self._took("("):
            found = self.either(depth + 1)
            self._expect(")")
            return found
        before: Conjunction = ()
        mirrored = len(self.tokens) > 2 and self.tokens[1] in SIGNS and self._column_length(0) == 0
        if mirrored and self._column_length(2):
            value, sign = self.tokens.pop(0), SIGNS[self.tokens.pop(0)]
            before = (self._condition(column := self._column(), _MIRRORED[sign], [value]),)
            return [before + (self._test(column) if self._next() in SIGNS else ())]
        return [self._test(self._column())]

    def _test(self, column: Column) -> Conjunction:
        word = self._took(*SIGNS)
        sign = "!=" if word == "is" and self._took("not") else SIGNS.get(word, "=")
        if sign in ("=", "!=") and self._took("in"):
            self._expect("(")
            values = [self._value(column)]
            while self._took(","):
                values.append(self._value(column))
            self._expect(")")
            return (self._condition(column, sign, values),)
        between = sign == "=" and self._took("between")
        if not (word or between or column is self.under):
            raise SurefootError(f"{column.name} needs a sign after it, such as = or <")
        value = self._value(column)
        if between or (sign == "=" and self._next() in _TO):
            self._expect(*_AND, *_TO)
            return self._condition(column, ">=", [value]), self._condition(
                column, "<=", [self._value(column)]
            )
        return (self._condition(column, sign, [value]),)

    def _condition(self, column: Column, sign: Sign, written: list[str]) -> Condition:
        blank = [value.lower() in _BLANKS and not column.synonyms(value) for value in written]
        values = tuple(
            BLANK if its else _checked(_unquoted(value), column) for value, its in zip(written, blank)
        )
        if sign not in ("=", "!=") and (column.labels is not None or BLANK in values):
            held = f"{column.name} holds labels ({listing(column.labels or (), 5)}), which have no order"
            raise SurefootError(f"{sign} needs a number on each side" if column.labels is None else held)
        return Condition(column.name, sign, values)

    def _column_length(self, first: int) -> int:
        """How many tokens, from `first` on, spell a column's name. Names may hold spaces and brackets."""
        for length in range(min(len(self.tokens) - first, 8), 0, -1):
            if self._named(first, length):
                return length
        return 0

    def _named(self, first: int, length: int) -> Column | None:
        words = [_unquoted(token) for token in self.tokens[first : first + length]]
        squeezed = fold("".join(words)).replace("_", "")
        alike = (column for name, column in self.columns.items() if name.replace("_", "") == squeezed)
        return self.columns.get(fold(" ".join(words))) or next(alike, None)

    def _column(self) -> Column:
        if length := self._column_length(0):
            column = self._named(0, length)
            del self.tokens[:length]
            assert column
            return column
        if self.under:
            return self.under
        name, known = self._words(_ENDS_NAME), [column.name for column in self.columns.values()]
        missing = f'there is no column "{name}".{suggestion(name, known)}' if name else "a column is missing."
        raise SurefootError(f"{missing} Conditions may use: {listing(known)}")

    def _value(self, column: Column) -> str:
        if value := self._words(_ENDS_VALUE | set(_TO if column.labels is None else ())):
            return value
        raise SurefootError(f"a value is missing after {column.name}")

    def _words(self, ends: set[str]) -> str:
        words = []
        while self.tokens and self._next() not in ends:
            words.append(self.tokens.pop(0))
        return " ".join(words)

    def _next(self) -> str:
        return self.tokens[0].lower() if self.tokens else ""

    def _took(self, *words: str) -> str:
        return self.tokens.pop(0).lower() if self._next() in words else ""

    def _expect(self, *words: str) -> None:
        if not self._took(*words):
            raise SurefootError(f'"{words[0]}" is missing')


def _unquoted(token: str) -> str:
    quoted = len(token) > 1 and token[0] == token[-1] and token[0] in "\"'`"
    return token[1:-1].replace(token[0] * 2, token[0]) if quoted else token


def _checked(value: str, column: Column) -> str:
    if column.labels is not None:
        return normalise(value)
    if (number := number_or_flag_in(value.replace("−", "-"))) is None:
        raise SurefootError(f'{column.name} holds numbers, and "{value}" is not a number')
    return BLANK if number != number else repr(number).removesuffix(".0")
