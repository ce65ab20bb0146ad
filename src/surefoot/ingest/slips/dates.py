"""Dates and counters that were given no role."""

import math
import re
from collections.abc import Iterable

import numpy as np

from surefoot.core.arrays import Floats, Ints, group_sum
from surefoot.core.validation import SurefootError
from surefoot.ingest.names import names_a_calendar, names_a_countdown, names_a_time, names_an_id
from surefoot.ingest.parsing.cells import Cells
from surefoot.ingest.parsing.dates import times_or_nan
from surefoot.ingest.roles import RoleCells
from surefoot.ingest.slips.unused import TOP_ROWS, TableTop, TopColumn, codes_of

MIN_STEPS = 10
NEARLY_ALL = 0.8
"""A month number that is written newest first still rises once a year."""
MAX_DATES_BACK = 0.02
MAX_COUNTS_BACK = 0.3
"""A weekday or a month number falls now and then though the rows are in order."""
MIN_EPISODES = 30
MOVES = 2.2
"""The standard score from which actions move with a date. A false alarm only adds a check."""
BINS = 5
DAY, SECONDS_BY_1980 = 86_400, 3e8
_COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])([0-3]\d)?")


def refuse_wrong_order(top: TableTop) -> None:
    """Where a column says that an episode's rows happened in another order than they would be read."""
    against: list[tuple[TopColumn, float]] = []
    rising: list[TopColumn] = []
    for column in top.columns:
        is_time = column.is_date or (column.is_numeric and names_a_time(column.name))
        is_counter = column.is_whole and not column.in_state
        if names_a_countdown(column.name) or not (
            column.is_date or (top.roles.time is None and (is_time or is_counter))
        ):
            continue
        steps = top.steps_of(column.numbers)
        if (moving := int(np.count_nonzero(steps))) < MIN_STEPS:
            continue
        back = float(np.count_nonzero(steps < 0) / moving)
        if is_time and not back:
            rising.append(column)
        elif _tells_against(top, column, is_time, back, moving / len(steps)):
            against.append((column, back))
    # A date that rises settles it. A counter that rises may only have been numbered after the sort.
    if any(column.is_date for column in rising):
        return
    for column, back in sorted(against, key=lambda found: not found[0].is_date):
        if not rising or (column.is_date and back >= NEARLY_ALL):
            order = f"by {top.roles.time}" if top.roles.time else "in the table's order"
            fault = "newest first" if back >= NEARLY_ALL else "out of order"
            remedy = f'pass --time "{column.name}"'
            remedy += ", and --episode if these are several runs" * (top.roles.episode is None)
            raise SurefootError(
                f"{top.name}: an episode's rows are read {order}, but {column.name} says that they are then "
                f"{fault}: it goes back on {back:.0%} of its steps. If it says when each row happened, "
                f'{remedy}. If not, pass --ignore "{column.name}"'
            )


def _tells_against(top: TableTop, column: TopColumn, is_time: bool, back: float, moving: float) -> bool:
    if not is_time:  # a serial number falls on every row, whatever it is called
        return back == moving == 1
    if back >= NEARLY_ALL or top.roles.time:
        return back >= NEARLY_ALL
    if column.is_date:
        return back > MAX_DATES_BACK
    # A time, as against a time taken, never recurs within an episode, and is whole or far from zero.
    numbers, episode = column.numbers, top.episode
    by_value = np.lexsort((numbers, episode))
    gaps = np.diff(numbers[by_value])[np.diff(episode[by_value]) == 0]
    regular = np.mean(gaps == np.median(gaps)) >= NEARLY_ALL or np.nanmin(numbers) > 1e4
    return bool(back > MAX_COUNTS_BACK and gaps.all() and regular)


