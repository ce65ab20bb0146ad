"""From a table to a Log."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Unpack

from surefoot.core.notes import Note
from surefoot.core.progress import announce
from surefoot.core.validation import is_whole, require
from surefoot.data.history import MAX_HISTORY
from surefoot.data.log import Dataset
from surefoot.data.missing import with_modelled_rewards
from surefoot.data.schema import Roles
from surefoot.ingest.assembly import assemble
from surefoot.ingest.finishing import finish
from surefoot.ingest.forbidden_tables import with_forbidden
from surefoot.ingest.history import with_history
from surefoot.ingest.parsing.cells import number_in
from surefoot.ingest.parsing.coding import MAX_ACTIONS
from surefoot.ingest.partitioned import read_partitioned
from surefoot.ingest.propensities import refuse_contradicted
from surefoot.ingest.quality import quality_warnings, refuse_too_many_pairs
from surefoot.ingest.roles import as_names, fetch_roles, settle_roles
from surefoot.ingest.sources.duckdb import DatabaseTable
from surefoot.ingest.sources.opening import Source, open_table
from surefoot.ingest.sources.table import FormatOptions, SourceTable
from surefoot.partition import Cluster, store_for
from surefoot.partition.store import MemoryLimit

ADAPTIVE_COLUMN = "surefoot_adaptive"


def read(
    source: Source,
    *,
    episode: str | None = None,
    time: str | None = None,
    state: str | Sequence[str] | None = None,
    action: str | None = None,
    reward: str | None = None,
    terminal: str | None = None,
    truncated: str | None = None,
    propensity: str | float | None = None,
    next_state: str | Sequence[str] | None = None,
    gathered: str | None = None,
    group: str | None = None,
    cost: str | None = None,
    categorical: str | Sequence[str] | None = None,
    levels: Sequence[float] | None = None,
    history: int = 0,
    one_step: bool = False,
    one_trajectory: bool = False,
    reward_on_next_row: bool = False,
    last_row: str | None = None,
    first_step: int | None = None,
    missing_reward: str = "error",
    forbidden: Source | None = None,
    adaptive: bool = False,
    memory_limit: MemoryLimit | None = None,
    cluster: Cluster = None,
    **options: Unpack[FormatOptions],
) -> Dataset:
    """Read a log of decisions. Each row holds the state seen, the action taken and the reward that followed.

    Args:
        source: A path or glob (CSV, TSV, Parquet, JSON Lines, xlsx); a pandas, Polars or Arrow table; or a
            dict of columns. A role that is left out takes the column of its own name, except
            `propensity`, `group` and `cost`.
        episode: The column that says whose rows belong together.
        time: Numbers or dates that order an episode's rows. Without it, the table's order does.
        state: The column or columns known when the action was chosen.
        action: What was done. Numbers are amounts, with an order, unless `categorical` names the column.
        reward: What followed; more is better.
        terminal: Flags the row that ends an episode. An episode with no flag was cut off.
        truncated: Flags the row on which an episode was cut off.
        propensity: The probability that the logged action had of being chosen: a column, or one number.
        next_state: The state after the row, one column for each of `state`.
        gathered: Marks episodes gathered to a plan from `collect`; by default `surefoot_arm`.
        group: What several episodes share, such as a school, so that they are not independent.
        cost: A second quantity that adds up over an episode, such as money spent.
        categorical: Those of the state columns and the action whose numbers are labels, such as postcodes.
        levels: The amounts that may be advised. Left out, they are the logged ones if few, or else chosen.
        history: How many earlier states, actions and rewards join the state, as `x[-1]` and so on.
        one_step: Each row is a whole episode.
        one_trajectory: All rows are one long run, or back-to-back episodes where `terminal` flags their ends.
        reward_on_next_row: Each reward is written on the row after its action.
        last_row: With no terminal column, whether episodes "ended" at their last row, were "cut-off" there,
            or were cut off only if they reach the log's last date ("by-date").
        first_step: The time of an episode's first row, if time counts steps. Worked out when left out.
        missing_reward: Blank and infinite rewards are an "error", count as "zero", or are left to a "model".
        forbidden: A table of state columns and the action ruled out there, `{state: [actions]}`, or
            conditions such as "glucose < 70 and dose > 0".
        adaptive: The logger learned from earlier episodes. A column `surefoot_adaptive` says so too.
        memory_limit: Such as "2GB". A file that would pass it is kept on disk, and worked on part by part.
        cluster: A Dask client, or its scheduler's address. Its workers then read and keep Parquet files.
        options: `decimal`, `date_format`, `delimiter`, `encoding`, `header_row` and `sheet`.
    """
    require(is_whole(history, 0, MAX_HISTORY), "history", f"a whole number from 0 to {MAX_HISTORY}", history)
    table = open_table(source, options)
    announce(f"Reading {table.name}")
    asked = Roles(
        state=as_names(state),
        action=action or "",
        reward=reward or "",
        episode=episode,
        time=time,
        terminal=terminal,
        propensity=propensity,
        next_state=as_names(next_state) or None,
        gathered=gathered,
        one_step=one_step,
        one_trajectory=one_trajectory,
        reward_on_next_row=reward_on_next_row,
        last_row=last_row,
        first_step=first_step,
        truncated=truncated,
        group=group,
        cost=cost,
        categorical=as_names(categorical),
        levels=None if levels is None else _as_levels(levels),
        missing_reward=missing_reward,
    )
    roles, adaptive = settle_roles(table, asked), adaptive or table.has(ADAPTIVE_COLUMN)
    log: Dataset | None = None
    if memory_limit is not None or cluster is not None:
        store = store_for(memory_limit, cluster)
        if isinstance(table, DatabaseTable):
            log = read_partitioned(table, roles, adaptive, store)
    log = _noted(table, finish(log or _read_whole(table, roles)), adaptive)
    refuse_contradicted(log)
    if forbidden is not None:
        log = with_forbidden(log, forbidden, options)
    if history:
        refuse_too_many_pairs(log := with_history(log.whole("--history"), int(history)))
    return with_modelled_rewards(log)


def as_log(
    log: Dataset | Source, memory_limit: MemoryLimit | None = None, cluster: Cluster = None
) -> Dataset:
    """A table is read with each role under its own name."""
    return log if isinstance(log, Dataset) else read(log, memory_limit=memory_limit, cluster=cluster)


def _as_levels(given: Sequence[float]) -> tuple[float, ...]:
    """On the command line they come as text."""
    listed = given if isinstance(given, Iterable) and not isinstance(given, str) else ()
    levels = [
        number for level in listed if (number := number_in(str(level))) is not None and math.isfinite(number)
    ]
    expected = f"a list of 1 to {MAX_ACTIONS:,} numbers"
    require(0 < len(levels) <= MAX_ACTIONS and len(levels) == len(given), "levels", expected, given)
    return tuple(levels)


def _read_whole(table: SourceTable, roles: Roles) -> Dataset:
    log = assemble(table, roles, fetch_roles(table, roles))
    all_equal = log.start_time is not None and log.start_time[0] == log.start_time[-1]
    return replace(log, start_time=None) if all_equal else log


def _noted(table: SourceTable, log: Dataset, adaptive: bool) -> Dataset:
    refuse_too_many_pairs(log)
    by_id = adaptive and log.whole().start_time is None and log.roles.episode is not None
    log = replace(log, adaptive=adaptive).noted(*_unused_flags(table, log.roles), *quality_warnings(log))
    return log.noted(*[Note.assumption("id-order", "Episodes took place in the order of their ids.")] * by_id)


def _unused_flags(table: SourceTable, roles: Roles) -> list[Note]:
    if roles.terminal or roles.one_step or roles.last_row:
        return []
    return [
        Note.warning(
            "unused-flag",
            f'Column "{name}" was not used. If it marks the rows that end an episode, '
            f"pass --terminal {name}.",
            subject=name,
        )
        for name in ("done", "terminated", "terminals", "is_terminal")
        if table.has(name) and name not in (*roles.state, roles.action, roles.reward)
    ]
