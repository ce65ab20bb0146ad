"""From the cells of some whole episodes to a Log."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from surefoot.core.arrays import TERMINATED, UNKNOWN_NEXT, Bools, Floats, Ints, distinct
from surefoot.core.notes import Note
from surefoot.core.validation import SurefootError
from surefoot.data.amounts import FEW_AMOUNTS
from surefoot.data.log import Log
from surefoot.data.schema import (
    EXPLORE,
    KINDS,
    USUAL,
    Column,
    Roles,
    States,
    hash_labels,
    hash_numbers,
)
from surefoot.ingest.episodes import Layout, dated, lay_out
from surefoot.ingest.groups import groups_of
from surefoot.ingest.ordering import order_of_lone_rows
from surefoot.ingest.parsing.cells import Cells, number_or_flag_in
from surefoot.ingest.parsing.coding import code, code_actions, column_for, distinct_states, same
from surefoot.ingest.parsing.dates import in_seconds
from surefoot.ingest.quality import costs_of, label_warnings, propensities_of, refuse_ids, rewards_of
from surefoot.ingest.roles import RoleCells
from surefoot.ingest.slips.copies import with_neighbours_grouped
from surefoot.ingest.slips.totals import own_rewards
from surefoot.ingest.sources.table import SourceTable

_LABEL = re.compile(r"(usual|explore|trial)(?:[-_ ]?([1-9]\d{0,5}))?", re.ASCII | re.IGNORECASE)


def arms_of(cells: Cells, offsets: Ints) -> Ints:
    """3·round + kind of each episode. Round 0 had no plan, and a true flag stands for explore-1."""
    arm = cells.numbers(_meaning, "blank, a flag, or a label such as usual-1 or trial-1")
    cells.refuse(~(np.isnan(arm) | (arm == 0) | (arm == 1)) & (cells.labels is None), "is not 0 or 1")
    arm = np.nan_to_num(np.where(arm == 1, len(KINDS) + EXPLORE, arm)).astype(np.int64)
    first: Ints = arm[offsets[:-1]].astype(np.int64)
    advice = "An episode follows one policy from start to end"
    cells.refuse(arm != np.repeat(first, np.diff(offsets)), "differs from the episode's first row", advice)
    cells.refuse(
        np.full(len(arm), (arm % len(KINDS) != USUAL).all()),
        "is not today's practice",
        "Add usual episodes to compare with",
    )
    return first


def _meaning(text: str) -> float | None:
    if label := _LABEL.fullmatch(text):
        return len(KINDS) * int(label[2] or 1) + KINDS.index(label[1].lower())
    flag = number_or_flag_in(text)
    return flag if flag is not None and (flag in (0, 1) or math.isnan(flag)) else None


def code_transitions(layout: Layout, roles: Roles, notes: list[Note]) -> tuple[States, Ints, Ints]:
    """The distinct states, and the state and next state of every decision."""
    last = layout.offsets[1:] - 1
    seen = [cells.take(layout.decisions) for cells in layout.cells.state]
    going_on, reached = _reached_by_last_rows(layout, last)
    parts = list(zip(seen, reached)) if len(going_on) else [(cells,) for cells in seen]
    columns = tuple(column_for(part[0].name, part) for part in parts)
    for cells, column in zip(seen, columns):
        notes += label_warnings(cells, column.labels, cells.name in roles.categorical)
        refuse_ids(cells, column.labels)
    coded = [
        np.concatenate([code(cells, column) for cells in part]) if len(going_on) else code(part[0], column)
        for part, column in zip(parts, columns)
    ]
    rows = layout.offsets[-1]
    states, numbers = distinct_states(columns, coded, rows)
    state, next_state = numbers[:rows], np.empty(rows, dtype=np.int64)
    next_state[:-1] = state[1:]
    next_state[last] = np.where(layout.ended, TERMINATED, UNKNOWN_NEXT)
    next_state[last[going_on]] = numbers[rows:]
    if layout.cells.next_state and not layout.lone_rows:
        _refuse_broken_chain(layout, columns, np.delete(np.arange(rows), last))
    return states, state, next_state


def _reached_by_last_rows(layout: Layout, last: Ints) -> tuple[Ints, Sequence[Cells]]:
    """The episodes that go on to a known state, and that state. What follows an end is never looked at."""
    going_on = np.flatnonzero(~layout.ended)
    if layout.outcomes is not None:
        reached = [cells.take(layout.outcomes[last[going_on]]) for cells in layout.cells.state]
    else:
        reached = [cells.take(last[going_on]) for cells in layout.cells.next_state]
    if not reached:
        return going_on[:0], reached
    unknown: Bools = np.all([cells.blank() for cells in reached], axis=0)
    known = np.flatnonzero(~unknown) if unknown.any() else None
    return going_on[~unknown], [cells.take(known) for cells in reached]


def _refuse_broken_chain(layout: Layout, columns: tuple[Column, ...], inner: Ints) -> None:
    for states, next_states, column in zip(layout.cells.state, layout.cells.next_state, columns):
        promised, found = next_states.take(inner), states.take(inner + 1)
        shared = column_for(column.name, [promised, found])
        differs = ~same(code(promised, shared), code(found, shared))
        if differs.any():
            row = inner[promised.first(differs)]
            raise SurefootError(
                f'{states.where(row, row + 1)}: {next_states.name} is "{next_states.text_at(row)}", but the '
                f'episode\'s following row has {states.name} "{states.text_at(row + 1)}". '
                "Rows may be missing, or out of order: check --episode and --time"
            )


def assemble(table: SourceTable, roles: Roles, cells: RoleCells) -> Log:
    layout = dated(lay_out(table, roles, cells), table.options.get("date_format"))
    cells, notes = layout.cells, list(layout.notes)
    states, state, next_state = code_transitions(layout, roles, notes)
    taken, labelled = cells.action.take(layout.decisions), roles.action in roles.categorical
    actions, action, unrounded = code_actions(taken, table.name, labelled)
    words = [label for label in actions if isinstance(label, str)]
    if words and roles.levels:
        taken.numbers(kind="a number, as --levels needs")
    notes += label_warnings(taken, words, labelled)
    before = None if layout.outcomes is None else cells.reward.take(layout.decisions)
    earned = own_rewards(
        cells.reward.take(layout.outcomes),
        layout.offsets,
        roles.reward_is,
        before,
        roles.missing_reward == "zero",
    )
    reward, reward_missing = rewards_of(earned, roles.missing_reward, notes)
    real_valued = not actions or (
        len(actions) > FEW_AMOUNTS and isinstance(actions[0], float) and not labelled
    )
    probabilities = _propensities(layout, roles, state, action, real_valued)
    arm = groups = cost = None
    if cells.group is not None:
        groups = groups_of(cells.group.take(layout.decisions), layout.offsets, layout.keys, notes)
    if cells.cost is not None:
        cost = costs_of(cells.cost.take(layout.decisions if roles.cost == roles.action else layout.outcomes))
    if cells.gathered is not None:
        arm = arms_of(cells.gathered.take(layout.decisions), layout.offsets)
    # A part's rows have no ids, and its own order tells nothing of the others, so the table's row serves.
    numbered = layout.keys is None and taken.partial
    places = taken.table_rows if numbered else np.arange(len(layout.ended))
    log = Log(
        name=table.name,
        roles=roles if roles.first_step is not None else replace(roles, first_step=layout.first_step),
        states=states,
        actions=actions,
        offsets=layout.offsets,
        state=state,
        action=action,
        reward=reward,
        next_state=next_state,
        episode_key=np.asarray(places, dtype=np.uint64) if layout.keys is None else layout.keys,
        episode_name=layout.names,
        propensity=probabilities,
        arm=arm,
        group_key=groups,
        cost=cost,
        unrounded=unrounded,
        reward_missing=reward_missing,
        start_time=None if layout.starts is None else in_seconds(layout.starts),
        bare_transitions=layout.bare_transitions,
        dated=layout.starts is not None and layout.starts.dtype.kind == "M",
        shared_ids=roles.one_step and layout.keys is not None and len(distinct(layout.keys)) < len(state),
        sources=table.sources,
        notes=tuple(notes),
    )
    if roles.one_step and not (taken.partial or log.shared_ids or roles.group or "copies" in roles.accept):
        log = with_neighbours_grouped(log)
    if layout.lone_rows:
        return log if numbered else _in_time_order(log, layout)
    if roles.date and log.start_time is not None:
        return log.take(np.argsort(log.start_time, kind="stable"))
    return log


def _propensities(layout: Layout, roles: Roles, state: Ints, action: Ints, amounts: bool) -> Floats | None:
    if isinstance(roles.propensity, float):
        return np.full(len(state), roles.propensity)
    if (cells := layout.cells.propensity) is None:
        return None
    # Those of an amount may be densities, and go unused once it is rounded.
    cells = cells.take(layout.decisions)
    return cells.numbers() if amounts else propensities_of(cells, state, action)


def _in_time_order(log: Log, layout: Layout) -> Log:
    """Rows that stand alone are sorted last, as ties are broken by what the rows hold."""
    keys = [key for key in (layout.starts, layout.id_order) if key is not None]
    if not keys:
        return log
    taken = (
        hash_labels(map(str, log.actions))[log.action] if log.actions else hash_numbers(log.logged_amounts())
    )
    rows = log.states.keys[log.state] ^ taken
    after = np.where(
        log.next_state < 0, log.next_state.astype(np.uint64), log.states.keys[log.next_state.clip(0)]
    )
    numbers = (
        hash_numbers(part) for part in (log.reward, log.propensity, log.start_time) if part is not None
    )
    ids = [] if layout.keys is None else [layout.keys]
    ordered = log.take(order_of_lone_rows(keys, (rows, after, *ids, *numbers)))
    return replace(ordered, episode_key=log.episode_key) if layout.keys is None else ordered
