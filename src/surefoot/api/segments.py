"""Dividing episodes by a column of their first state, to say who gains."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from surefoot.core.arrays import Bools, Floats, group_sum
from surefoot.core.validation import SurefootError
from surefoot.data.log import Choice, Dataset, Log
from surefoot.data.schema import Column

MAX_SEGMENTS, BANDS = 12, 4


def segments_of(log: Dataset, by: str | Sequence[str] | None) -> dict[str, Choice]:
    """Each column divides the episodes by itself: by value or, for a measurement, by quarter."""
    segments: dict[str, Choice] = {}
    for name in [by] if isinstance(by, str) else by or ():
        if name not in log.states.names:
            raise SurefootError(
                f'--by needs one of the state columns of {log.name}, and "{name}" is not. Add it to --state'
            )
        place, starts = log.states.names.index(name), log.stats.starts
        column, values = log.states.columns[place], log.states.values[:, place]
        for where, states in _divided(column, values, group_sum(starts.keys, starts.n, len(values))):
            if states[starts.keys].any():
                segments[where] = partial(_starts_in, states)
    return segments


def _divided(column: Column, values: Floats, episodes: Floats) -> Iterator[tuple[str, Bools]]:
    known = (episodes > 0) & ~np.isnan(values)
    distinct, place = np.unique(values[known], return_inverse=True)
    sizes = group_sum(place, episodes[known], len(distinct))
    if column.labels is None and len(distinct) > MAX_SEGMENTS:
        quarters = distinct[np.searchsorted(sizes.cumsum(), np.arange(1, BANDS) / BANDS * sizes.sum())]
        digits = 1 - int(np.floor(np.log10(np.ptp(quarters) or np.ptp(distinct))))
        for low, high in pairwise([-np.inf, *np.unique(quarters.round(digits)), np.inf]):
            sides = (
                f"{column.show(low)}<" * bool(low > -np.inf),
                f"<={column.show(high)}" * bool(high < np.inf),
            )
            where = f"{column.name}>{column.show(low)}" if high == np.inf else column.name.join(sides)
            yield where, (values > low) & (values <= high)
    else:
        named = np.sort(
            distinct[np.argsort(-sizes, kind="stable")[: MAX_SEGMENTS - (len(sizes) > MAX_SEGMENTS)]]
        )
        yield from ((f"{column.name}={column.show(value)}", values == value) for value in named)
        yield f"{column.name}=(any other)", ~np.isin(values, named) & ~np.isnan(values)
    yield f"{column.name}={column.show(np.nan)}", np.isnan(values)


def _starts_in(states: Bools, log: Log) -> Bools:
    return states[log.starts]
