"""Giving states their recent past: those of a log, and those of a table to act on."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from surefoot.core.arrays import Bools, Floats, Ints
from surefoot.core.validation import SurefootError
from surefoot.data.history import add_history, remembered
from surefoot.data.log import Log
from surefoot.data.schema import Column, Roles, States
from surefoot.ingest.ordering import arrange, ids_of, offsets_of, refuse_equal_times
from surefoot.ingest.parsing.cells import Cells, number_or_flag_in, spell
from surefoot.ingest.parsing.coding import code, distinct_states, use_of
from surefoot.ingest.parsing.dates import times_of
from surefoot.ingest.sources.table import SourceTable, Use, listing
from surefoot.ingest.steps import MAX_LONE, step_counter, steps_in
from surefoot.ingest.terminals import flags_of, opens_after_flags


def action_as_column(log: Log) -> tuple[Column, Floats]:
    """Each row's action, coded as a state column would be."""
    if log.is_amount:
        return Column(log.roles.action), log.logged_amounts()
    return Column(log.roles.action, tuple(map(spell, log.actions))), log.action.astype(np.float64)


def checked_history(log: Log, history: int) -> Log:
    """`with_history`, as a user asks for it."""
    if log.bare_transitions or log.rows == log.episodes:
        raise SurefootError(
            f"{log.name}: --history needs episodes of several rows. Name them with --episode and --time"
        )
    longer = with_history(log, history)
    name, uses = Counter(longer.states.names).most_common(1)[0]
    if uses > 1:
        raise SurefootError(f'{log.name}: --history would make a second column "{name}". Rename the first')
    return longer


def with_history(log: Log, history: int) -> Log:
    """The state that a cut-off episode was left in gets its past too."""
    own = log.states.columns
    if log.roles.history:
        own = remembered(own, log.roles.history)[:-2]
    action_column, action = action_as_column(log)
    reward = log.reward if log.reward_missing is None else np.where(log.reward_missing, np.nan, log.reward)
    last = log.offsets[1:] - 1
    last = last[log.next_state[last] >= 0]
    state, depth = (
        np.insert(own, last + 1, after[last])
        for own, after in ((log.state, log.next_state), (log.step, log.step + 1))
    )
    outcomes = [np.insert(values, last + 1, np.nan) for values in (action, reward)]
    rows = States(
        (*own, action_column, Column(log.roles.reward)),
        np.column_stack([log.states.values[state, : len(own)], *outcomes]),
    )
    extended = add_history(rows, depth, history)
    states, numbers = distinct_states(extended.columns, list(extended.values.T))
    place = np.arange(log.rows) + np.searchsorted(last, np.arange(log.rows))
    return replace(
        log,
        roles=replace(log.roles, history=history),
        states=states,
        state=numbers[place],
        next_state=np.where(log.next_state >= 0, np.append(numbers, 0)[place + 1], log.next_state),
    )


class Rebuilt(NamedTuple):
    states: States
    """One for each row, in the table's order."""
    own: list[tuple[Cells, Column]]
    """The table's columns that they were made from."""
    warning: str | None


def lacks_history(table: SourceTable, columns: tuple[Column, ...], roles: Roles) -> bool:
    """A table that already has every column, `x[-1]` and so on, is taken as it is."""
    return roles.history > 0 and not all(table.has(column.name) for column in columns)


def rebuild_history(table: SourceTable, columns: tuple[Column, ...], roles: Roles, rows: int) -> Rebuilt:
    """An episode's latest row needs no action or reward, but must have its past in the table."""
    *state, action, reward = own = remembered(columns, roles.history)
    parts = table.fetch([(column.name, use_of(column)) for column in state]) if state else []
    counter = step_counter(table, roles)
    clock = table.fetch([(counter[0], Use.NUMBER)])[0] if counter else None
    step = steps_in(clock, counter[1]) if clock is not None and counter else None
    order: Ints = np.arange(rows)
    depth, warning = np.zeros(rows, np.int64), None
    if rows and (step is None or step.any()):
        order, offsets = _in_order(table, roles, rows)
        runs = offsets if step is None else np.union1d(offsets, np.flatnonzero(np.diff(step[order]) != 1) + 1)
        depth = np.arange(rows) - np.repeat(runs[:-1], np.diff(runs))
        if clock is not None and step is not None:
            reach = roles.history + (roles.reward_is == "running-total")
            warning = _lacking(clock.take(order), depth < np.minimum(step[order], reach), offsets, roles)
        elif np.mean(np.diff(offsets) == 1) > MAX_LONE:
            raise _needs(
                table, roles, 'It has no earlier rows. If these are first steps, add a column "step" of 0s'
            )
    values = [code(cells, column)[order] for cells, column in zip(parts, state)]
    if depth.any():
        _require(table, roles, [action.name, reward.name])
        taken, paid = table.fetch([(action.name, use_of(action)), (reward.name, Use.NUMBER)])
        values += _outcomes(taken.take(order), paid.take(order), action, depth, roles)
        parts.append(taken)
    else:
        values += [np.full(rows, np.nan)] * 2
    extended = add_history(States(own, np.column_stack(values)), depth, roles.history)
    return Rebuilt(extended.take(np.argsort(order)).recode(columns), list(zip(parts, own)), warning)


