"""Rows of experience as one array of records: how they are gathered, and made into a log or a table."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from struct import Struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.core.arrays import TERMINATED, UNKNOWN_NEXT, Floats, Ints, factorize
from surefoot.core.files import PathLike
from surefoot.data.log import Log
from surefoot.data.schema import States
from surefoot.ingest.names import ADAPTIVE_COLUMN
from surefoot.ingest.parsing.coding import as_columns, distinct_states
from surefoot.ingest.writing import write_rows
from surefoot.online.spaces import Spaces

Experience = NDArray[np.void]
Columns = dict[str, NDArray[Any]]
WENT_ON = 0
"""The `outcome` of a row whose next state is known. The others are TERMINATED and UNKNOWN_NEXT."""
UNKNOWN_STEP = -1


def record_type(spaces: Spaces) -> np.dtype[np.void]:
    state: Any = (spaces.precision, (len(spaces.columns),)) if spaces.table is None else np.int64
    return np.dtype(
        [
            *(("episode", np.int64), ("step", np.int64), ("state", state), ("action", np.int64)),
            *(
                ("reward", np.float64),
                ("next_state", state),
                ("outcome", np.int64),
                ("propensity", np.float64),
            ),
        ]
    )


class Buffer:
    """Rows that are only ever appended. `keep(pack(...))` appends one, from its fields in order."""

    def __init__(self, spaces: Spaces, also: Callable[[bytes], object] | None = None) -> None:
        """`also` is given each row too, as bytes."""
        self._record, self._bytes, self._read = record_type(spaces), bytearray(), 0
        self.pack: Callable[..., bytes] = lambda *row: np.array(row, self._record).tobytes()
        if spaces.table is not None:  # ten times quicker
            self.pack = Struct("=qqqqdqqd").pack
        self.keep: Callable[[bytes], object] = self._bytes.extend
        if also:

            def keep_twice(row: bytes) -> None:
                also(row)
                self._bytes.extend(row)

            self.keep = keep_twice

    def rows(self) -> Experience:
        """All of them. No more can be kept after this."""
        return np.frombuffer(self._bytes, self._record)

    def unread(self) -> Experience:
        """The rows since the last call."""
        fresh, self._read = self._bytes[self._read :], len(self._bytes)
        return np.frombuffer(fresh, self._record)


def experience_of(log: Log, spaces: Spaces) -> Experience:
    """A bare transition's step is its time, if the times count steps from 0."""
    rows, states = np.empty(log.rows, record_type(spaces)), spaces.stored(log.states, log.name)
    rows["episode"], rows["step"], rows["reward"] = log.episode, log.step, log.reward
    if log.bare_transitions:
        time = log.start_time
        counted = time is not None and time.min() == 0 and (time == np.floor(time)).all()
        rows["step"] = time if counted else UNKNOWN_STEP
    rows["state"] = states[log.state]
    rows["next_state"] = states[np.where(log.next_state >= 0, log.next_state, log.state)]
    rows["action"], rows["outcome"] = spaces.actions_of(log)[log.action], np.minimum(log.next_state, WENT_ON)
    rows["propensity"] = np.nan if log.propensity is None else log.propensity
    return rows


def outcomes(rows: Experience, next_state: Ints) -> Ints:
    """`next_state` where the row went on, and otherwise TERMINATED or UNKNOWN_NEXT."""
    return np.where(rows["outcome"] == WENT_ON, next_state, rows["outcome"])


def first_rows(rows: Experience) -> Ints:
    return np.flatnonzero(np.diff(rows["episode"], prepend=-1))


def returns_of(rows: Experience, gamma: float) -> Floats:
    """The discounted sum of each episode's rewards."""
    return np.add.reduceat(rows["reward"] * gamma ** rows["step"], first_rows(rows))


def joined(earlier: Experience, later: Experience) -> Experience:
    """Both, with the later episodes numbered on from the earlier ones."""
    if not len(earlier) or not len(later):
        return later if len(later) else earlier
    rows = np.concatenate([earlier, later])
    rows["episode"][len(earlier) :] += earlier["episode"][-1] + 1 - later["episode"][0]
    return rows


def log_of(rows: Experience, spaces: Spaces, name: str = "the gathered log", adaptive: bool = True) -> Log:
    """With the states that the rows show, and all the actions."""
    went_on, offsets = rows["outcome"] == WENT_ON, np.append(first_rows(rows), len(rows))
    # Most next states are the following row's state, and need not be coded twice.
    differs = rows["next_state"][:-1] != rows["state"][1:]
    apart = np.flatnonzero(went_on & np.append(differs if differs.ndim == 1 else differs.any(axis=1), True))
    shown = np.concatenate([rows["state"], rows["next_state"][apart]])
    if spaces.table is None:
        states, state = distinct_states(spaces.columns, list(shown.astype(np.float64).T))
    else:
        listed, state = factorize(shown)
        states = spaces.table.take(listed)
    next_state, propensity = outcomes(rows, np.roll(state, -1)[: len(rows)]), _propensities(rows)
    next_state[apart] = state[len(rows) :]
    return Log(
        name=name,
        roles=replace(spaces.roles, propensity=None if propensity is None else "propensity"),
        states=states,
        actions=spaces.actions,
        offsets=offsets,
        state=state[: len(rows)],
        action=rows["action"].copy(),
        reward=rows["reward"].copy(),
        next_state=next_state,
        episode_key=np.arange(len(offsets) - 1, dtype=np.uint64),
        propensity=propensity,
        adaptive=adaptive,
    )


def _propensities(rows: Experience) -> Floats | None:
    """A behaviour policy that never drew lots has none worth weighting by."""
    propensity = rows["propensity"].copy()
    return propensity if not np.isnan(propensity).any() and (propensity < 1).any() else None


def as_table(rows: Experience, spaces: Spaces, adaptive: bool = True) -> Columns:
    """Columns that `surefoot.read` knows by name."""
    following = np.where(
        (rows["outcome"] == UNKNOWN_NEXT)[:, None], np.nan, spaces.values(rows["next_state"])
    )
    seen, reached = (
        as_columns(States(spaces.columns, values.astype(np.float64)))
        for values in (spaces.values(rows["state"]), following)
    )
    words = any(isinstance(label, str) for label in spaces.actions)
    table = {
        "episode": rows["episode"],
        "step": rows["step"],
        **seen,
        "action": np.array(spaces.actions, dtype=object if words else None)[rows["action"]],
        "reward": rows["reward"],
        "terminal": rows["outcome"] == TERMINATED,
        **{f"next_{name}": column for name, column in reached.items()},
    }
    if (propensity := _propensities(rows)) is not None:
        table["propensity"] = propensity
    if adaptive:
        table[ADAPTIVE_COLUMN] = np.ones(len(rows), dtype=np.bool_)
    return {name: np.ascontiguousarray(column) for name, column in table.items()}


def write_log(table: Columns, path: PathLike, inputs: Sequence[Path]) -> None:
    *others, last = table
    write_rows({name: table[name] for name in others}, {last: table[last]}, path, inputs)
