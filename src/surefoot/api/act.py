"""A table with a policy's advice added, however long it is."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple, Unpack

import numpy as np

from surefoot.core.files import Inputs, PathLike
from surefoot.core.progress import announce
from surefoot.core.validation import is_whole, require
from surefoot.ingest.inference_rows import Batch, batches_of
from surefoot.ingest.sources.opening import Source, open_table
from surefoot.ingest.sources.table import FormatOptions
from surefoot.ingest.writing import Labelled, write_table
from surefoot.partition import Cluster, store_for
from surefoot.partition.store import MemoryLimit
from surefoot.policy import Policy, load


class Acted(NamedTuple):
    rows: int
    unsupported: int
    """Those with `support` 0, whose advice is a guess."""


def act(
    policy: Policy | PathLike,
    rows: Source,
    output: PathLike | None = None,
    *,
    seed: int | None = None,
    propensity: bool = False,
    memory_limit: MemoryLimit | None = None,
    cluster: Cluster = None,
    protect: Inputs = (),
    **options: Unpack[FormatOptions],
) -> Acted:
    """Write `rows` with `recommended_action` and `support` to `output`, or print them as CSV.

    `propensity` adds each advised action's chance, which a log of a mixing policy should keep.
    A file is advised slice by slice. `memory_limit` and `cluster` are as in `read`, and `protect` names
    more files that the output must not replace.
    """
    require(seed is None or is_whole(seed, 0), "seed", "a whole number from 0 up", seed)
    if not isinstance(policy, Policy):
        policy, protect = load(path := policy), [*protect, path]
    metadata, table, store = policy.metadata, open_table(rows, options), store_for(memory_limit, cluster)
    tally = np.zeros(2, dtype=np.int64)

    def advice() -> Iterator[dict[str, Any]]:
        batches = batches_of(table, metadata.columns, metadata.roles, policy.n_stages > 1, store)
        for done, added in enumerate(batches.map(partial(_advise, policy, seed, propensity)), 1):
            announce("Advising", done / len(batches.items))
            tally[:] += np.array([len(added["support"]), (added["support"] == 0).sum()])
            yield added
        announce("Writing")

    write_table(table, advice(), output, [*protect, *metadata.sources], store)
    return Acted(*tally.tolist())


def _advise(policy: Policy, seed: int | None, propensity: bool, batch: Batch) -> dict[str, Any]:
    choices = policy.choose(batch.rows, seed, batch.first)
    advised = Labelled(choices.action.astype(np.int16), policy.labels)
    added = {"recommended_action": advised, "support": choices.support}
    return added | {"propensity": choices.propensity} if propensity else added
