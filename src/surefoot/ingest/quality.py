"""Checks on a log that reads well but may still be wrong: its labels, rewards and propensities."""

import unicodedata
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from surefoot.core.arrays import Bools, Floats, Ints
from surefoot.core.notes import Note
from surefoot.core.validation import SurefootError
from surefoot.data.log import Dataset, Log
from surefoot.ingest.parsing.cells import Cells, number_in, number_or_flag_in
from surefoot.ingest.parsing.numbers import fits

MAX_PAIRS = 100_000_000
FEW_EPISODES, SAMPLED_EPISODES = 50, 1_000
FEW_LABELS = 20

MAX_LABELS = 100_000

LARGEST_REWARD = 1e50
"""The checks square products of rewards, which must stay finite."""


def refuse_too_many_pairs(log: Dataset) -> None:
    if len(log.states) * len(log.actions) > MAX_PAIRS:
        raise SurefootError(
            f"{log.name}: {len(log.states):,} states times {len(log.actions):,} actions is past the limit of "
            f"{MAX_PAIRS:,}. Round {log.roles.action} to fewer levels, leave any id out of --state, "
            "or round its measurements"
        )


def ids_as_state(log: Log, rows: int) -> list[Note]:
    """For each state column of labels or serial numbers that starts every episode with another value."""
    if log.episodes < FEW_EPISODES:
        return []
    starts = np.sort(log.states.values[log.starts[:SAMPLED_EPISODES]], axis=0)
    serial = (starts == np.floor(starts)).all(axis=0) & (starts[-1] <= starts[0] + 2 * rows)
    return [
        Note.warning(
            "id-as-state",
            f"State column {column.name} looks like an id, as episode after episode starts with another "
            "value. Nothing can be learned from an id: leave it out of --state.",
            subject=column.name,
        )
        for column, suspect in zip(log.states.columns, serial & (starts[1:] != starts[:-1]).all(axis=0))
        if suspect
    ]


def label_warnings(cells: Cells, labels: Sequence[str] | None, declared: bool) -> list[Note]:
    """What is odd about a column that was read as `labels`. Labels are never merged on a guess."""
    if not labels or cells.labels is None:
        return []
    found = None if declared else _spoilt_numbers(cells), _near_duplicates(cells, labels)
    return [warning for warning in found if warning]


def refuse_ids(cells: Cells, labels: Sequence[str] | None) -> None:
    count = len(labels or ())
    if count > MAX_LABELS or (count > 1_000 and count > 0.9 * len(cells)):
        raise SurefootError(
            str(_spoilt_numbers(cells) or "")
            or f"{cells.where(0)}: {cells.name} has {count:,} different labels in {len(cells):,} rows. "
            "Nothing can be learned from an id, a date or free text: leave it out of --state, "
            f"or group it into at most {MAX_LABELS:,} labels that recur"
        )


def _spoilt_numbers(cells: Cells) -> Note | None:
    labels = set(cells.labels or ()) - {""}
    words = {label for label in labels if number_in(label) is None}
    if any("," in word for word in words) and fits(cells, ","):
        advice = 'If these are decimal commas, pass --decimal ","'
    elif 0 < 3 * len(words) < len(labels):
        advice = "If the value is not known, leave the cell blank"
    else:
        return None
    fault = "is not a number, so the whole column is read as labels, which have no order"
    advice += f'. If they are labels, pass --categorical "{cells.name}"'
    # Many numbers, read as labels, can no longer account for what the decision makers saw in them.
    note = cells.warning("spoilt-numbers", cells.among(words), fault, advice)
    return replace(note, withdraws_claim=len(labels) > FEW_LABELS)


def _near_duplicates(cells: Cells, labels: Sequence[str]) -> Note | None:
    seen: dict[str, str] = {}
    for label in labels:
        twin = seen.setdefault(unicodedata.normalize("NFKC", label).casefold().rstrip("."), label)
        # Single letters often differ by case on purpose.
        if twin != label and len(label) > 1:
            said = f'{cells.name} has both "{twin}" and "{label}", which count as different.'
            return Note.warning("near-duplicates", said, subject=cells.name, quotes_data=True)
    return None


def rewards_of(cells: Cells, missing_reward: str, warnings: list[Note]) -> tuple[Floats, Bools | None]:
    """The rewards, and the rows that are left to a model.

    Rows are never dropped for their reward, as that would tilt the log toward some outcomes.
    """
    rewards = cells.numbers(number_or_flag_in)
    if -LARGEST_REWARD <= rewards.min() <= rewards.max() <= LARGEST_REWARD:
        return rewards, np.zeros(len(rewards), dtype=np.bool_) if missing_reward == "model" else None
    missing = ~np.isfinite(rewards)
    too_large = (np.abs(rewards) > LARGEST_REWARD) & ~missing
    cells.refuse(too_large, f"is past the limit of ±{LARGEST_REWARD:g}", "Give rewards in larger units")
    count = np.count_nonzero(missing)
    if missing_reward == "error":
        which = "1 row has no finite reward: mend it" if count == 1 and not cells.partial else "Mend them"
        cells.refuse(
            missing,
            "is not a number",
            f"{which}, or pass --missing-reward=zero to count such rows as 0, "
            "or --missing-reward=model to estimate them from rows like them",
        )
    if missing_reward == "model":
        return np.where(missing, 0.0, rewards), missing
    warnings.append(
        Note.warning(
            "zeroed-rewards", cells.name + " is missing or infinite on {#} rows, which count as 0.", count
        )
    )
    return np.where(missing, 0.0, rewards), None


def costs_of(cells: Cells) -> Floats:
    costs = cells.numbers(number_or_flag_in)
    cells.refuse(
        ~(np.abs(costs) <= LARGEST_REWARD), "is not a finite cost", "Write 0 where nothing was spent"
    )
    return costs


def propensities_of(cells: Cells, state: Ints, action: Ints) -> Floats:
    probabilities = cells.numbers()
    cells.refuse(
        ~((probabilities > 0) & (probabilities <= 1)),
        "is not a probability above 0 and at most 1",
        "Give the chance that the logged action had of being chosen, not its logarithm or a percentage",
    )
    if (probabilities == 1).all():
        example = np.empty(state.max() + 1, dtype=np.int64)
        example[state] = np.arange(len(state))
        differs = action != action[example[state]]
        if differs.any():
            row = cells.first(differs)
            raise SurefootError(
                f"{cells.where(row, example[state[row]])}: {cells.name} is always 1, yet these rows take "
                "different actions in one state. Give the true chances, or leave out --propensity"
            )
    return probabilities
