"""Growing a small tree whose leaves' actions collect the most advantage."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from surefoot.core.arrays import Floats, Ints
from surefoot.data.log import Log
from surefoot.data.schema import Column
from surefoot.policy.tree_nodes import Branch, Leaf, Node, Test

MAX_ROWS = 30_000
"""A tree of a few questions is as well placed by this many rows as by all."""
MIN_SHARE = 0.01
"""A rule for fewer of the rows is not worth reading."""
MIN_GAIN = 0.01
"""A branch must collect this share of the advantage that one action for all would leave."""
NEARLY_BEST = 0.995
"""Among thresholds that collect this share of the most, the roundest is taken."""
MAX_THRESHOLDS = 500
"""Of a column. Finer ones would be rounded away."""


def some_rows(log: Log) -> Ints:
    """Enough rows to grow a small tree on."""
    return np.sort(np.random.default_rng(0).choice(log.rows, min(log.rows, MAX_ROWS), replace=False))


def grow_rules(
    columns: tuple[Column, ...],
    values: Floats,
    advantages: Floats,
    depth: int,
    least: int = 1,
    share: float = MIN_SHARE,
) -> Node:
    """`advantages` is (states, actions). No leaf holds fewer than `least` states, or than that `share`."""
    least = max(least, math.ceil(share * len(values)))
    regret = advantages.max(axis=1).sum() - advantages.sum(axis=0).max()

    def grow(values: Floats, advantages: Floats, depth: int) -> tuple[Node, float]:
        sums = advantages.sum(axis=0)
        leaf = Leaf(tuple(np.argsort(-sums, kind="stable").tolist())), float(sums.max())
        if depth == 0 or advantages.max(axis=1).sum() - leaf[1] <= MIN_GAIN * regret:
            return leaf
        cuts = [
            cut
            for place in range(len(columns))
            for cut in _cuts(columns, place, values[:, place], advantages, least)
        ]
        if not cuts:
            return leaf
        # The cut that collects most at once may not be the one that best prepares for the next.
        tests = [max(cuts, key=lambda cut: cut.collected).test()]
        tests += [max(cuts, key=lambda cut: cut.separated).test()] * (depth > 1)
        grown = []
        for test in dict.fromkeys(tests):
            sides = (passed := test.passes(columns, values)), ~passed
            (yes, one), (no, other) = (grow(values[side], advantages[side], depth - 1) for side in sides)
            grown.append((Branch(test, yes, no), one + other))
        best = max(grown, key=lambda pair: pair[1])
        return best if best[1] - leaf[1] > MIN_GAIN * regret else leaf

    return grow(values, advantages, depth)[0]


def with_full_leaves(node: Node, columns: tuple[Column, ...], values: Floats, least: int) -> Node:
    """Where a side of a branch holds fewer than `least` of the states, the other side takes them."""
    if isinstance(node, Leaf):
        return node
    passed = node.test.passes(columns, values)
    if min(count := int(passed.sum()), len(values) - count) < least:
        return with_full_leaves(node.no if count < least else node.yes, columns, values, least)
    yes, no = (
        with_full_leaves(side, columns, values[own], least) for side, own in zip(node[1:], (passed, ~passed))
    )
    return Branch(node.test, yes, no)


class _Cut(NamedTuple):
    test: Callable[[], Test]
    """Put off, as rounding a threshold costs more than finding it."""
    collected: float
    """How much more advantage the two sides' best actions collect than one action for both."""
    separated: float
    """The variance of the advantages that lies between the sides."""


def _cuts(
    columns: tuple[Column, ...], place: int, found: Floats, advantages: Floats, least: int
) -> Iterator[_Cut]:
    """This column's best cuts, by each of the two measures."""
    blank, whole = np.isnan(found), advantages.sum(axis=0)
    blank_sums, blanks = advantages[blank].sum(axis=0), int(blank.sum())

    def measures(sums: Floats, counts: Ints) -> tuple[Floats, Floats]:
        """`sums` is (actions, cuts)."""
        fits = (counts >= least) & (len(found) - counts >= least)
        collected = sums.max(axis=0) + (whole[:, None] - sums).max(axis=0) - whole.max()
        gaps = sums - np.outer(whole / len(found), counts)
        separated = gaps.var(axis=0) / np.maximum(counts * (len(found) - counts), 1)
        return np.where(fits, collected, -1), np.where(fits, separated, -1)

    if least <= blanks <= len(found) - least:
        collected, separated = measures(blank_sums[:, None], np.array([blanks]))
        yield _Cut(partial(Test, place, None, True), collected[0], separated[0])
    order = np.argsort(found)[: len(found) - blanks]
    ordered, running = found[order], advantages[order].cumsum(axis=0)
    lasts = np.flatnonzero(ordered[1:] != ordered[:-1])
    if numeric := columns[place].labels is None:
        lasts = lasts[:: len(lasts) // MAX_THRESHOLDS + 1]
        sums, counts = running[lasts], lasts + 1
    else:
        lasts = np.append(lasts, len(order) - 1)[: len(order)]
        sums, counts = np.diff(running[lasts], axis=0, prepend=0), np.diff(lasts, prepend=-1)

    def test(measure: Floats, best: int, with_blanks: bool) -> Test:
        if not numeric:
            return Test(place, float(ordered[lasts[best]]), with_blanks)
        first, last = _run_around(best, measure >= NEARLY_BEST * measure[best])
        return Test(place, float(_roundest(ordered[lasts[first]], ordered[lasts[last] + 1])), with_blanks)

    for with_blanks in [False, True][: (1 + bool(blanks)) * bool(len(counts))]:
        left = np.ascontiguousarray((sums + with_blanks * blank_sums).T)
        collected, separated = measures(left, counts + with_blanks * blanks)
        for measure in (collected, separated):
            if separated[best := int(measure.argmax())] >= 0:
                yield _Cut(partial(test, measure, best, with_blanks), collected[best], separated[best])


def _run_around(place: int, good: np.ndarray) -> tuple[int, int]:
    bad = np.flatnonzero(~good)
    return int(bad[bad < place].max(initial=-1)) + 1, int(bad[bad > place].min(initial=len(good))) - 1


def _roundest(low: float, high: float) -> float:
    """A number with few digits from `low` up to but not including `high`."""
    if low <= 0 < high:
        return 0.0
    middle = low / 2 + high / 2
    rounded = (float(f"{middle:.{digits}e}") for digits in range(17))
    roundest = next((value for value in rounded if low <= value < high), low)
    return low if low == np.floor(roundest) else roundest  # a count is at most 1, not 1.5
