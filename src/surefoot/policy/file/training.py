"""What a policy remembers of its training log, as JSON and plain arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.data.fingerprints import Fingerprints
from surefoot.data.hashing import HashSplit
from surefoot.data.sketch import MAX_COUNTERS, OPENING_ROWS, LogSketch, Opening

MAX_EPISODES = 10**9 - 1
"""NumPy draws from no larger a sample."""


def pack_training(kept: LogSketch | Fingerprints | None) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    if kept is None:
        return {"source": None}, {}
    split = kept.held_out and [f"{kept.held_out.salt:x}", f"{kept.held_out.cut:x}"]
    if isinstance(kept, Fingerprints):
        arrays = {"trained_on": np.array([kept.by_rows, kept.by_id])}
        return {"source": f"{kept.source:x}", "held_out": split}, arrays
    sketch = kept.opening._asdict() | {"last_number": kept.last_number, "last_start": kept.last_start}
    counts = {"openings": kept.contents, "openings_with_ids": kept.with_ids}
    narrow = {name: array.astype(np.min_scalar_type(array.max())) for name, array in counts.items()}
    return {"source": None, "sketch": sketch, "held_out": split}, narrow


def unpack_training(
    header: dict[str, Any], arrays: dict[str, NDArray[Any]]
) -> LogSketch | Fingerprints | None:
    split = (
        HashSplit(*(int(word, 16) % 2**64 for word in header["held_out"])) if header.get("held_out") else None
    )
    if header["source"]:
        by_rows, by_id = arrays["trained_on"].astype(np.uint64).reshape(2, -1)
        return Fingerprints(by_rows, by_id, int(header["source"], 16) % 2**64, split)
    if not (sketch := header.get("sketch")):
        return None
    opening = Opening(*(sketch[name] for name in Opening._fields))
    contents, with_ids = (arrays[name].astype(np.int64) for name in ("openings", "openings_with_ids"))
    if not 1 <= opening.rows <= OPENING_ROWS or not all(
        0 < len(counts) <= MAX_COUNTERS and counts.min() >= 0 and counts.sum() <= MAX_EPISODES
        for counts in (*contents.reshape(2, -1), with_ids)
    ):
        raise ValueError("its summary of the training log is not one")
    return LogSketch(opening, contents, with_ids, sketch["last_number"], sketch["last_start"], split)
