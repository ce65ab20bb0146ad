"""Assumptions and warnings, merged over the parts of a log."""

import re
from collections.abc import Iterable
from typing import Any, Self


class Counted(str):
    """A sentence whose numbers count rows or episodes, and so add up."""

    template: str
    counts: tuple[int, ...]

    def __new__(cls, template: str, *counts: Any) -> Self:
        """Each `{#}` in the template stands for a count."""
        text = template
        for count in counts:
            text = text.replace("{#}", f"{count:,}", 1)
        note = super().__new__(cls, text)
        note.template, note.counts = template, tuple(map(int, counts))
        return note

    def __reduce__(self) -> tuple[Any, ...]:
        return Counted, (self.template, *self.counts)


def merge_notes(notes: Iterable[str]) -> tuple[str, ...]:
    """Of those that differ only in the row and the cell that they quote, the first is kept."""
    merged: dict[str, str] = {}
    for note in notes:
        kind = (
            note.template
            if isinstance(note, Counted)
            else re.sub(r'^.*?row \d+: |"[^"]*"| \(.*?rows\)', "", note)
        )
        known = merged.setdefault(kind, note)
        if known is not note and isinstance(known, Counted) and isinstance(note, Counted):
            merged[kind] = Counted(kind, *map(sum, zip(known.counts, note.counts)))
    return tuple(merged.values())
