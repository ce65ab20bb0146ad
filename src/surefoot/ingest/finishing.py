"""The steps of reading that need the whole log, however it is divided."""

from dataclasses import replace

import numpy as np

from surefoot.core.arrays import distinct
from surefoot.core.notes import Note
from surefoot.core.validation import SurefootError
from surefoot.data.amounts import choose_levels, needs_levels, with_levels
from surefoot.data.log import Dataset, Log


def finish(log: Dataset) -> Dataset:
    return _with_shared_groups(_with_placeholders(_with_amounts_rounded(log)))


def _with_amounts_rounded(log: Dataset) -> Dataset:
    roles = log.roles
    if not (roles.levels or needs_levels(log)):
        return log
    rounded = with_levels(log, roles.levels or choose_levels(log.sample.logged_amounts()))
    levels = rounded.actions
    said = (
        f"{roles.action} is an amount, and counts as the nearest of {len(levels)} levels from {levels[0]} to "
        f"{levels[-1]}. If its numbers are codes, pass --categorical {roles.action}."
    )
    if roles.propensity is not None:
        said += " The propensities are those of single amounts and not of levels, so they were not used."
    return rounded.noted(Note.assumption("levels", said))


def _with_placeholders(log: Dataset) -> Dataset:
    """Rewards that are left to a model hold the mean of the others."""
    if log.roles.missing_reward != "model":
        return log
    missing, total = log.total(lambda part: (np.asarray(part.reward_missing).sum(), part.reward.sum()))
    if missing == log.rows:
        raise SurefootError(f"{log.name}: {log.roles.reward} is blank on every row")
    mean = total / (log.rows - missing)

    def fill(part: Log) -> Log:
        if part.reward_missing is None or not missing:
            return replace(part, reward_missing=None)
        return replace(part, reward=np.where(part.reward_missing, mean, part.reward))

    return replace(log.each(fill), missing_rewards=int(missing))


def _with_shared_groups(log: Dataset) -> Dataset:
    if log.shared_ids or not log.roles.group:
        return log
    keys = np.concatenate(list(log.map(lambda part: distinct(part.split_key))))
    return replace(log, shared_ids=len(distinct(keys)) < log.episodes)
