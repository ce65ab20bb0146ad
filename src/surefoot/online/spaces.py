"""An environment's observations and actions, as the columns and labels of a log."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from gymnasium import spaces as gym

from surefoot.core.arrays import Floats, Ints
from surefoot.core.validation import SurefootError
from surefoot.data.log import Log
from surefoot.data.schema import Column, Label, Roles, States
from surefoot.ingest.parsing.coding import match_actions
from surefoot.ingest.roles import MAX_STATE_COLUMNS

MAX_PAIRS = 5_000_000


def gathered_roles(state: tuple[str, ...], categorical: tuple[str, ...] = ("action",)) -> Roles:
    return Roles(state=state, episode="episode", time="step", terminal="terminal", categorical=categorical)


def layout_of(space: gym.Space[Any]) -> Any:
    """As `policy.observations` reads it."""
    if isinstance(space, gym.Dict):
        return {"keys": {str(key): layout_of(part) for key, part in space.items()}}
    if isinstance(space, gym.Tuple):
        return {"items": [layout_of(part) for part in space]}
    return list(map(int, space.shape or ()))


@dataclass(frozen=True, eq=False)
class Spaces:
    """A state is its number in `table` if the states can be listed, and otherwise its column values."""

    columns: tuple[Column, ...]
    actions: tuple[Label, ...]
    table: States | None
    roles: Roles
    precision: type[np.floating[Any]] = np.float64

    @classmethod
    def of_log(cls, log: Log, listed: bool) -> "Spaces":
        return cls(log.states.columns, log.actions, log.states if listed else None, log.roles)

    def named_as(self, log: Log) -> "Spaces":
        """With the log's names for the state columns, which must match the observation in order."""
        if len(log.states.columns) != len(self.columns):
            raise SurefootError(
                f"{log.name} needs a state column for each number in an observation, {len(self.columns):,} "
                f"in all, but has {len(log.states.columns):,}: name them in order with --state"
            )
        columns = tuple(map(Column, log.states.names))
        table = None if self.table is None else States(columns, self.table.values)
        return replace(self, columns=columns, table=table, roles=replace(self.roles, state=log.states.names))

    def stored(self, given: States, log_name: str) -> Floats | Ints:
        """Each of a log's states, as it is stored here."""
        states = given.recode(self.columns)
        if self.table is None:
            coded: Floats | Ints = states.values
            foreign = (np.isnan(states.values) & ~np.isnan(given.values)).any(axis=1)
        else:
            coded = self.table.find(states)
            foreign = coded < 0
        if foreign.any():
            raise SurefootError(
                f"{log_name} has {given.describe(int(foreign.argmax()))}, "
                "which the environment's observation space does not hold"
            )
        return coded

    def actions_of(self, log: Log) -> Ints:
        """The number here of each of the log's actions."""
        if log.actions == self.actions:
            return np.arange(len(self.actions))
        places = match_actions([str(action) for action in log.actions], self.actions)
        if -1 in places:
            raise SurefootError(
                f'{log.name} has the action "{log.actions[places.index(-1)]}", but the environment\'s '
                f"actions are {self.actions[0]} to {self.actions[-1]}"
            )
        return np.array(places)

    def values(self, states: Any) -> Floats:
        """(rows, columns) for stored states."""
        return states if self.table is None else self.table.values[states]


class ObservationEncoder:
    """Turns an environment's observations into stored states."""

    def __init__(self, observation_space: gym.Space[Any], action_space: gym.Space[Any]) -> None:
        actions, ranges = action_labels(action_space), column_ranges(observation_space)
        self._space, names = observation_space, column_names(observation_space, len(ranges))
        single = isinstance(observation_space, gym.Discrete)
        columns, table = tuple(map(Column, names)), None
        self._ranges = [each for each in ranges if each is not None]
        sizes = [len(each) for each in self._ranges]
        if len(sizes) == len(ranges) and math.prod(sizes) * len(actions) <= MAX_PAIRS:
            grid = np.indices(sizes).reshape(len(sizes), -1).T + [each.start for each in self._ranges]
            table = States(columns, grid.astype(np.float64))
        self._only = self._ranges[0] if single and table is not None else None
        self.plain = range(0) if self._only is None or self._only.start else self._only
        """The observations that are their own stored states, if they come as Python's ints."""
        self.spaces = Spaces(
            columns,
            actions,
            table,
            gathered_roles(names),
            np.float32 if observation_space.dtype == np.float32 else np.float64,
        )

    def __call__(self, observation: Any) -> Any:
        try:
            if type(observation) is int and observation in self.plain:
                return observation
            if self._only is not None:
                return self._only.index(int(np.asarray(observation).item()))
            values = _flat(self._space, observation).astype(self.spaces.precision)
            if len(values) != len(self.spaces.columns) or np.isinf(values).any():
                raise ValueError
            if self.spaces.table is None:
                return values
            number = 0
            for each, value in zip(self._ranges, values):
                number = number * len(each) + each.index(int(value))
        except (TypeError, ValueError, KeyError):
            raise SurefootError(
                f"the environment's observations must be finite and lie in {self._space}, "
                f"but one was {observation!r}"
            ) from None
        return number


def action_labels(space: gym.Space[Any]) -> tuple[int, ...]:
    if not isinstance(space, gym.Discrete):
        raise SurefootError(f"the environment must have Discrete actions, not {space}")
    return tuple(range(int(space.start), int(space.start + space.n)))


def column_names(space: gym.Space[Any], count: int) -> tuple[str, ...]:
    if not 0 < count <= MAX_STATE_COLUMNS:
        raise SurefootError(
            f"an observation must hold 1 to {MAX_STATE_COLUMNS:,} numbers, not {count:,}: "
            "wrap the environment to reduce it to fewer features"
        )
    return ("state",) if isinstance(space, gym.Discrete) else tuple(f"state_{n}" for n in range(count))


def column_ranges(space: gym.Space[Any]) -> list[range | None]:
    """The values that each column can take, or None for a real number."""
    if isinstance(space, gym.Discrete):
        return [range(int(space.start), int(space.start + space.n))]
    if isinstance(space, gym.MultiDiscrete):
        return [range(first, first + size) for first, size in zip(space.start.flat, space.nvec.flat)]
    if isinstance(space, gym.MultiBinary | gym.Box):
        return [range(2) if isinstance(space, gym.MultiBinary) else None] * math.prod(space.shape)
    if isinstance(space, gym.Tuple | gym.Dict):
        parts = space.values() if isinstance(space, gym.Dict) else space
        return [each for part in parts for each in column_ranges(part)]
    raise SurefootError(
        "an observation must be Discrete, MultiDiscrete, MultiBinary, a Box, or a Tuple or Dict of those; "
        f"not {space}. Gymnasium's FilterObservation wrapper can leave that part out"
    )


def _flat(space: gym.Space[Any], observation: Any) -> Any:
    if isinstance(space, gym.Dict):
        return np.concatenate([_flat(part, observation[name]) for name, part in space.items()])
    if isinstance(space, gym.Tuple):
        return np.concatenate([_flat(part, item) for part, item in zip(space, observation)])
    return np.ravel(observation)
