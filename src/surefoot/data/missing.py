"""Rewards that are missing at random, given the row.

With m the mean reward of like rows and p their probability of showing one, every reward becomes

    m + 1{observed} / p · (r − m)

(Robins, Rotnitzky and Zhao, 1994). Its mean given the row is the true one if either m or p is right, and its
variance holds what the blanks cost. So whatever is estimated from these needs no further correction.
"""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from surefoot.core.arrays import TERMINATED, Bools, Floats, group_sum, safe_divide
from surefoot.core.notes import Note
from surefoot.data.hashing import group_of
from surefoot.data.log import Dataset, Log
from surefoot.data.terms import state_terms, step_terms, with_action
from surefoot.regress.mars import AdaptiveBasis, Dictionary

AnyLog = TypeVar("AnyLog", bound=Dataset)

FOLDS = 5
BLOCK_CELLS = 1_000_000
"""Rows times columns that are modelled together. A larger log is dealt into blocks, to bound the memory."""
MIN_PROBABILITY = 0.05
MIN_OBSERVED = 10
"""Rewards, for a regression to be fitted at all, and for an action to be judged."""
UNSUPPORTED_SHARE = 0.02
"""Of the rows. With more that rest on m alone, the variance of the rewards no longer shows the doubt."""


def with_modelled_rewards(log: AnyLog) -> AnyLog:
    if not log.missing_rewards:
        return log
    name, actions = log.roles.reward, len(log.actions)
    assumed = Note.assumption(
        "modelled-rewards",
        name + " is missing on {#} rows, for reasons that the state and action show. Like rows stand in.",
        log.missing_rewards,
    )
    sample = log.sample
    unsupported = float((_models(_blocks(sample)[0][1])[1] < MIN_PROBABILITY).mean())
    rows, seen = log.total(
        lambda part: (group_sum(part.action, None, actions), group_sum(part.action, _observed(part), actions))
    )
    unsupported = max(unsupported, rows[(seen < MIN_OBSERVED) & (2 * seen < rows)].sum() / log.rows)
    doubt = Note.warning(
        "unsupported-rewards",
        f"{unsupported:.0%} of rows are of kinds that hardly ever show {name}, so nothing can stand in for "
        "them, and no gain or loss is claimed. Leave out the episodes that could not have shown one.",
        withdraws_claim=True,
    )
    return log.each(_pseudo_rewards).noted(assumed, *[doubt] * int(unsupported > UNSUPPORTED_SHARE))


def _observed(log: Log) -> Bools:
    assert log.reward_missing is not None
    return ~log.reward_missing


def _blocks(log: Log) -> list[tuple[Bools, Log]]:
    """Random episodes, with their rows in `log`."""
    count = -(-log.rows * (len(log.states.columns) + 2) // BLOCK_CELLS)
    block = group_of(log.episode_key, count) if count > 1 else np.zeros(log.episodes, np.int64)
    return [(block[log.episode] == b, log.take(np.flatnonzero(block == b))) for b in np.unique(block)]


def _pseudo_rewards(log: Log) -> Log:
    reward = np.empty(log.rows)
    for rows, block in _blocks(log) if log.rows else ():
        m, _, weight = _models(block)
        reward[rows] = m + weight * (block.reward - m)
    return replace(log, reward=reward)


def _models(log: Log) -> tuple[Floats, Floats, Floats]:
    """m, p and 1{observed} / p. Terms are chosen once, and their coefficients fitted on the other folds."""
    observed = _observed(log)
    if observed.all() or observed.sum() < MIN_OBSERVED:
        return np.full(log.rows, log.reward.mean()), np.full(log.rows, observed.mean()), 1.0 * observed
    # The next state is left out, as it may hold the reward itself.
    terms = state_terms(log) + step_terms(log) + Dictionary.of_flags([log.next_state == TERMINATED])
    centre, spread = log.reward[observed].mean(), log.reward[observed].std() or 1.0
    shown, reward = (np.asarray(row[None], np.float32) for row in (observed, (log.reward - centre) / spread))
    of_shown = AdaptiveBasis(with_action(terms, log), np.ones_like(observed)).grown(shown)
    # What predicts either stays in the model of the other, however little it seems to add there.
    of_reward = of_shown.on(observed).grown(reward)
    of_shown = of_reward.on(np.ones_like(observed)).grown(shown)
    key = log.split_key[log.episode] if log.episodes >= 2 * FOLDS else np.arange(log.rows, dtype=np.uint64)
    fold = np.unique(key, return_inverse=True)[1] % FOLDS
    m, score = np.zeros(log.rows), np.full(log.rows, observed.mean())
    for held in (fold == number for number in range(FOLDS)):
        if (observed & ~held).any():
            m[held] = of_reward.on(observed & ~held).fitted(reward)[0, held]
            score[held] = of_shown.on(~held).fitted(shown)[0, held]
    seen, p = log.reward[observed], _calibrated(score, observed)
    # Weights that balance m's terms carry the doubt about its coefficients, even where p is too smooth.
    weight = of_reward.balanced(observed / np.maximum(p, MIN_PROBABILITY))
    return (centre + spread * m).clip(seen.min(), seen.max()), p, weight


def _calibrated(score: Floats, observed: Bools) -> Floats:
    """The share observed among rows with like scores, since a least-squares score is no probability."""
    bins = max(round(len(score) ** (1 / 3) / 2), 1)
    edges = np.quantile(score, np.arange(1, bins) / bins)
    # Small probabilities give large weights, so they are told apart more finely.
    low = np.array([edge for edge in (0.05, 0.15, 0.3) if (score < edge).sum() >= 4 * MIN_OBSERVED])
    place = np.unique(np.searchsorted(np.sort(np.append(edges, low)), score), return_inverse=True)[1]
    size = group_sum(place, None, 0)
    middle, share = (safe_divide(group_sum(place, values, 0), size) for values in (score, observed))
    full = size >= min(2 * MIN_OBSERVED, size.max())
    return np.asarray(np.interp(score, middle[full], share[full]))
