"""A log and the batches of an experiment as one log."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np

from surefoot.core.arrays import Ints
from surefoot.core.validation import SurefootError
from surefoot.data.amounts import with_levels
from surefoot.data.log import Log
from surefoot.data.schema import ARM_COLUMN, EXPLORE, KINDS, USUAL, Column
from surefoot.ingest.parsing.cells import spell
from surefoot.online.buffer import Columns, as_table, experience_of, joined, log_of
from surefoot.online.spaces import Spaces, gathered_roles

CARRIED = ("cost", "unrounded", "reward_missing", "group_key")
"""Arrays of a log that are no part of its experience. They are kept if every batch has them."""


def merged(logs: Sequence[Log]) -> Log:
    """Each batch is a round of exploring, or else trying bad actions would make the practice look worse.

    Episodes are numbered afresh, since a batch may reuse ids.
    """
    first, files = logs[0], list[Path]()
    for log in logs:
        _check(log, first, files)
        files += log.sources
    if levels := first.roles.levels:
        logs = [with_levels(log, levels) if log.is_amount else log for log in logs]
    spaces = _shared_spaces(logs)
    rows = reduce(joined, (experience_of(log, spaces) for log in logs))
    whole = log_of(rows, spaces, first.name, any(log.adaptive for log in logs))
    arrays: dict[str, Any] = {name: _carried(logs, name) for name in CARRIED}
    arms = np.concatenate([_arms(log, batch, first.rounds) for batch, log in enumerate(logs)])
    named = {"cost": arrays["cost"], "group": arrays["group_key"]}
    roles: dict[str, Any] = {role: getattr(first.roles, role) for role in named if named[role] is not None}
    return replace(
        whole,
        roles=replace(
            whole.roles,
            levels=levels,
            gathered=ARM_COLUMN if len(logs) > 1 else first.roles.gathered,
            **roles,
        ),
        arm=arms if len(logs) > 1 else first.arm,
        shared_ids=arrays["group_key"] is not None,
        missing_rewards=sum(log.missing_rewards for log in logs),
        forbidden=first.forbidden,
        sources=tuple(files),
        **arrays,
    )


def _carried(logs: Sequence[Log], name: str) -> Any:
    parts = [getattr(log, name) for log in logs]
    if name == "reward_missing" and any(part is not None for part in parts):
        parts = [np.zeros(log.rows, np.bool_) if part is None else part for log, part in zip(logs, parts)]
    return None if any(part is None for part in parts) else np.concatenate(parts)


def _arms(log: Log, batch: int, earlier_rounds: int) -> Ints:
    if batch == 0:
        return np.full(log.episodes, USUAL) if log.arm is None else log.arm
    usual = (log.arm is not None) & log.usual
    return len(KINDS) * (earlier_rounds + batch) + np.where(usual, USUAL, EXPLORE)


def _shared_spaces(logs: Sequence[Log]) -> Spaces:
    """With the labels of all the logs. Numbers in one become labels if another has words there."""
    first = logs[0]
    columns = tuple(_shared_column(logs, place) for place in range(len(first.states.columns)))
    actions: set[Any] = {action for log in logs for action in log.actions}
    if any(isinstance(action, str) for action in actions):
        actions = set(map(spell, actions))
    labelled = ("action",) * (first.roles.action in first.roles.categorical)
    labelled += tuple(name for name in first.states.names if name in first.roles.categorical)
    return Spaces(
        columns,
        tuple(sorted(actions)),
        None,
        gathered_roles(first.states.names, labelled),
    )


def _shared_column(logs: Sequence[Log], place: int) -> Column:
    parts = [(log.states.columns[place], log.states.values[:, place]) for log in logs]
    if all(column.labels is None for column, _ in parts):
        return parts[0][0]
    labels = {
        column.show(value) for column, values in parts for value in np.unique(values[~np.isnan(values)])
    }
    return replace(parts[0][0], labels=tuple(sorted(labels)))


def table_of(log: Log) -> Columns:
    spaces = Spaces.of_log(log, listed=False)
    table = as_table(experience_of(log, spaces), spaces, log.adaptive)
    if log.unrounded is not None:
        table["action"] = log.unrounded
    if log.reward_missing is not None:
        table["reward"] = np.where(log.reward_missing, np.nan, log.reward)
    if log.cost is not None:
        table.setdefault(log.roles.cost or "cost", log.cost)
    if log.group_key is not None:  # a log keeps no names of groups
        table.setdefault(
            log.roles.group or "group", np.unique(log.group_key, return_inverse=True)[1][log.episode]
        )
    if log.arm is not None:
        parts = (divmod(arm, len(KINDS)) for arm in range(log.arm.max() + 1))
        labels = np.array([f"{KINDS[kind]}-{turn}" if turn else None for turn, kind in parts], object)
        table[ARM_COLUMN] = labels[log.arm[log.episode]]
    return table


def _check(log: Log, first: Log, files: list[Path]) -> None:
    if log.bare_transitions:
        raise SurefootError(
            f"{log.name} has rows that form no episodes, but an experiment needs whole episodes"
        )
    if log.states.names != first.states.names:
        raise SurefootError(
            f"{log.name} has the state columns {', '.join(log.states.names)}, "
            f"but {first.name} has {', '.join(first.states.names)}"
        )
    if any(path.samefile(other) for path in log.sources for other in files):
        raise SurefootError(f"{log.name} is given twice, and its rows would count double")
