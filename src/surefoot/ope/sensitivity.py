"""How strong a hidden cause of both decisions and outcomes would have to be to erase a gain."""

from typing import NamedTuple

import numpy as np

from surefoot.core.arrays import Floats
from surefoot.core.reducers import Sums

STRENGTHS = np.geomspace(1, 100, 1000)
DROPPED_BITS = np.uint64(44)
"""Errors that agree in their first eight binary digits are pooled."""


class TDResiduals(NamedTuple):
    """Row by row. The policy's value moves by `weight · error` for each."""

    weight: Floats
    error: Floats
    visits: Floats
    """How many of the rows share the row's pair."""
    room_below: Floats
    room_above: Floats
    """How far the error could reach."""
    propensity: Floats


def exposure_of(errors: TDResiduals) -> Sums:
    """For each size of error: the weight of the cases that did not get the action, and weight × error."""
    exposure = errors.weight * (1 - errors.propensity)
    telling = (errors.visits > 1) & (exposure > 0)
    exposure, error = exposure[telling], errors.error[telling] * np.sqrt(1 + 1 / (errors.visits[telling] - 1))
    size = error.astype(np.float64).view(np.uint64) >> DROPPED_BITS
    return Sums.of(size.astype(np.int64), exposure * error, n=exposure)


def critical_gamma(gain: float, exposure: Sums, whole: float) -> float | None:
    """The least Γ of Tan's (2006) sensitivity model that removes `gain`, to first order; None if over 100.

    A hidden factor that multiplies the odds of an action by up to Γ lets the cases that did not get the
    action have its logged outcomes reweighted by 1/Γ to Γ. The worst is Γ on the lowest 1/(Γ + 1) of them.
    `whole` is all the exposure, with that of pairs seen once, whose errors tell nothing.
    """
    if not len(exposure.keys):
        return None
    order = np.argsort(error := exposure.columns[0] / exposure.n)
    share = exposure.n[order] / exposure.n.sum()
    shortfall = np.cumsum(share * (share @ error[order] - error[order]))
    tail = np.interp(1 / (STRENGTHS + 1), np.append(0, np.cumsum(share)), np.append(0, shortfall))
    erased = whole * (STRENGTHS - 1 / STRENGTHS) * tail >= gain
    return float(STRENGTHS[erased.argmax()]) if erased.any() else None
