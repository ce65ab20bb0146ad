"""The behaviour policy's probabilities, estimated where the log does not hold them.

A linear discriminant catches many small smooth leanings, and neighbourhood counts correct it where the
logger followed a sharp rule.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from surefoot.core.arrays import Floats, Ints, group_sum, index_of, safe_divide
from surefoot.core.reducers import Sums
from surefoot.data.kernels import rows_elsewhere
from surefoot.data.log import Dataset, Log
from surefoot.data.splitting import in_rounds
from surefoot.regress.classes.trees import Trees
from surefoot.regress.interface import Features, Transitions

SHARPNESSES = (0.0, 0.25, 0.5, 1.0)
MIN_CHANCE = 1e-4


@dataclass(frozen=True, eq=False)
class PropensityModel:
    """Episodes that followed a plan's policy are counted apart, by step if it has several stages."""

    n_stages: int
    pairs: Sums
    cases: Sums

    @classmethod
    def of(cls, log: Dataset, n_stages: int) -> "PropensityModel":
        pairs = log.total(partial(_pair_sums, n_stages)) if in_rounds(log) else log.visits
        return cls(n_stages, pairs, Sums.of(pairs.keys // len(log.actions), n=pairs.n))

    def fill_in(self, log: Log) -> Log:
        """With the chance of each logged action in its state, from the other episodes and the row itself.

        Without that one row the weights would be too large, by a share that no size of log washes out.
        """
        case = _cases(self.n_stages, log)
        same_pair = _elsewhere(log, self.pairs, case * len(log.actions) + log.action)
        return replace(log, propensity=(same_pair + 1) / (_elsewhere(log, self.cases, case) + 1))


def _cases(n_stages: int, log: Log) -> Ints:
    if log.arm is None:
        return log.state
    return (
        np.where(log.usual[log.episode], 0, 1 + np.minimum(log.step, n_stages - 1)) * len(log.states)
        + log.state
    )


def _pair_sums(n_stages: int, log: Log) -> Sums:
    return Sums.of(_cases(n_stages, log) * len(log.actions) + log.action)


def _elsewhere(log: Log, counted: Sums, keys: Ints) -> Floats:
    rows_elsewhere(log.offsets, index_of(counted.keys, keys), counted.n.copy(), found := np.empty(log.rows))
    return found


def estimate_propensities(data: Transitions, neighbourhoods: Trees, half: Ints) -> Floats:
    features, rows = data.features[data.state], np.arange(data.rows)
    scores = np.zeros((data.rows, data.actions), np.float32)
    for own in (half == 0, half == 1):
        if not own.all():
            scores[own] = _discriminant(features[~own], data.action[~own], data.actions, features[own])
    prior = np.log((group_sum(data.action, None, data.actions) + 0.5) / data.rows).astype(np.float32)
    tried = (_softmax(prior + np.float32(sharpness) * scores) for sharpness in SHARPNESSES)
    smooth = max(
        tried, key=lambda probabilities: float(np.log(probabilities[rows, data.action] + MIN_CHANCE).sum())
    )
    probabilities = _softmax(np.log(smooth * _local_correction(data, neighbourhoods, half, smooth) + 1e-30))
    return np.maximum(probabilities[rows, data.action], MIN_CHANCE).astype(np.float64)


def _discriminant(features: Features, action: Ints, actions: int, others: Features) -> Floats:
    """Fisher's log-odds of each action at `others`, without the actions' overall frequencies."""
    centre = features.mean(axis=0)
    centred, count = features - centre, group_sum(action, None, actions)
    means = safe_divide(np.array([group_sum(action, column, actions) for column in centred.T]), count)
    within = (centred.T @ centred - (means * count) @ means.T) / len(features)
    directions = np.linalg.solve(within + 0.01 * np.eye(len(within)), means)
    return (others - centre) @ directions.astype(np.float32) - (means * directions).sum(axis=0) / 2


def _local_correction(data: Transitions, trees: Trees, half: Ints, smooth: Floats) -> Floats:
    """(rows, actions): how much more often each action was taken nearby than `smooth` expects."""
    from scipy.sparse import csr_array

    leaves = trees.walk(data.features).take(data.state, axis=1).T.astype(np.int64) * 2
    ends, ones = np.arange(data.rows + 1) * leaves.shape[1], np.ones(leaves.size, np.float32)
    own, other = (
        csr_array((ones, (leaves + side[:, None]).ravel(), ends), (data.rows, 2 * trees.leaves))
        for side in (half, 1 - half)
    )
    taken, expected = own.T @ np.eye(data.actions, dtype=np.float32)[data.action], own.T @ smooth
    # Two rows' worth of agreement in each tree keep thin counts from swinging the estimate.
    agreement = 2 * leaves.shape[1]
    return (other @ taken + agreement) / (other @ expected + agreement)


def _softmax(scores: Floats) -> Floats:
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)
