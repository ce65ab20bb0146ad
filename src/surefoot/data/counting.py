"""A log's transitions as counts, one table for each phase of the task."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import numpy as np

from surefoot.core.arrays import Ints, stable_order
from surefoot.core.task import TimeStructure
from surefoot.data.log import Dataset, Log
from surefoot.mdp.empirical import Counts


def count_transitions(log: Dataset, timing: TimeStructure) -> list[Counts]:
    return log.total(partial(_counts_of, timing))


def _counts_of(timing: TimeStructure, log: Log) -> list[Counts]:
    shape = len(log.states), len(log.actions)
    return [
        Counts.of(shape, log.state[rows], log.action[rows], log.reward[rows], log.next_state[rows])
        for rows in _rows_by_phase(timing, log)
    ]


def _rows_by_phase(timing: TimeStructure, log: Log) -> Iterator[Ints | slice]:
    if not (timing.separate or timing.clock):
        yield slice(None)
        return
    order = stable_order(phase := timing.phase(log.step))
    edges = np.searchsorted(phase[order], np.arange(timing.phases + 1))
    yield from (order[first:last] for first, last in pairwise(edges))
