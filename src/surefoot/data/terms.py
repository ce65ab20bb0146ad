"""A log's states and actions as the material of an adaptive regression."""

import numpy as np

from surefoot.core.arrays import Floats, Ints, factorize
from surefoot.data.log import Log
from surefoot.regress.mars import FLAGGED_LABELS, Dictionary, label_codes

EPISODES_PER_CODE = 3
"""Whole numbers that recur so often may be codes, such as a store's. Rarer ones may name the episode."""


def column_terms(values: Floats, labelled: bool, episodes: int) -> Dictionary:
    if labelled:
        return Dictionary.of_labels(label_codes(values))
    terms = Dictionary.of_numbers(values)
    if not (values[:100] % 1 > 0).any():
        codes = label_codes(values)
        if FLAGGED_LABELS < codes.max() + 1 <= episodes / EPISODES_PER_CODE:
            terms += Dictionary(labels=[codes])
    return terms


def state_terms(log: Log, state: Ints | None = None) -> Dictionary:
    """The columns of each row's state, or of `state`."""
    state = log.state if state is None else state
    terms = Dictionary()
    for column, values in zip(log.states.columns, log.states.values.T):
        terms += column_terms(values[state], column.labels is not None, log.episodes)
    seen, codes = factorize(state)
    if len(log.states.columns) > 1 and 4 * len(seen) <= log.rows:
        terms += Dictionary(labels=[codes])
    return terms


def step_terms(log: Log) -> Dictionary:
    return Dictionary.of_numbers(log.step.astype(np.float64)) + Dictionary.of_flags(
        [log.step == 0, log.step == log.step.max()] if log.step.max() > 1 else []
    )


def with_action(terms: Dictionary, log: Log) -> Dictionary:
    """Each grouping may also be taken for each action apart."""
    action = log.action.astype(np.int64)
    by_action = [factorize(codes * len(log.actions) + action)[1] for codes in terms.labels]
    if log.amount is None:
        return terms + Dictionary.of_labels(action) + Dictionary(labels=by_action)
    return terms + Dictionary.of_numbers(log.amount) + Dictionary(labels=[factorize(action)[1], *by_action])
