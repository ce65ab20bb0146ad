"""A log whose parts are in a store."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from surefoot.core.arrays import Ints
from surefoot.core.validation import SurefootError
from surefoot.data.hashing import stream_order
from surefoot.data.log import EPISODE_ARRAYS, ROW_ARRAYS, Dataset, Log, Result
from surefoot.partition.store import Kept, Store

Arrays = dict[str, Any]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PartitionedLog(Dataset):
    """Part p holds the episodes of stretch p of the stream's order."""

    store: Store
    parts: list[Kept]
    """Each is a Log's arrays, without the header that they share."""
    order_of_names: Callable[[list[str]], Ints]
    """The reader's order of episode ids that are text."""

    def map(self, work: Callable[[Log], Result]) -> Iterator[Result]:
        return self.store.map(partial(_on_part, work, self.header), self.parts)

    def stream(self, work: Callable[[Log], Result]) -> Iterator[Result]:
        return self.map(lambda part: work(part.take(stream_order(part.episode_key))))

    def each(self, change: Callable[[Log], Log]) -> "PartitionedLog":
        work = partial(_on_part, lambda part: arrays_of(change(part)), self.header)
        return replace(self, parts=self.store.keep(work, self.parts))

    def run(self, work: Callable[..., Result], *arguments: Any) -> Result:
        [result] = self.store.map(lambda given: work(*given), [arguments])
        return result

    def whole(self, wanted_for: str = "") -> Log:
        if wanted_for:
            refuse_unless_held(self.store, self.name, self.rows, len(self.roles.state), wanted_for)
        parts = list(self.map(arrays_of))
        joined: Arrays = {
            name: np.concatenate([part[name] for part in parts])
            for name in (*ROW_ARRAYS, *EPISODE_ARRAYS)
            if parts[0][name] is not None
        }
        lengths = np.concatenate([np.diff(part["offsets"]) for part in parts])
        log = Log(**self.header, **joined, offsets=np.append(0, np.cumsum(lengths)))
        ids: Ints = log.episode_key.view(np.int64)
        if log.episode_name is not None:
            ids = self.order_of_names(log.episode_name.tolist())
        return log.take(np.lexsort((ids,) if log.start_time is None else (ids, log.start_time)))


def arrays_of(log: Log) -> Arrays:
    return {name: getattr(log, name) for name in ("offsets", *ROW_ARRAYS, *EPISODE_ARRAYS)}


def refuse_unless_held(store: Store, name: str, rows: int, columns: int, wanted_for: str) -> None:
    if store.local and not store.budget.holds(rows, columns):
        raise SurefootError(
            f"{name}: {wanted_for} needs all {rows:,} rows in memory, which --memory-limit does not allow. "
            "Raise the limit, leave it out, or use fewer episodes"
        )


def _on_part(work: Callable[[Log], Result], header: dict[str, Any], arrays: Arrays) -> Result:
    return work(Log(**header, **arrays))
