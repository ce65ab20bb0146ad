"""Numbers, labels and tables as plain text."""

import math
import textwrap
import zlib
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import zip_longest

WIDTH = 100
GAP = "   "
NARROWEST = 12
"""A column of a table is never wrapped to fewer characters."""
LONGEST_LABEL = 600
"""Longer text is no label, but a document that was read into a cell."""


def number(value: float, scale: float) -> str:
    """With as many decimals as it takes to tell apart values that differ by `scale`."""
    scale = scale or abs(value) or 1.0
    if not 1e-6 < scale < 1e12:
        return f"{value:.4g}"
    return f"{value:z,.{max(1 - math.floor(math.log10(scale)), 0)}f}"


def signed(value: float, scale: float) -> str:
    text = number(value, scale)
    return text if text.startswith("-") or not text.strip("0.") else "+" + text


def percent(share: float) -> str:
    """Never 0% for something, nor 100% for less than everything."""
    return (
        "under 1%" if 1e-9 < share <= 0.005 else "over 99%" if 0.995 <= share < 1 - 1e-9 else f"{share:z.0%}"
    )


def label(value: object, keep: str = "") -> str:
    """A user's own text, with no character that a terminal would obey, or that hides or reorders others."""
    text = f"{value:.15g}" if isinstance(value, float) else str(value)
    if len(text) > LONGEST_LABEL and not keep:  # the checksum keeps apart two that start alike
        text = f"{text[: LONGEST_LABEL // 2]}… [{zlib.crc32(text.encode(errors='replace')):08x}]"
    return "".join(c if c.isprintable() or c in keep else repr(c)[1:-1] for c in text)


def listing(items: Iterable[str], joint: str = "and") -> str:
    *first, last = items
    return f"{', '.join(first)} {joint} {last}" if first else last


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def paragraph(text: str, bullet: str = "") -> str:
    printable = "".join(c if c.isprintable() else " " for c in text)
    return textwrap.fill(
        printable, WIDTH, initial_indent=bullet, subsequent_indent=" " * len(bullet), break_on_hyphens=False
    )


def table(rows: Sequence[Sequence[str]]) -> str:
    """Cells too long for the screen go on to further lines."""
    widths = [max(1, *map(len, column)) for column in zip(*rows)]
    while sum(widths) + len(GAP) * len(widths) > WIDTH and max(widths) > NARROWEST:
        widths[widths.index(max(widths))] -= 1
    wrap = partial(textwrap.wrap, subsequent_indent="  ", break_on_hyphens=False)
    lines = (line for row in rows for line in zip_longest(*map(wrap, row, widths), fillvalue=""))
    return "\n".join("  " + GAP.join(map(str.ljust, line, widths)).rstrip() for line in lines)


def sections(parts: Iterable[str]) -> str:
    return "\n\n".join(part for part in parts if part)
