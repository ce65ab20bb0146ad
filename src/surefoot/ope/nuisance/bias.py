"""How far a fitted estimate may be off for reasons that more of the same sampling error does not cover."""

import numpy as np

from surefoot.core.arrays import Floats, group_sum, safe_divide
from surefoot.core.task import Range
from surefoot.ope.estimate import effective_size
from surefoot.regress.interface import Transitions, at_most

TREND_ROWS = 20_000
LOST_AT = 4.0
"""Put back by this many standard deviations in an episode, the weighted rows tell nothing of the policy."""


def past_the_edge(data: Transitions, worth: Floats, visited: Floats, weight: Floats) -> tuple[Range, float]:
    """What may be missed if the policy presses past the edge of the log: (down, up), and a share of all.

    There the fit is flat, and the weights keep putting the policy back among the last logged rows. The
    distance is priced by the trend of V, which does not stop at the edge; a long one voids the estimate.
    """
    put_back, rows = visited - group_sum(data.state, weight, data.states), at_most(data.state, TREND_ROWS)
    design = np.hstack([data.features[rows].astype(np.float64) ** power for power in (1, 2)])
    moved = np.concatenate([put_back.astype(np.float32) @ data.features**power for power in (1, 2)])
    moved, design = moved - put_back.sum() * design.mean(axis=0), design - design.mean(axis=0)
    gram, trend = design.T @ design + 1e-3 * len(rows) * np.eye(len(moved)), design.T @ worth[rows]
    fitted = put_back @ (worth - worth.mean())
    missed = [
        float(moved[:terms] @ np.linalg.solve(gram[:terms, :terms], trend[:terms]) - fitted)
        for terms in (len(moved) // 2, len(moved))
    ]
    by_chance = 3 * weight.sum() / np.sqrt(max(effective_size(weight), 1))
    distance = np.abs(moved / np.maximum(design.std(axis=0), 0.3)).max() - by_chance
    return (-min(*missed, 0.0), max(*missed, 0.0)), float(np.clip(distance / LOST_AT, 0, 1))


def unfitted_confounding(
    data: Transitions, propensity: Floats, weight: Floats, taken: Floats, error: Floats
) -> float:
    """What may remain where the logger favoured good states in a way that neither fit has caught.

    The confounding that shows is taken as a measure: as much again may be left, or less where the fit
    leaves less of the outcome unexplained than it explains. The logger's habits are set against the
    outcomes as well as their fit, since a poor fit both leaves more bias and shows less of it.
    """
    mass = group_sum(data.action, weight, data.actions)

    def centred(values: Floats) -> tuple[Floats, Floats]:
        means = safe_divide(group_sum(data.action, weight * values, data.actions), mass)
        return values - means[data.action], means

    (habit, usual), (worth, _), (surprise, _) = centred(propensity), centred(taken), centred(error)
    caught = max(
        np.abs(safe_divide(group_sum(data.action, weight * habit * outcome, data.actions), usual)).sum()
        for outcome in (worth, worth + surprise)
    )
    explained, unexplained = weight @ worth**2, weight @ surprise**2
    return float(caught * (unexplained / explained if explained > unexplained else 1.0))
