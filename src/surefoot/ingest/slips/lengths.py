"""An id, such as "guest", that stands for many people and so has far more rows than any other."""

import re

import numpy as np

from surefoot.core.arrays import Bools, Ints
from surefoot.core.notes import Note
from surefoot.core.validation import SurefootError
from surefoot.ingest.parsing.cells import Cells

MIN_EPISODES = 20
MIN_ROWS = 50
MAX_ODD_IDS = 3
SUSPECT, EXTREME = 3, 10
"""Times the rows of the longest ordinary episode. Lengths with a geometric tail never reach the second."""
_PLACEHOLDER = re.compile(
    r"guests?|anon(ymous)?|unknown|unassigned|missing|none|null|nan?|n/a|undefined|default|other|test"
    r"|walk.?in|-1|9{4,}|0[0-]{3,}|[?.-]+",
    re.IGNORECASE,
)


def without_catch_all_ids(episode: Cells, offsets: Ints) -> tuple[Bools | None, list[Note]]:
    """The rows to keep, or None for all. An id that plainly names nobody is left out, and another refused."""
    lengths = np.diff(offsets)
    kept, notes = np.ones(len(lengths), dtype=np.bool_), []
    for odd, times in _outliers(lengths):
        label, found = episode.text_at(offsets[odd]), _describe(episode, offsets[odd], lengths, odd)
        if _PLACEHOLDER.fullmatch(label):
            said = f"{found}. It stands for many, so is left out. To keep it, pass --accept long-episodes."
            notes.append(Note.warning("catch-all-id", said, subject=label, quotes_data=True))
            kept[odd] = False
        elif times >= EXTREME:
            raise SurefootError(
                f"{episode.where(offsets[odd])}: {found}. If that id stands for many, as a guest's does, "
                "remove its rows. If it is one long episode, pass --accept=long-episodes"
            )
    return (np.repeat(kept, lengths) if notes else None), notes


def crowded_ids(episode: Cells, owner: Ints) -> list[Note]:
    """Single decisions are still read rightly under such an id, but the user should know what it costs."""
    sizes = np.bincount(owner)
    return [
        Note.warning(
            "crowded-id",
            f"{_describe(episode, int(np.argmax(owner == odd)), sizes, odd)}. They count as one case, which "
            "widens every range. If that id stands for many, give each of its rows an id of its own.",
            subject=episode.text_at(int(np.argmax(owner == odd))),
            quotes_data=True,
        )
        for odd, times in _outliers(sizes)
        if times >= EXTREME
    ]


def _outliers(sizes: Ints) -> list[tuple[int, float]]:
    """The few ids with far more rows than all the rest, and how many times more."""
    if len(sizes) < MIN_EPISODES or sizes.max() < MIN_ROWS:
        return []
    largest = np.argpartition(-sizes, MAX_ODD_IDS)[: MAX_ODD_IDS + 1]
    largest = largest[np.argsort(-sizes[largest])]
    gaps = sizes[largest[:-1]] / sizes[largest[1:]]
    found = [(int(odd), float(gaps[place:].max())) for place, odd in enumerate(largest[:-1])]
    return [(odd, times) for odd, times in found if times >= SUSPECT and sizes[odd] >= MIN_ROWS]


def _describe(episode: Cells, row: int, sizes: Ints, odd: int) -> str:
    label, usual = episode.text_at(row)[:60], int(np.median(sizes))
    return f'{episode.name} "{label}" has {sizes[odd]:,} rows, where most have about {usual:,}'
