"""The lecture's data set D = {(s, a, r, s')}, and what the fitted loop asks of a function class F."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from surefoot.core.arrays import Bools, Floats, Ints, factorize

Features = NDArray[np.float32]
"""(states, columns): finite, C-contiguous and of about unit scale, as `Encoding` makes them."""

FEW_LEVELS = 12
"""So few amounts have the rows to be told apart one by one."""


class FeatureLayout(NamedTuple):
    """What is known of the features beyond their values."""

    ranks: tuple[tuple[int, int], ...] = ()
    """For each column with many labels, the feature that holds a label's rank, and the number of labels."""
    of_many_labels: frozenset[int] = frozenset()
    """All the features that come from such columns."""
    clock: int | None = None
    """If the last feature is the step, the number of steps that it spans."""
    flag_groups: tuple[tuple[int, ...], ...] = ()
    """The flags of each column of labels. At most one of a group is up."""


class Amounts(NamedTuple):
    levels: Floats
    """The amount that each action stands for, in rising order."""
    logged: Floats
    """Each row's own, which may lie between the levels."""

    def may_be_codes(self) -> bool:
        """Whether these numbers could as well stand for unrelated actions: they are few, or not rounded."""
        return len(self.levels) <= FEW_LEVELS or bool(np.isin(self.logged, self.levels).all())


@dataclass(frozen=True, eq=False)
class Transitions:
    """Rows that refer by number to the states in `features`."""

    features: Features
    actions: int
    state: Ints
    action: Ints
    reward: Floats
    next_state: Ints
    """A state, ENDED or CUT_OFF."""
    episode: Ints
    """Rows of one episode are never parted when a setting is validated."""
    allowed: Bools | None = None
    """(states, actions), or None if nothing is forbidden."""
    amounts: Amounts | None = None
    layout: FeatureLayout = FeatureLayout()  # noqa: RUF009

    @property
    def rows(self) -> int:
        return len(self.reward)

    @property
    def states(self) -> int:
        return len(self.features)

    @cached_property
    def pair(self) -> Ints:
        """Each row's place in a flattened (states, actions) array."""
        return self.state.astype(np.int64) * self.actions + self.action

    def take(self, rows: Ints | Bools) -> tuple["Transitions", Ints]:
        """Those rows, with only the states that they mention; and the numbers those states had here."""
        state, next_state = self.state[rows], self.next_state[rows].copy()
        known = next_state >= 0
        kept, place = factorize(np.concatenate([state, next_state[known]]))
        next_state[known] = place[len(state) :]
        part = replace(
            self,
            features=self.features[kept],
            state=place[: len(state)],
            action=self.action[rows],
            reward=self.reward[rows],
            next_state=next_state,
            episode=self.episode[rows],
            allowed=None if self.allowed is None else self.allowed[kept],
            amounts=self.amounts and Amounts(self.amounts.levels, self.amounts.logged[rows]),
        )
        return part, kept

    def folds(self, count: int, rng: np.random.Generator) -> Ints:
        """A fold for each row: by episode, or by stretches of rows where episodes are too few."""
        episodes, group = factorize(self.episode)
        if len(episodes) < 2 * count:
            group = np.arange(self.rows) * min(self.rows, 4 * count) // self.rows
        return (rng.permutation(group.max() + 1) % count)[group]


def at_most(items: NDArray[Any], count: int) -> NDArray[Any]:
    """No more than `count` of the `items`, evenly spaced."""
    return items[:: -(-len(items) // count)]


class QFunction(Protocol):
    """One f in F. The built-in ones are frozen records of arrays, which `storage` can save."""

    def __call__(self, features: Features) -> Floats:
        """f(s, a) as (states, actions)."""


class Targets(NamedTuple):
    y: Floats
    """r + γ V(s') for each row."""
    baseline: Floats
    """V(s) for each row. It is free of the action, so a class may use it to take noise out of y."""


class Regression(ABC):
    """Least squares on fixed rows, made ready to be solved for many targets."""

    name: str
    """What was fitted, in words."""
    rebuilds = 0
    """How often the structure should be learnt again as the targets take shape."""
    linear = False
    """Whether, between rebuilds, the fit is a fixed linear map of the targets."""
    smooth = False
    """Whether values may be hurried to their fixed point before the structure is final. Trees are better
    grown on values that have spread step by step."""
    exact = False
    """Whether the fit adds no error of its own, so that it is worth solving to full precision."""

    def __init__(self, data: Transitions) -> None:
        self.data = data
        self.errors: Floats = np.empty(0)
        """Each row's squared error when held out, if a rebuild has measured it."""

    @abstractmethod
    def function(self, targets: Targets) -> QFunction:
        """argmin over f in F of Σ (f(s, a) − y)²."""

    def values(self, targets: Targets) -> Floats:
        """That function at the log's own states."""
        return self.function(targets)(self.data.features)

    def rebuild(self, targets: Targets) -> "Regression":
        """The same, with its structure and settings suited to `targets`."""
        return self

    def final(self, targets: Targets, stages: int) -> "Regression":
        """The one that fits the `stages` functions that are kept. It can afford more care."""
        return self

    def width(self) -> QFunction | None:
        """The fit's standard error for unit noise, if the class has a formula for it."""
        return None

    def refine(self, policy: Any, values: Floats, goal: Any) -> Any:
        """A last word on FQI's `Greedy` policy for that `Goal`, whose V at the log's states is `values`."""
        return policy


class FunctionClass(Protocol):
    def prepare(self, data: Transitions, rng: np.random.Generator) -> Regression:
        """Do the work that iterations can share, such as growing trees or factorising a matrix."""
