"""The actions that the user rules out, and where."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from surefoot.core.arrays import Bools
from surefoot.data.conditions import BLANK, Conjunction, where
from surefoot.data.schema import Column, Label, States


class Ban(NamedTuple):
    """In the states that meet `where`, no action that meets `what` may be taken."""

    where: Conjunction
    what: Conjunction

    def actions(self, actions: Sequence[Label]) -> Bools:
        """It is asked anew of each set of actions, so `dose > 0` also covers levels that a learner chose."""
        return where(self.what, as_states(self.what[0].column, actions))


@dataclass(frozen=True)
class Forbidden:
    bans: tuple[Ban, ...]

    def allowed(self, states: States, actions: Sequence[Label]) -> Bools:
        """(states, actions): whether no ban stands against the pair."""
        allowed = np.ones((len(states), len(actions)), dtype=np.bool_)
        for ban in self.bans:
            allowed[np.ix_(where(ban.where, states), ban.actions(actions))] = False
        return allowed

    def labels(self, column: str) -> list[str]:
        """The values that the rules name in a state column."""
        named = (
            value for ban in self.bans for part in ban.where if part.column == column for value in part.values
        )
        return [value for value in dict.fromkeys(named) if value != BLANK]

    def against(self, actions: Sequence[Label]) -> list[list[Conjunction]]:
        """For each action, the places where it is forbidden."""
        barred = [ban.actions(actions) for ban in self.bans]
        return [
            [ban.where for ban, its in zip(self.bans, barred) if its[action]]
            for action in range(len(actions))
        ]


def as_states(name: str, actions: Sequence[Label]) -> States:
    """The actions as a column that conditions can be asked of."""
    if any(isinstance(action, str | bool) for action in actions):
        labels = tuple(str(action).lower() if isinstance(action, bool) else str(action) for action in actions)
        return States((Column(name, labels),), np.arange(len(actions), dtype=np.float64)[:, None])
    return States((Column(name),), np.array(actions, dtype=np.float64)[:, None])
