"""The rows that a series is fitted to: y ≈ Σ_k g_k(s)·ψ_k(s, a), where ψ_0 = 1 is the level."""

from dataclasses import dataclass, replace

import numpy as np

from surefoot.core.arrays import Floats, Ints, changes, stable_order
from surefoot.regress.interface import FeatureLayout
from surefoot.regress.series.labels import RandomEffects
from surefoot.regress.series.terms import label_codes

MAX_ENTRIES = 20_000_000
"""Labels times channels squared. Past this there is no room to solve, and labels get only a level."""
MIN_CLUSTERS = 15
"""A variance between fewer would be mostly noise."""


@dataclass(frozen=True, eq=False)
class SeriesRows:
    columns: Floats
    """(columns, states): the features, and then `derived` ones, such as summaries of the behaviour policy."""
    layout: FeatureLayout
    state: Ints
    channels: Floats
    """(channels, rows): ψ."""
    families: tuple[range, ...] = ()
    """The primary channels, which come first and may depend on every column. The rest have to earn it."""
    derived: int = 0
    cluster: Ints | None = None
    """Rows with the same number may share some of their noise."""
    memories: tuple[int, ...] = ()
    """The features that record the last action."""

    @property
    def count(self) -> int:
        return len(self.state)

    @property
    def primary(self) -> int:
        """How many channels are primary, with the level."""
        return 1 + sum(map(len, self.families))

    @property
    def features(self) -> int:
        return len(self.columns) - self.derived

    @property
    def usable(self) -> list[int]:
        """The columns that terms may read."""
        return [column for column in range(len(self.columns)) if column not in self.layout.of_many_labels]

    def take(self, rows: Ints) -> "SeriesRows":
        return replace(
            self,
            state=self.state[rows],
            channels=self.channels.take(rows, axis=1),
            cluster=None if self.cluster is None else self.cluster[rows],
        )

    def sample(self, most: int, rng: np.random.Generator) -> Ints:
        """The places of at most so many rows, cluster by cluster."""
        some = (
            np.arange(self.count)
            if self.count <= most
            else np.sort(rng.choice(self.count, most, replace=False))
        )
        return some if self.cluster is None else some[stable_order(self.cluster[some])]

    def cluster_ends(self) -> Ints:
        """Of rows in the order of `sample`. There are none if clusters are single rows, or too few."""
        ends = np.empty(0, np.int64)
        if self.cluster is not None:
            ends = np.append(np.flatnonzero(changes(self.cluster))[1:], self.count)
        return ends if MIN_CLUSTERS <= len(ends) < self.count else ends[:0]

    def gathered(self) -> "SeriesRows":
        """With a state for each row, in the rows' order."""
        return replace(self, columns=self.columns.take(self.state, axis=1), state=np.arange(self.count))

    def random_effects(self, weights: Floats) -> list[RandomEffects]:
        effects = []
        for column, labels in self.layout.ranks:
            channels = self.channels[: self.primary if labels * self.primary**2 <= MAX_ENTRIES else 1]
            code = label_codes(self.columns[column, self.state], labels)
            effects.append(RandomEffects(code, labels, channels, weights))
        return effects
