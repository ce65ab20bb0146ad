"""Real columns → features: numbers at any scale, categories, booleans and blanks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from surefoot.core.arrays import Bools, Floats, Ints
from surefoot.regress.interface import FeatureLayout, Features, at_most

MAX_FLAGS = 32
"""Only the commonest labels of a column get a flag."""
MANY_LABELS = 12
"""A column with more also gets a rank, through which a class can give each label an effect of its own."""
SAMPLE = 100_000
BLOCK = 16_384


@dataclass(frozen=True, eq=False)
class Encoding:
    """Numbers come first, scaled. Then flags, for blanks and labels. Last, ranks where labels are many.

    The input is a matrix with NaN for a blank, and in a text column a label's number, or -1 if it has none.
    """

    numbers: Ints
    centre: Floats
    spread: Floats
    flag_column: Ints
    flag_value: Floats
    """A flag is 1 where its column has this value, which may be NaN."""
    ranked: Ints
    ranks: tuple[Floats, ...]
    """For each `ranked` column, by label. The last entry is for blanks and unknown labels."""
    text: Ints
    seen: tuple[Bools, ...]
    """For each `text` column, whether training held each label. The last entry is for unknown labels."""
    had_blanks: Bools

    def __call__(self, values: Floats) -> Features:
        from surefoot.regress.kernels import standardise

        numbers, flags = len(self.numbers), len(self.flag_column)
        features = np.zeros((len(values), max(numbers + flags + len(self.ranked), 1)), np.float32)
        for first in range(0, len(values), BLOCK):
            rows, block = features[first : first + BLOCK], values[first : first + BLOCK]
            standardise(block, self.numbers, self.centre, self.spread, rows)
            if flags:
                found = block[:, self.flag_column]
                rows[:, numbers : numbers + flags] = (found == self.flag_value) | (
                    np.isnan(found) & np.isnan(self.flag_value)
                )
            for place, (column, ranks) in enumerate(zip(self.ranked, self.ranks), numbers + flags):
                rows[:, place] = ranks[_labels(block[:, column], len(ranks) - 1)]
        return features

    def layout(self, clock: int | None = None) -> FeatureLayout:
        numbers, first = len(self.numbers), len(self.numbers) + len(self.flag_column)
        ranks = tuple((first + place, int((rank < 1).sum())) for place, rank in enumerate(self.ranks))
        owner = np.where(np.isnan(self.flag_value), -1, self.flag_column)
        flags = np.flatnonzero(np.isin(owner, self.ranked)) + numbers
        groups = (tuple((np.flatnonzero(owner == column) + numbers).tolist()) for column in self.text)
        return FeatureLayout(
            ranks,
            frozenset([*flags.tolist(), *(place for place, _ in ranks)]),
            clock,
            tuple(filter(None, groups)),
        )

    def familiar(self, values: Floats) -> Bools:
        """Whether each row is free of labels, and of blanks, that training never held."""
        blank = np.isnan(values)
        familiar = np.asarray(~(blank & ~self.had_blanks).any(axis=1))
        for column, seen in zip(self.text, self.seen):
            familiar &= blank[:, column] | seen[_labels(values[:, column], len(seen) - 1)]
        return familiar


def with_clock(features: Features, step: Ints, clock: int | None) -> Features:
    """The step as a last feature, if there is a `clock` of that many steps."""
    if clock is None:
        return features
    return np.column_stack([features, (4 * step / clock - 2).astype(np.float32)])


def encoding_for(values: Floats, is_text: Sequence[bool]) -> Encoding:
    """The encoding that suits these training states. A column that never varies gets no feature."""
    numbers, centres, spreads, flags, ranked, ranks, seen = [], [], [], [], [], [], []
    had_blanks = np.asarray(np.isnan(values).any(axis=0))
    for column, text in enumerate(is_text):
        known = values[:, column][~np.isnan(values[:, column])]
        if had_blanks[column] and len(known):
            flags.append((column, np.nan))
        if text:
            counts = np.bincount(known[known >= 0].astype(np.int64))
            seen.append(np.append(counts > 0, False))
            order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
            # Of two labels, one flag says all.
            flags += [(column, float(label)) for label in order[1 if len(order) <= 2 else 0 : MAX_FLAGS]]
            if len(order) > MANY_LABELS:
                rank = np.ones(len(counts) + 1)
                rank[order] = np.arange(len(order)) / len(order)
                ranked.append(column)
                ranks.append(rank)
        elif len(known) and known.min() < known.max():
            centre, spread = _centre_and_spread(known)
            numbers.append(column)
            centres.append(centre)
            spreads.append(spread)
    return Encoding(
        numbers=np.array(numbers, np.int64),
        centre=np.array(centres),
        spread=np.array(spreads),
        flag_column=np.array([column for column, _ in flags], np.int64),
        flag_value=np.array([value for _, value in flags]),
        ranked=np.array(ranked, np.int64),
        ranks=tuple(ranks),
        text=np.flatnonzero(is_text),
        seen=tuple(seen),
        had_blanks=had_blanks,
    )


def _centre_and_spread(known: Floats) -> tuple[float, float]:
    """The median, and a standard deviation that outliers cannot inflate. Halves cannot overflow."""
    centre = _quantile(known, 0.5)
    centre = centre if np.isfinite(centre) else 0.0
    half_gaps = np.abs(known / 2 - centre / 2)
    half_gaps = half_gaps[(half_gaps > 0) & np.isfinite(half_gaps)]
    if len(half_gaps) == 0:
        return centre, 1.0
    return centre, min(2 * _quantile(half_gaps, 0.68), 1e308)


def _quantile(values: Floats, share: float) -> float:
    some = at_most(values, SAMPLE)
    return float(np.partition(some, place := int(share * (len(some) - 1)))[place])


def _labels(codes: Floats, count: int) -> Ints:
    """The codes as indices, with `count` for any that is blank or unknown."""
    return np.where((codes >= 0) & (codes < count), codes, count).astype(np.int64)
