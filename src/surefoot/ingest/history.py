"""A log whose states hold their recent past."""

from collections import Counter
from dataclasses import replace

import numpy as np

from surefoot.core.arrays import Floats
from surefoot.core.validation import SurefootError
from surefoot.data.history import add_history, remembered
from surefoot.data.log import Log
from surefoot.data.schema import Column, States
from surefoot.ingest.parsing.cells import spell
from surefoot.ingest.parsing.coding import distinct_states


def action_as_column(log: Log) -> tuple[Column, Floats]:
    """Each row's action, coded as a state column would be."""
    if log.is_amount:
        return Column(log.roles.action), log.logged_amounts()
    return Column(log.roles.action, tuple(map(spell, log.actions))), log.action.astype(np.float64)


def with_history(log: Log, history: int) -> Log:
    """The state that a cut-off episode was left in gets its past too."""
    if log.bare_transitions or log.rows == log.episodes:
        raise SurefootError(
            f"{log.name}: --history needs episodes of several rows. Name them with --episode and --time"
        )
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
    name, uses = Counter(extended.names).most_common(1)[0]
    if uses > 1:
        raise SurefootError(f'{log.name}: --history would make a second column "{name}". Rename the first')
    states, numbers = distinct_states(extended.columns, list(extended.values.T))
    place = np.arange(log.rows) + np.searchsorted(last, np.arange(log.rows))
    return replace(
        log,
        roles=replace(log.roles, history=history),
        states=states,
        state=numbers[place],
        next_state=np.where(log.next_state >= 0, np.append(numbers, 0)[place + 1], log.next_state),
    )
