"""Parts in scratch files, worked on by threads."""

import mmap
import os
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from surefoot.core.parallel import THREADS, in_threads
from surefoot.partition.packing import pack, unpack
from surefoot.partition.scratch import no_room
from surefoot.partition.store import Kept, Result, Store

BYTES_PER_THREAD = 100e6


class DiskStore(Store):
    local = True

    @property
    def at_once(self) -> int:  # type: ignore[override]
        room = self.budget.for_rows
        return THREADS if room is None else int(min(max(room // BYTES_PER_THREAD, 1), THREADS))

    def map(self, work: Callable[[Any], Result], items: Sequence[Any]) -> Iterator[Result]:
        return in_threads(lambda item: work(_fetch(item)), items, self.at_once)

    def keep(self, work: Callable[[Any], Any], items: Sequence[Any]) -> list[Kept]:
        spool = _Spool()
        return list(self.map(lambda item: spool.write(work(item)), items))

    def deal(
        self, work: Callable[[Any], Sequence[Any]], items: Sequence[Any], hands: int
    ) -> list[list[Kept]]:
        spool = _Spool()
        dealt = self.map(lambda item: [spool.write(piece) for piece in work(item)], items)
        return [list(hand) for hand in zip(*dealt)]


class _Spool:
    """A private file with no name, which therefore goes even if the process is killed."""

    def __init__(self, content: bytes = b"") -> None:
        try:
            self._file = tempfile.TemporaryFile(prefix="surefoot-")  # noqa: SIM115
        except OSError as error:
            raise no_room(error) from error
        self._turn = threading.Lock()
        weakref.finalize(self, _close, self._file)
        self._append(content)

    def __reduce__(self) -> tuple[Any, ...]:
        """A log that is sent to another process gets a file of its own there."""
        size = os.fstat(self._file.fileno()).st_size
        return _Spool, (self._bytes(0, size) if size else b"",)

    def write(self, value: Any) -> "_Place":
        return self._append(pack(value))

    def read(self, start: int, size: int) -> Any:
        return unpack(self._bytes(start, size))

    def _append(self, packed: bytes) -> "_Place":
        try:
            with self._turn:
                place = _Place(self, self._file.seek(0, 2), self._file.write(packed))
                self._file.flush()
        except OSError as error:
            raise no_room(error) from error
        return place

    def _bytes(self, start: int, size: int) -> bytes:
        """Forked workers share the file's position, so a read must not use it."""
        before = start % mmap.ALLOCATIONGRANULARITY
        with mmap.mmap(
            self._file.fileno(), before + size, access=mmap.ACCESS_READ, offset=start - before
        ) as view:
            return view[before:]


class _Place(NamedTuple):
    spool: _Spool
    start: int
    size: int


def _fetch(item: Any) -> Any:
    if isinstance(item, list):
        return [_fetch(each) for each in item]
    return item.spool.read(item.start, item.size) if isinstance(item, _Place) else item


def _close(file: Any) -> None:
    with suppress(OSError):  # a full disk has been reported already
        file.close()
