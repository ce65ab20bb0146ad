"""A table with a policy's advice added, however long it is."""

import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple, Unpack

import numpy as np

from surefoot.core.files import Inputs, PathLike
from surefoot.core.progress import announce
from surefoot.core.validation import is_whole, require
from surefoot.data.schema import Roles
from surefoot.ingest.inference_rows import Batch, Strangers, UnknownLabelWarning, batches_of
from surefoot.ingest.rule_tables import RECOMMENDED
from surefoot.ingest.sources.opening import Source, open_table
from surefoot.ingest.sources.table import FormatOptions, SourceTable
from surefoot.ingest.writing import Labelled, refuse_other_table, write_table
from surefoot.partition import Cluster, store_for
from surefoot.partition.store import MemoryLimit
from surefoot.policy import Advantage, Policy, load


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
    values: bool = False,
    memory_limit: MemoryLimit | None = None,
    cluster: Cluster = None,
    protect: Inputs = (),
    **options: Unpack[FormatOptions],
) -> Acted:
    """Write `rows` with `recommended_action` and `support` to `output`, or print them as CSV.

    `propensity` adds each advised action's chance, which a log of a mixing policy should keep. `values` adds
    `value_<action>` for each action, and the advice's `advantage` over what is usually done, with the ends
    of its 95% interval in `advantage_low` and `advantage_high`.

    A file is advised slice by slice. `memory_limit` and `cluster` are as in `read`, and `protect` names
    more files that the output must not replace.
    """
    require(seed is None or is_whole(seed, 0), "seed", "a whole number from 0 up", seed)
    if not isinstance(policy, Policy):
        policy, protect = load(path := policy), [*protect, path]
    metadata, table, store = policy.metadata, open_table(rows, options), store_for(memory_limit, cluster)
    inputs = [*protect, *metadata.sources, *table.sources]
    if output is not None:
        refuse_other_table(output, inputs, partial(_is_earlier_advice, table, metadata.roles))
    tally, strangers = np.zeros(2, dtype=np.int64), dict[str, Strangers]()

    def advice() -> Iterator[dict[str, Any]]:
        steps, more = policy.needs_steps(table, values), len(policy.actions) * values
        batches = batches_of(table, metadata.columns, metadata.roles, steps, store, more)
        work = partial(_advise, policy, seed, propensity, values)
        for done, (added, unknown) in enumerate(batches.map(work), 1):
            announce("Advising", done / len(batches.items))
            tally[:] += np.array([len(added["support"]), (added["support"] == 0).sum()])
            for found in unknown:
                strangers.setdefault(found.column, found)
            yield added
        announce("Writing")

    write_table(table, advice(), output, inputs, store)
    for found in strangers.values():
        warnings.warn(found.warning, UnknownLabelWarning, stacklevel=2)
    return Acted(*tally.tolist())


def _advise(
    policy: Policy, seed: int | None, propensity: bool, values: bool, batch: Batch
) -> tuple[dict[str, Any], tuple[Strangers, ...]]:
    policy.metadata.refuse_near_bans(batch.rows.strangers)
    choices = policy.choose(batch.rows, seed, batch.first)
    added = {
        RECOMMENDED: Labelled(choices.action.astype(np.int16), policy.labels),
        "support": choices.support,
    }
    if propensity:
        added["propensity"] = choices.propensity
    if values:
        q = np.ascontiguousarray(policy.values_of(batch.rows).T)
        added |= {f"value_{action}": own for action, own in zip(policy.actions, q)}
        unknown = Advantage(*[np.full(len(choices.action), np.nan)] * 3)
        advantage = policy.advantage_of(batch.rows, choices.action) or unknown
        added |= dict(zip(("advantage", "advantage_low", "advantage_high"), advantage))
    return added, batch.rows.strangers


def _is_earlier_advice(rows: SourceTable, roles: Roles, existing: SourceTable) -> bool:
    """Advice to which outcomes have since been added is a log, and cannot be made again."""
    return existing.has(RECOMMENDED) and (rows.has(roles.reward) or not existing.has(roles.reward))