def date_that_practice_follows(top: TableTop, spread: Iterable[RoleCells]) -> TopColumn | None:
    """The unused date that the actions depend on most, if they do. Only then can a trend pass for an effect.

    The top of a large table may span too short a time, so actions are tried against their place too.
    """
    time = top.cells.time
    if time is not None and times_or_nan(time, None)[1]:
        return None
    counts_steps = time is None or (
        not top.roles.one_step and _starts_alike(top, times_or_nan(time, None)[0])
    )
    columns = [
        column
        for column in top.unused
        if column.is_date or (counts_steps and (_is_calendar(column) or _is_serial(top, column)))
    ]
    if not columns or len(firsts := top.order[top.opens]) < MIN_EPISODES:
        return None
    # One row of each episode, so that they are independent.
    lengths = np.diff(np.flatnonzero(top.opens), append=len(top))
    drawn = top.order[np.flatnonzero(top.opens) + np.random.default_rng(0).integers(lengths)]
    action = codes_of(top.cells.action)[drawn]
    along_table = _along_table(spread) if len(top) > 0.9 * TOP_ROWS else 0.0
    scores = {}
    for column in columns:
        when = column.numbers[firsts]
        if (known := np.isfinite(when)).mean() < 0.5:
            continue
        traits = [when[known]]
        if column.is_date:
            traits += [when[known] // DAY % 7, when[known] % DAY]
        scores[column] = max(_dependence(trait, action[known]) for trait in traits)
        scores[column] -= names_an_id(column.name)  # a true date comes first
        if column.is_date or top.roles.one_step:
            scores[column] = max(scores[column], min(along_table, MOVES))
    best = max(scores, key=scores.__getitem__, default=None)
    return best if best is not None and scores[best] >= MOVES else None


def _is_calendar(column: TopColumn) -> bool:
    """Numbers that its name says are periods, or that are seconds since 1970 or written as 20250106."""
    if not (column.is_numeric and column.glance):
        return False
    if all(_COMPACT_DATE.fullmatch(text) for text in column.glance):
        return True
    if not names_a_time(column.name):
        return False
    return names_a_calendar(column.name) or bool(np.nanmin(column.numbers) > SECONDS_BY_1980)


def _is_serial(top: TableTop, column: TopColumn) -> bool:
    """An id handed out in turn tells the order, unless the table was sorted by action and numbered then."""
    if not (
        top.roles.one_step and top.roles.episode is None and names_an_id(column.name) and column.is_whole
    ):
        return False
    order = np.argsort(column.numbers)
    mixed = np.count_nonzero(np.diff(codes_of(top.cells.action)[order])) > len(top) / 10
    return bool(mixed and np.diff(column.numbers[order]).all())


def _along_table(spread: Iterable[RoleCells]) -> float:
    spaced = [
        cells.action.take(np.arange(0, len(cells.action), len(cells.action) // 2000 + 1)) for cells in spread
    ]
    if all(cells.labels is None for cells in spaced):
        actions = np.concatenate([cells.values for cells in spaced])
    else:
        actions = np.concatenate([np.array(labels)[places] for labels, places in map(Cells.as_text, spaced)])
    return _dependence(np.arange(len(actions)), np.unique(actions, return_inverse=True)[1])


def _starts_alike(top: TableTop, times: Floats) -> bool:
    starts = times[top.order[top.opens]]
    return bool(np.mean(starts == starts.min()) >= NEARLY_ALL)


def _dependence(trait: Floats | Ints, action: Ints) -> float:
    """A standard score: the larger of a test of trend and a chi-squared test, on bins of both."""
    one, other = _bins(trait, 7), _bins(action, BINS)
    if not (one.any() and other.any()):
        return 0.0
    width = other.max() + 1
    counts = group_sum(one * width + other, None, (one.max() + 1) * width).reshape(-1, width)
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / len(one)
    freedom = (len(counts) - 1) * (width - 1)
    # Wilson and Hilferty's normal approximation.
    spread = math.sqrt(2 / (9 * freedom))
    general = (np.cbrt(((counts - expected) ** 2 / expected).sum() / freedom) - 1) / spread + spread
    return float(max(general, abs(np.corrcoef(one, other)[0, 1]) * math.sqrt(len(one))))


def _bins(values: Floats | Ints, most: int) -> Ints:
    """Numbered from 0 with none empty: the values themselves if few, and otherwise their quantiles."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(counts) <= most:
        return places
    return np.unique((np.cumsum(counts) - counts) * most // len(values), return_inverse=True)[1][places]
