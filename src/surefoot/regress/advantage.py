"""What an action is worth over what is usually done, Q(s, a) − Σ_b μ(b|s)·Q(s, b), with a standard error."""

import numpy as np

from surefoot.core.arrays import Floats, Ints
from surefoot.regress.classes.stacked import Sum
from surefoot.regress.fitted_q import StageFunction, expected
from surefoot.regress.interface import Features
from surefoot.regress.series.function import SeriesFunction
from surefoot.regress.support import LocalCounts

MISPLACED = 0.12
"""μ is fitted too. Its error moves the usual value by about this share of the spread of Q over actions."""


def advantage(
    stage: StageFunction, coverage: LocalCounts, features: Features, action: Ints
) -> tuple[Floats, Floats]:
    """A series has its own μ and a posterior. Any other class is treated as an average of the rows nearby."""
    function, chosen = stage.function, (np.arange(len(action)), action)
    q, first = function(features), function.first if isinstance(function, Sum) else function
    if isinstance(first, SeriesFunction):
        usual, variance = first.context(features)[1].T, first.advantage_error(features, action) ** 2
        room = np.sqrt(usual) / np.sqrt(usual).sum(axis=1, keepdims=True)  # μ's errors are about as √μ
        variance += MISPLACED**2 * expected((q - expected(q, usual)[:, None]) ** 2, room)
        if isinstance(function, Sum):  # the forest's correction is taken to be as doubtful as it is large
            rest = function.second(features)
            variance += np.mean((rest - expected(rest, usual)[:, None]) ** 2, axis=1)
    else:
        counts = coverage.counts(features)
        usual = counts / counts.sum(axis=1, keepdims=True)
        contrast = np.eye(q.shape[1])[action] - usual
        variance = stage.noise**2 * (contrast**2 / np.maximum(counts, 1)).sum(axis=1)
    return q[chosen] - expected(q, usual), np.sqrt(variance)
