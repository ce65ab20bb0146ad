"""Putting rows in order of episode and time."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.core.arrays import Bools, Hashes, Ints, changes, splitmix64, stable_order
from surefoot.core.validation import SurefootError
from surefoot.ingest.parsing.cells import Cells, number_in
from surefoot.ingest.parsing.coding import as_integers, rank

_PLAIN_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,17}")


@dataclass(frozen=True, eq=False)
class Ids:
    """`order` sorts as the rows' ids do. It is the ids themselves, or places in `keys`."""

    order: Ints
    keys: Hashes | None = None
    names: NDArray[Any] | None = None

    def key_at(self, rows: Ints) -> Hashes:
        found = self.order[rows]
        return found.astype(np.int64).view(np.uint64) if self.keys is None else self.keys[found]

    def name_at(self, rows: Ints) -> NDArray[Any] | None:
        return None if self.names is None else self.names[self.order[rows]]


def ids_of(cells: Cells) -> Ids:
    whole = as_integers(cells.values) if cells.labels is None else None
    if whole is not None:
        return Ids(whole)
    cells.refuse(cells.blank(), advice="Every row needs its episode; delete any rows of totals or notes")
    labels, places = cells.as_text()
    ids = sorted(set(labels))
    if all(label[-1].isdigit() and number_in(label) is not None for label in ids):
        ids.sort(key=lambda label: int(label) if label.isdigit() else float(label))
    place_of = {label: place for place, label in enumerate(ids)}
    order = np.array([place_of[label] for label in labels], dtype=np.int64)[places]
    return Ids(order, np.array([_key(label) for label in ids], dtype=np.uint64), np.array(ids, dtype=object))


def _key(label: str) -> int:
    """Seeded splits follow from keys, so they must never change."""
    if _PLAIN_WHOLE.fullmatch(label):
        return int(label) % 2**64
    return int.from_bytes(hashlib.md5(label.encode(), usedforsecurity=False).digest()[:8], "little")


def arrange(ids: Ints, times: NDArray[Any] | None) -> tuple[Ints | None, Ints]:
    """The rows in the order that a Log has them (None if they are so already), and the episodes' offsets."""
    order = None
    opens = changes(ids)
    offsets = offsets_of(opens)
    grouped = len(rank(ids[offsets[:-1]])[0]) == len(offsets) - 1
    if not (grouped and (times is None or (opens[1:] | (times[1:] > times[:-1])).all())):
        order = _sorted_rows(ids, times)
        offsets = offsets_of(changes(ids[order]))
    firsts = offsets[:-1] if order is None else order[offsets[:-1]]
    episodes = np.lexsort((ids[firsts],) if times is None else (ids[firsts], times[firsts]))
    if (episodes[1:] > episodes[:-1]).all():
        return order, offsets
    lengths = np.diff(offsets)[episodes]
    moved = np.concatenate([[0], np.cumsum(lengths)])
    rows = np.repeat(offsets[episodes] - moved[:-1], lengths) + np.arange(len(ids))
    return rows if order is None else order[rows], moved


def offsets_of(opens: Bools) -> Ints:
    """Offsets of the episodes whose first rows are marked."""
    return np.append(np.flatnonzero(opens), len(opens))


def refuse_equal_times(time: Cells, times: NDArray[Any], offsets: Ints, episode: Cells | None) -> None:
    repeats = times[1:] == times[:-1]
    repeats[offsets[1:-1] - 1] = False
    if repeats.any():
        row = int(repeats.argmax())
        who = f'{episode.name} "{episode.text_at(row)}" has' if episode is not None else "the trajectory has"
        advice = "Drop repeated rows, or give a --time that tells them apart"
        raise SurefootError(
            f'{time.where(row, row + 1)}: {who} two rows at {time.name} "{time.text_at(row)}". '
            + (advice if episode is not None else f"{advice}; if these are several runs, give --episode")
        )


def order_of_lone_rows(keys: Sequence[NDArray[Any]], content: Iterable[Hashes]) -> Ints:
    """Rows by `keys`, the first of them foremost.

    Ties go in an order that looks random, so that it says nothing of their rewards, and that follows from
    their `content`, so that the table's order does not matter.
    """
    order = np.lexsort(tuple(reversed(keys)))
    if np.any([changes(key[order]) for key in keys], axis=0).all():
        return order
    words = np.zeros(len(order), dtype=np.uint64)
    for part in content:
        words = splitmix64(words ^ part)
    alike = np.argsort(words)
    offsets = offsets_of(changes(words[alike]))
    words[alike] += (np.arange(len(words)) - np.repeat(offsets[:-1], np.diff(offsets))).astype(np.uint64)
    return np.lexsort((splitmix64(words), *reversed(keys)))


def first_step_of(times: NDArray[Any], offsets: Ints) -> int | None:
    """The time on every episode's first row, if time counts the steps from there."""
    starts = as_integers(times[offsets[:-1]])
    if starts is None or (starts != starts[0]).any():
        return None
    return int(starts[0]) if counts_up(times, offsets) else None


def counts_up(times: NDArray[Any], offsets: Ints) -> bool:
    """Whether time rises by one from each row of an episode to the next."""
    by_one = np.diff(times) == 1
    by_one[offsets[1:-1] - 1] = True
    return bool(by_one.all())


def _sorted_rows(ids: Ints, times: NDArray[Any] | None) -> Ints:
    # One integer key sorts several times faster than two keys in turn.
    if times is None:
        return stable_order(rank(ids)[1])
    distinct, within = rank(times)
    return stable_order(rank(ids)[1] * len(distinct) + within)


def order_of_names(names: list[str]) -> Ints:
    return ids_of(Cells("", np.arange(len(names)), names, str)).order
