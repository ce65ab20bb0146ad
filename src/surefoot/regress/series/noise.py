"""Weights for rows whose noise differs, as it does between small and large customers."""

from dataclasses import dataclass

import numpy as np

from surefoot.core.arrays import Floats, Ints, group_sum

BINS = 8
PRIOR_ROWS = 20
"""A bin's noise is shrunk toward the average, which counts as this many rows."""
EVIDENCE = 30.0
"""The chi-square that a column needs. With seven degrees, chance passes it once in ten thousand."""
FLOOR = 0.15
"""This share of the average variance is added to each row's, so that no few rows decide the fit."""


@dataclass(frozen=True, eq=False)
class NoiseModel:
    """The noise's variance as a product of broken lines, each in one column."""

    lines: tuple[tuple[int, Floats, Floats], ...] = ()

    @classmethod
    def fit(cls, columns: Floats, bins: dict[int, Ints], residual: Floats) -> "NoiseModel":
        """`bins` has each candidate column's bin of each row."""
        square, lines = residual**2, []
        counts = {column: group_sum(of_rows, None, BINS) for column, of_rows in bins.items()}
        for _ in range(2):
            size = np.sqrt(square)
            size = (size - size.mean()) / (size.std() or 1.0)
            scores = {c: (group_sum(bins[c], size, BINS) ** 2 / counts[c].clip(1)).sum() for c in bins}
            if max(scores.values(), default=0) < EVIDENCE:
                break
            column = max(scores, key=scores.__getitem__)
            count, of_rows = counts[column], bins[column]
            ratio = (group_sum(of_rows, square, BINS) / square.mean() + PRIOR_ROWS) / (count + PRIOR_ROWS)
            centres = group_sum(of_rows, columns[column], BINS)[count > 0] / count[count > 0]
            lines.append((column, centres, ratio[count > 0]))
            square = square / ratio[of_rows]
        return cls(tuple(lines))

    def weights(self, columns: Floats) -> Floats:
        """For each state."""
        variance = np.ones(columns.shape[1])
        for column, centres, ratio in self.lines:
            variance *= np.interp(columns[column], centres, ratio)
        return (1 + FLOOR) / (variance + FLOOR)
