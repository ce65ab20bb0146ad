"""From a table to a Log."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Unpack

from surefoot.core.progress import announce
from surefoot.core.validation import SurefootError
from surefoot.data.log import Dataset
from surefoot.data.schema import Roles
from surefoot.ingest.assembly import assemble
from surefoot.ingest.partitioned import read_partitioned
from surefoot.ingest.quality import MISSING_REWARDS, quality_warnings, refuse_too_many_pairs
from surefoot.ingest.roles import as_names, fetch_roles, settle_roles
from surefoot.ingest.rule_tables import with_forbidden
from surefoot.ingest.sources.duckdb import DatabaseTable
from surefoot.ingest.sources.opening import Source, open_table
from surefoot.ingest.sources.table import FormatOptions, SourceTable, listing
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
    propensity: str | None = None,
    next_state: str | Sequence[str] | None = None,
    gathered: str | None = None,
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
            dict of columns. A role that is left out takes the column of its own name, except `propensity`.
        episode: The column that says whose rows belong together.
        time: Numbers or dates that order an episode's rows. Without it, the table's order does.
        state: The column or columns known when the action was chosen.
        action: What was done.
        reward: What followed; more is better.
        terminal: Flags the row that ends an episode. An episode with no flag was cut off.
        propensity: The chance that the logged action had of being chosen.
        next_state: The state after the row, one column for each of `state`.
        gathered: Marks episodes gathered to a plan from `collect`; by default `surefoot_arm`.
        one_step: Each row is a whole episode.
        one_trajectory: All rows are one long run, or back-to-back episodes where `terminal` flags their ends.
        reward_on_next_row: Each reward is written on the row after its action.
        last_row: With no terminal column, whether episodes "ended" at their last row, were "cut-off" there,
            or were cut off only if they reach the log's last date ("by-date").
        first_step: The time of an episode's first row, if time counts steps. Worked out when left out.
        missing_reward: "error", or "zero" to count blank and infinite rewards as 0.
        forbidden: A table of state columns and the action ruled out there, or `{state: [actions]}`.
        adaptive: The logger learned from earlier episodes. A column `surefoot_adaptive` says so too.
        memory_limit: Such as "2GB". A file that would pass it is kept on disk, and worked on part by part.
        cluster: A Dask client, or its scheduler's address. Its workers then read and keep Parquet files.
        options: `decimal`, `date_format`, `delimiter`, `encoding`, `header_row` and `sheet`.
    """
    if missing_reward not in MISSING_REWARDS:
        raise SurefootError(
            f'--missing-reward must be one of {listing(MISSING_REWARDS)}, not "{missing_reward}"'
        )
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
    )
    roles, adaptive = settle_roles(table, asked), adaptive or table.has(ADAPTIVE_COLUMN)
    log: Dataset | None = None
    if memory_limit is not None or cluster is not None:
        store = store_for(memory_limit, cluster)
        if isinstance(table, DatabaseTable):
            log = read_partitioned(table, roles, missing_reward, adaptive, store)
    log = _noted(table, log or _read_whole(table, roles, missing_reward), adaptive)
    return log if forbidden is None else with_forbidden(log, forbidden, options)


def as_log(
    log: Dataset | Source, memory_limit: MemoryLimit | None = None, cluster: Cluster = None
) -> Dataset:
    """A table is read with each role under its own name."""
    return log if isinstance(log, Dataset) else read(log, memory_limit=memory_limit, cluster=cluster)


def _read_whole(table: SourceTable, roles: Roles, missing_reward: str) -> Dataset:
    log = assemble(table, roles, fetch_roles(table, roles), missing_reward)
    all_equal = log.start_time is not None and log.start_time[0] == log.start_time[-1]
    return replace(log, start_time=None) if all_equal else log


def _noted(table: SourceTable, log: Dataset, adaptive: bool) -> Dataset:
    refuse_too_many_pairs(log)
    by_id = adaptive and log.whole().start_time is None and log.roles.episode is not None
    assumed = (*log.assumptions, *["Episodes took place in the order of their ids."] * by_id)
    warned = (*_unused_flags(table, log.roles), *log.warnings, *quality_warnings(log))
    return replace(
        log, adaptive=adaptive, assumptions=tuple(map(str, assumed)), warnings=tuple(map(str, warned))
    )


def _unused_flags(table: SourceTable, roles: Roles) -> list[str]:
    if roles.terminal or roles.one_step or roles.last_row:
        return []
    return [
        f'Column "{name}" was not used. If it marks the rows that end an episode, pass --terminal {name}.'
        for name in ("done", "terminated", "terminals", "is_terminal")
        if table.has(name) and name not in (*roles.state, roles.action, roles.reward)
    ]
