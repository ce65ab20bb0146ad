"""Choosing among settings by their errors on held-out rows."""

from collections.abc import Callable

import numpy as np

from surefoot.core.arrays import Floats

FOLDS = 5
STANDARD_ERRORS = 2.0


def clearly_worse(errors: Floats, than: Floats) -> bool:
    """Whether one setting's squared errors exceed another's, row by row, by more than chance."""
    excess = errors - than
    return bool(excess.mean() > STANDARD_ERRORS * excess.std() / np.sqrt(len(excess)))


def plausible(errors: Callable[[float], Floats], least: float, most: float) -> list[float]:
    """Of `least`, four times that and so on up to `most`, those not clearly worse than the best."""
    tried = {least: errors(least)}
    best = tried[least]
    while (setting := 4 * max(tried)) <= most and not clearly_worse(tried[max(tried)], best):
        tried[setting] = errors(setting)
        best = min(best, tried[setting], key=np.mean)
    return [setting for setting, found in tried.items() if not clearly_worse(found, best)]
