"""An id, such as "guest", that stands for many people and so has far more rows than any other."""

import re

import numpy as np

from surefoot.core.arrays import Bools, Ints
from surefoot.core.notes import Note
from surefoot.core.validation import SurefootError
from surefoot.ingest.parsing.cells import Cells

MIN_EPISODES = 20
MIN_ROWS = 50
MOST_ODD_IDS = 3
SUSPECT, EXTREME = 3, 10
"""Times the rows of the longest ordinary episode. Lengths with a geometric tail never reach the second."""
_KEEP = "To keep it, pass --accept long-episodes."
_PLACEHOLDER = re.compile(
    r"guests?|anon(ymous)?|unknown|unassigned|missing|none|null|nan?|n/a|undefined|default|other|test"
    r"|walk.?in|-1|9{4,}|0[0-]{3,}|[?.-]+",
    re.IGNORECASE,
)


def without_catch_all_ids(episode: Cells, offsets: Ints) -> tuple[Bools | None, list[Note]]:
    """The rows to keep, or None for all. An id that plainly names nobody is left out, and another refused."""
    lengths = np.diff(offsets)
    if len(lengths) < MIN_EPISODES or lengths.max() < MIN_ROWS:
        return None, []
    longest = np.argpartition(-lengths, MOST_ODD_IDS)[: MOST_ODD_IDS + 1]
    longest = longest[np.argsort(-lengths[longest])]
    gaps = lengths[longest[:-1]] / lengths[longest[1:]]
    kept, notes = np.ones(len(lengths), dtype=np.bool_), []
    for place, odd in enumerate(longest[:-1]):
        label, rows, usual = episode.text_at(offsets[odd]), lengths[odd], int(np.median(lengths))
        found = f'{episode.name} "{label[:60]}" has {rows:,} rows, where most have about {usual:,}'
        if rows < MIN_ROWS or gaps[place:].max() < SUSPECT:
            break
        if _PLACEHOLDER.fullmatch(label):
            said = f"{found}. It stands for many, so is left out. {_KEEP}"
            notes.append(Note.warning("catch-all-id", said, subject=label, quotes_data=True))
            kept[odd] = False
        elif gaps[place:].max() >= EXTREME:
            raise SurefootError(
                f"{episode.where(offsets[odd])}: {found}. If that id stands for many, as a guest's does, "
                "remove its rows. If it is one long episode, pass --accept=long-episodes"
            )
    return (np.repeat(kept, lengths) if notes else None), notes
