"""Which episodes are not independent of each other."""

import numpy as np

from surefoot.core.arrays import Hashes, Ints, splitmix64
from surefoot.core.notes import Note
from surefoot.ingest.ordering import ids_of
from surefoot.ingest.parsing.cells import Cells

MAX_MOVERS = 0.25
"""Some pupils change school. If more episodes than this change group, the column is something else."""


def groups_of(group: Cells, offsets: Ints, ids: Hashes | None, notes: list[Note]) -> Hashes:
    """The key of each episode's group, which is that of its first row. Single decisions go with their id."""
    owner = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    # An episode whose group is blank stands alone.
    places = np.arange(len(group)) if group.table_rows is None else group.table_rows
    keys = splitmix64((places[offsets[:-1]].astype(np.uint64) if ids is None else ids)[owner])
    if len(known := np.flatnonzero(~(blank := group.blank()))):
        keys[known] = ids_of(group.take(known)).key_at(np.arange(len(known)))
    firsts = offsets[:-1]
    if ids is not None and len(ids) == len(keys):
        _, firsts, owner = np.unique(ids, return_index=True, return_inverse=True)
    own = keys[firsts][owner]
    moved = (keys != own) & ~blank & ~blank[firsts][owner]
    if movers := np.count_nonzero(np.bincount(owner, moved)):
        group.refuse(
            moved & (movers > MAX_MOVERS * len(firsts)),
            "differs from the episode's first row",
            "--group names what whole episodes share, such as a school or a clinic",
        )
        template = "{#} episodes change their " + group.name + ", and count with the first that they had."
        notes.append(Note.assumption("changed-group", template, movers))
    return own[offsets[:-1]]
