"""What a store can do with partitions that need not fit in memory together, and how many rows fit."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from surefoot.core.validation import SurefootError
from surefoot.partition.scratch import scratch_folder

MemoryLimit = str | int
"""Such as "2GB", or a number of bytes."""

LIBRARIES = 400e6
"""What Python, NumPy, Numba, DuckDB and the checks' sample take, whatever the log."""
BYTES_PER_ROW, BYTES_PER_CELL = 200, 30
"""At the peak of reading and judging, measured with some room."""
MIN_ROWS, USUAL_ROWS = 20_000, 2_000_000
_SIZE = re.compile(r"(\d+\.?\d*|\.\d+) ?(?:([kmgt])(i?)b?|b)", re.IGNORECASE)


Kept = Any
"""Stands for a value that is in the store. Work that is given one, or a list of them, gets the values."""
Result = TypeVar("Result")


@dataclass(frozen=True)
class Budget:
    limit: float | None = None

    @classmethod
    def of(cls, given: MemoryLimit | None) -> "Budget":
        if given is None:
            return cls()
        size = 0.0
        if match := _SIZE.fullmatch(f"{given}B" if str(given).isdigit() else str(given).strip()):
            size = float(match[1]) * (1024 if match[3] else 1000) ** " kmgt".index((match[2] or " ").lower())
        if size < 1e6:
            raise SurefootError(f"--memory-limit must be a size such as 2GB or 800MB, not {given!r}")
        return cls(size)

    @property
    def for_rows(self) -> float | None:
        """Bytes. A limit that the libraries alone would pass still leaves something to work with."""
        return self.limit and max(self.limit - LIBRARIES, self.limit / 4)

    def holds(self, rows: int, columns: int) -> bool:
        return self.for_rows is None or rows <= max(self.for_rows / _row_bytes(columns), MIN_ROWS)

    def part_rows(self, columns: int, at_once: int, wanted: int) -> int:
        """For that many parts in memory together."""
        usual = USUAL_ROWS * _row_bytes(6)
        room = usual if self.for_rows is None else min(self.for_rows / at_once, usual)
        return max(min(int(room / _row_bytes(columns)), wanted), MIN_ROWS)


def _row_bytes(columns: int) -> int:
    return BYTES_PER_ROW + BYTES_PER_CELL * columns


class Store(ABC):
    local: ClassVar[bool]
    """Whether work runs in this process, and so can read its scratch files."""
    at_once: int
    """How many jobs run side by side."""

    def __init__(self, budget: Budget) -> None:
        self.budget = budget

    def part_rows(self, columns: int, rows: int) -> int:
        """As many of the table's `rows` as the budget allows, while every thread still gets some."""
        return self.budget.part_rows(columns, self.at_once if self.local else 1, -(-rows // self.at_once))

    @cached_property
    def folder(self) -> Path:
        """For scratch files. Only the user can open it, and it goes when the store does."""
        return scratch_folder(self)

    @abstractmethod
    def map(self, work: Callable[[Any], Result], items: Sequence[Any]) -> Iterator[Result]:
        """The results, in order."""

    @abstractmethod
    def keep(self, work: Callable[[Any], Any], items: Sequence[Any]) -> list[Kept]:
        """`map`, with the results left in the store."""

    @abstractmethod
    def deal(
        self, work: Callable[[Any], Sequence[Any]], items: Sequence[Any], hands: int
    ) -> list[list[Kept]]:
        """`work` cuts each item into that many pieces. Hand h is piece h of every item, in their order."""
