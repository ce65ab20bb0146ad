"""The behaviour policy's probabilities, counted from the log where it does not hold them."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from surefoot.core.arrays import Floats, Ints, index_of
from surefoot.core.reducers import Sums
from surefoot.data.kernels import rows_elsewhere
from surefoot.data.log import Dataset, Log
from surefoot.data.splitting import in_rounds


@dataclass(frozen=True, eq=False)
class CountedPropensities:
    """Episodes that followed a plan's policy are counted apart, by step if it has several stages."""

    n_stages: int
    pairs: Sums
    cases: Sums

    @classmethod
    def of(cls, log: Dataset, n_stages: int) -> "CountedPropensities":
        pairs = log.total(partial(_pair_sums, n_stages)) if in_rounds(log) else log.visits
        return cls(n_stages, pairs, Sums.of(pairs.keys // len(log.actions), n=pairs.n))

    def of_rows(self, log: Log) -> Floats:
        """The probability of each logged action in its state, from the other episodes and the row itself.

        Without that one row the weights would be too large, by a share that no size of log washes out.
        """
        case = _cases(self.n_stages, log)
        same_pair = _elsewhere(log, self.pairs, case * len(log.actions) + log.action)
        return (same_pair + 1) / (_elsewhere(log, self.cases, case) + 1)


def _cases(n_stages: int, log: Log) -> Ints:
    if log.arm is None:
        return log.state
    return (
        np.where(log.usual[log.episode], 0, 1 + np.minimum(log.step, n_stages - 1)) * len(log.states)
        + log.state
    )


def _pair_sums(n_stages: int, log: Log) -> Sums:
    return Sums.of(_cases(n_stages, log) * len(log.actions) + log.action)


def _elsewhere(log: Log, counted: Sums, keys: Ints) -> Floats:
    rows_elsewhere(log.offsets, index_of(counted.keys, keys), counted.n.copy(), found := np.empty(log.rows))
    return found
