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
from surefoot.ingest.all_columns import EVERY_COLUMN, with_every_column
from surefoot.ingest.assembly import assemble
from surefoot.ingest.finishing import finish
from surefoot.ingest.forbidden_tables import with_forbidden
from surefoot.ingest.history import checked_history
from surefoot.ingest.names import ADAPTIVE_COLUMN
from surefoot.ingest.parsing.cells import number_in
from surefoot.ingest.parsing.coding import MAX_ACTIONS
from surefoot.ingest.partitioned import read_partitioned
from surefoot.ingest.propensities import refuse_contradicted
from surefoot.ingest.quality import refuse_too_many_pairs
from surefoot.ingest.roles import NO_STATE, as_names, fetch_roles, settle_roles, with_further_roles
from surefoot.ingest.slips.survey import survey
from surefoot.ingest.sources.duckdb import DatabaseTable
from surefoot.ingest.sources.opening import Source, open_table
from surefoot.ingest.sources.table import FormatOptions, SourceTable
from surefoot.partition import Cluster, store_for
from surefoot.partition.store import MemoryLimit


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
    date: str | None = None,
    ignore: str | Sequence[str] | None = None,
    reward_is: str | None = None,
    accept: str | Sequence[str] | None = None,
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
        source: A path or glob (CSV, TSV, Parquet, JSON Lines, xlsx); a pandas, Polars, Arrow or Dask
            table; or a
            dict of columns. A role that is left out takes the column of its own name, except
            `propensity`, `group`, `cost` and `date`.
        episode: The column that says whose rows belong together.
        time: Numbers or dates that order an episode's rows. Without it, the table's order does.
        state: The column or columns known when the action was chosen; "*" for every column with no
            other role, or "none".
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
        date: When each episode began, where `time` does not say. Found unasked if actions move with it.
        ignore: Columns that take no role unasked, and are left out of `state="*"`.
        reward_is: What the reward column holds: each row's own ("per-row"), a "running-total", the
            "remaining-total", or the episode's "outcome" on every row. Left out, a total is refused.
        accept: What looks like a slip and is none: "copies" of rows, or "long-episodes".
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
        state=() if state is None else as_names(state) or NO_STATE,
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
        date=date,
        reward_is=reward_is,
        ignore=as_names(ignore),
        accept=as_names(accept),
    )
    if asked.state == EVERY_COLUMN and not table.has("*"):
        asked = with_every_column(table, asked)
    roles, adaptive = settle_roles(table, asked), adaptive or table.has(ADAPTIVE_COLUMN)
    log: Dataset | None = None
    if memory_limit is not None or cluster is not None:
        store = store_for(memory_limit, cluster)
        if isinstance(table, DatabaseTable):
            log = read_partitioned(table, roles, adaptive, store)
    log = finish(replace(log or _read_whole(table, roles, adaptive), adaptive=adaptive))
    log = log.noted(*_clock_found(asked, log.roles))
    refuse_contradicted(log)
    if forbidden is not None:
        log = with_forbidden(log, forbidden, options)
    if history:
        refuse_too_many_pairs(log := checked_history(log.whole("--history"), int(history)))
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


def _read_whole(table: SourceTable, roles: Roles, ordered: bool) -> Dataset:
    with table.kept_open():
        cells = fetch_roles(table, roles)
        surveyed, notes = survey(table, roles, cells, [cells], ordered)
        cells = with_further_roles(table, surveyed, cells)
    log = assemble(table, surveyed, cells).noted(*notes)
    all_equal = log.start_time is not None and log.start_time[0] == log.start_time[-1]
    return replace(log, start_time=None) if all_equal else log


def _clock_found(asked: Roles, roles: Roles) -> list[Note]:
    """Among single decisions, a column named time is as likely to say how long something lasted."""
    if asked.time or not (roles.time and roles.one_step) or roles.date:
        return []
    said = f"{roles.time} counts as when each decision was made. If it is not, pass --ignore {roles.time}."
    return [Note.assumption("found-time", said)]
