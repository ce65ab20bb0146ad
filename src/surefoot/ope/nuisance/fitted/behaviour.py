"""The behaviour policy μ(a|s) on real-valued states, from out-of-fold predictions of the action."""

from typing import NamedTuple

import numpy as np

from surefoot.core.arrays import Floats, Ints
from surefoot.ope.nuisance.fitted.actions import ActionCodes

NEWTON_STEPS, CALIBRATION_ROWS = 6, 20_000


class Behaviour(NamedTuple):
    probabilities: Floats
    """(cases, actions)."""
    smoothing: Floats | None
    """As `ActionCodes.smoothing`."""


def calibrated_behaviour(codes: ActionCodes, predicted: Floats, rows: Ints) -> Behaviour:
    """`predicted` is (cases, summaries).

    A logistic regression for each action turns it into probabilities.
    """
    rows = rows[:: len(rows) // CALIBRATION_ROWS + 1]
    probabilities, spread = np.tile(codes.shares.astype(np.float32), (len(predicted), 1)), 1.0
    scores: dict[int, list[Floats]] = {}
    for action, own in zip(codes.modelled.tolist(), predicted.T):
        share, clipped = codes.shares[action], own.clip(0.02 * codes.shares[action], 0.98)
        odds = np.log(clipped / (1 - clipped))
        scores[action] = [(own - share) / max(share * (1 - share), 0.01), odds - odds.mean()]
    if codes.amounts is not None:
        spread = float((codes.summaries[rows, -1] - predicted[rows, -1]).std()) + 0.01
        for action, level in enumerate(codes.unit_levels):
            gap = ((level - predicted[:, -1]) / spread).clip(-6, 6)
            scores.setdefault(action, []).extend(part - part.mean() for part in (gap, gap**2, np.abs(gap)))
    for action, own_scores in scores.items():
        design = np.column_stack([np.ones(len(predicted)), *own_scores])
        weights = _logistic(design[rows], codes.cases.action[rows] == action)
        probabilities[:, action] = _sigmoid(design @ weights) * (codes.shares[action] > 0)
    return Behaviour(probabilities / probabilities.sum(axis=1, keepdims=True), codes.smoothing(spread))


def _logistic(design: Floats, taken: np.ndarray) -> Floats:
    weights, penalty = np.zeros(design.shape[1]), np.append(1e-3, np.ones(design.shape[1] - 1))
    weights[0] = np.log((taken.sum() + 0.5) / ((~taken).sum() + 0.5))
    for _ in range(NEWTON_STEPS):
        fitted = _sigmoid(design @ weights)
        curvature = (design.T * np.maximum(fitted * (1 - fitted), 0.1 * taken)) @ design + np.diag(penalty)
        weights += np.linalg.solve(curvature, design.T @ (taken - fitted) - penalty * weights)
    return weights


def _sigmoid(scores: Floats) -> Floats:
    return 1 / (1 + np.exp(-scores.clip(-30, 30)))
