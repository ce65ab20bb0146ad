"""A log's transitions as counts, one table for each phase of the task."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import numpy as np

from surefoot.core.arrays import Ints, stable_order
from surefoot.core.task import TimeStructure
from surefoot.data.log import Dataset, Log
from surefoot.mdp.empirical import Counts


def count_transitions(log: Dataset, timing: TimeStructure, first_step: int = 0) -> list[Counts]:
    """Of the rows from `first_step` on."""
    return log.total(partial(_counts_of, timing, first_step))


def _counts_of(timing: TimeStructure, first_step: int, log: Log) -> list[Counts]:
    shape = len(log.states), len(log.actions)
    return [
        Counts.of(shape, log.state[rows], log.action[rows], log.reward[rows], log.next_state[rows])
        for rows in _rows_by_phase(timing, first_step, log)
    ]


def _rows_by_phase(timing: TimeStructure, first_step: int, log: Log) -> Iterator[Ints | slice]:
    if not (timing.separate or timing.clock):
        yield np.flatnonzero(log.step >= first_step) if first_step else slice(None)
        return
    order = stable_order(phase := timing.phase(log.step))
    order = order[log.step[order] >= first_step] if first_step else order
    edges = np.searchsorted(phase[order], np.arange(timing.phases + 1))
    yield from (order[first:last] for first, last in pairwise(edges))