def _in_order(table: SourceTable, roles: Roles, rows: int) -> tuple[Ints, Ints]:
    """The rows by episode and time, as reading puts them, and the episodes' offsets."""
    stops = [] if roles.episode else [name for name in (roles.terminal, roles.truncated) if name]
    _require(table, roles, [name for name in (roles.episode, roles.time, *stops) if name])
    episode = table.fetch([(roles.episode, Use.TEXT)])[0] if roles.episode else None
    time = table.fetch([(roles.time, Use.TIME)])[0] if roles.time else None
    times = None if time is None else times_of(time, table.options.get("date_format"))
    order, offsets = arrange(np.zeros(rows, np.int8) if episode is None else ids_of(episode).order, times)
    order = np.arange(rows) if order is None else order
    if time is not None and times is not None:
        refuse_equal_times(
            time.take(order), times[order], offsets, None if episode is None else episode.take(order)
        )
    if stops:
        flags = np.any(
            [flags_of(stop) for stop in table.fetch([(name, Use.NUMBER) for name in stops])], axis=0
        )
        closes = None
        if roles.reward_on_next_row and table.has(roles.action):
            closes = (flags | table.fetch([(roles.action, Use.TEXT)])[0].blank())[order]
        offsets = offsets_of(opens_after_flags(flags[order], closes))
    return order, offsets


def _outcomes(taken: Cells, paid: Cells, action: Column, depth: Ints, roles: Roles) -> list[Floats]:
    """The action and the own reward of each row. They are needed on rows that another follows."""
    needed, late = np.roll(depth, -1) > 0, int(roles.reward_on_next_row)
    advice = "The policy looks back at it, so only an episode's latest row may leave it out"
    taken.refuse(taken.blank() & needed, advice=advice)
    written = paid.numbers(number_or_flag_in)
    reward = np.roll(written, -late)
    if roles.reward_is == "outcome":  # it is paid on the last row, which no row looks back at
        reward = np.zeros(len(reward))
    elif roles.reward_is == "running-total":
        reward = reward - np.where(depth > 0, np.roll(reward, 1), late * np.nan_to_num(written))
    elif roles.reward_is == "remaining-total":
        reward = reward - np.roll(reward, -1)
    missing = ~np.isfinite(reward)
    if roles.missing_reward == "error":
        paid.refuse(np.roll(missing & needed, late), "does not give the row's reward", advice)
    return [code(taken, action), np.where(missing, 0.0 if roles.missing_reward == "zero" else np.nan, reward)]


def _lacking(clock: Cells, lacking: Bools, offsets: Ints, roles: Roles) -> str | None:
    """Rows that are only there as the past of a later one may lack their own."""
    latest = np.zeros(len(lacking), np.bool_)
    latest[offsets[1:] - 1] = True
    fault = f"is a step whose earlier rows are not in the table, and the policy looks back {_span(roles)}"
    clock.refuse(lacking & latest, fault, "Add those rows, with their actions and rewards")
    return clock.complaint(lacking, fault, "The advice for it is a guess") if lacking.any() else None


def _require(table: SourceTable, roles: Roles, names: list[str]) -> None:
    if absent := [f'"{name}"' for name in names if not table.has(name)]:
        raise _needs(table, roles, f"It has no column {' or '.join(absent)}, only {listing(table.headers)}")


def _needs(table: SourceTable, roles: Roles, found: str) -> SurefootError:
    return SurefootError(
        f"{table.name}: this policy looks back {_span(roles)}, so it needs each episode's latest rows, laid "
        f"out as in its log. {found}"
    )


def _span(roles: Roles) -> str:
    return "one step" if roles.history == 1 else f"{roles.history} steps"
