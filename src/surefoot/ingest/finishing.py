"""The steps of reading that need the whole log, however it is divided."""

from dataclasses import replace

import numpy as np

from surefoot.core.arrays import distinct
from surefoot.core.notes import Note
from surefoot.core.validation import SurefootError
from surefoot.data.amounts import choose_levels, needs_levels, with_levels
from surefoot.data.log import Dataset, Log
from surefoot.ingest.quality import ids_as_state, refuse_too_many_pairs
from surefoot.ingest.slips.copies import sample_of, with_copies_grouped
from surefoot.ingest.slips.totals import refuse_totals


def finish(log: Dataset) -> Dataset:
    log = _with_shared_groups(_with_placeholders(_with_amounts_rounded(log)))
    refuse_too_many_pairs(log)
    roles, sample = log.roles, sample_of(log)
    if roles.reward_is is None:
        refuse_totals(sample)
    if "copies" not in roles.accept:
        log = with_copies_grouped(log, sample)
    notes = ids_as_state(sample, log.rows)
    if not roles.state:
        notes.append(
            Note.assumption("no-state", "With no state, actions are taken to have been chosen blind.")
        )
    if log.adaptive and log.whole().start_time is None and roles.episode is not None:
        notes.append(Note.assumption("id-order", "Episodes took place in the order of their ids."))
    return log.noted(*notes)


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
