"""Assumptions and warnings, as records that become text only when they are shown."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import SupportsInt

COUNT = "{#}"


@dataclass(frozen=True)
class Note:
    code: str
    """What it is about. Decisions rest on this and on the flags, and never on the wording."""
    template: str
    """Its sentences, with `{#}` for each of `counts`."""
    counts: tuple[int, ...] = ()
    """Of rows or episodes, so that they add up over the parts of a log."""
    quotes_data: bool = False
    """Whether it shows a cell of the table, and so is kept out of a report that will be passed on."""
    withdraws_claim: bool = False
    """Whether it casts doubt on any claim of a gain or a loss, so that none is made."""
    subject: str = ""
    """The column, where notes with one code may be about several."""
    is_warning: bool = True
    """Otherwise it is an assumption."""

    @classmethod
    def warning(
        cls,
        code: str,
        template: str,
        *counts: SupportsInt,
        subject: str = "",
        quotes_data: bool = False,
        withdraws_claim: bool = False,
    ) -> "Note":
        return cls(code, template, tuple(map(int, counts)), quotes_data, withdraws_claim, subject)

    @classmethod
    def assumption(cls, code: str, template: str, *counts: SupportsInt, subject: str = "") -> "Note":
        return cls(code, template, tuple(map(int, counts)), subject=subject, is_warning=False)

    def __str__(self) -> str:
        text = self.template
        for count in self.counts:
            text = text.replace(COUNT, f"{count:,}", 1)
        return text


def merge_notes(notes: Iterable[Note]) -> tuple[Note, ...]:
    """One for each code and subject, with the first one's wording and the sums of their counts."""
    merged: dict[tuple[str, str], Note] = {}
    for note in notes:
        if known := merged.get(key := (note.code, note.subject)):
            counts = tuple(one + other for one, other in zip(known.counts, note.counts, strict=True))
            note = replace(
                known, counts=counts, withdraws_claim=known.withdraws_claim or note.withdraws_claim
            )
        merged[key] = note
    return tuple(merged.values())


def warnings_in(notes: Iterable[Note]) -> list[str]:
    return [str(note) for note in notes if note.is_warning]


def assumptions_in(notes: Iterable[Note]) -> list[str]:
    return [str(note) for note in notes if not note.is_warning]
