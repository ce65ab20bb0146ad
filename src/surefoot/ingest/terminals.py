"""Whether each episode ended, or was cut off while its future went on."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.core.arrays import Bools, Ints
from surefoot.core.notes import Note
from surefoot.core.validation import SurefootError
from surefoot.ingest.parsing.cells import Cells, number_or_flag_in, spell
from surefoot.ingest.parsing.dates import in_seconds

_FLAG = "a flag such as 1 or 0, true or false, yes or no"


class PileUpError(SurefootError):
    """Too many episodes stop at the log's last date."""


def flags_of(terminal: Cells) -> Bools:
    """A blank is false: people often mark only the rows that end."""
    if terminal.labels is not None and set(terminal.labels) <= {"false", "true"}:
        return terminal.among({"true"})
    flags = terminal.numbers(number_or_flag_in, _FLAG)
    raised = flags == 1
    terminal.refuse(~raised & (flags != 0) & (flags == flags), f"is not {_FLAG}")
    return raised


def flagged_episodes(terminal: Cells, offsets: Ints, event: str, *, reward_on_next_row: bool) -> Bools:
    """With rewards on the next row, the flag may be on the last decision or on the row that closes it."""
    flags, last = flags_of(terminal), offsets[1:] - 1
    closing = np.maximum(last - 1, offsets[:-1]) if reward_on_next_row else last
    early = flags.copy()
    early[last] = early[closing] = False
    if early.any():
        row = terminal.first(early)
        raise SurefootError(
            f"{terminal.where(row, row + 1)}: the episode goes on after {terminal.name} says that it "
            f"{event}. Flag only an episode's last row, and give each new episode an id of its own"
        )
    return flags[last] | flags[closing]


def opens_after_flags(flags: Bools, closes: Bools | None) -> Bools:
    """The first rows of back-to-back episodes. `closes` marks rows that only close the row before them."""
    opens = np.concatenate([[True], flags[:-1]])
    if closes is not None:
        opens &= ~closes
        opens[1:] |= closes[:-1] & np.concatenate([[False], flags[:-2]])[: len(flags) - 1]
        opens[0] = True
    return opens


def ended_without_flags(
    name: str, last_row: str | None, times: NDArray[Any] | None, offsets: Ints
) -> tuple[Bools, Note]:
    """Whether each episode ended, and the assumption that this rests on."""
    episodes = len(offsets) - 1
    if last_row == "cut-off":
        said = "Every episode was cut off at its last row, and went on."
        return np.zeros(episodes, dtype=np.bool_), Note.assumption("last-row", said)
    if last_row == "by-date":
        if times is None:
            raise SurefootError("--last-row=by-date needs a time column; name it with --time")
        ended = _steps_before_the_end(times, offsets) > 0
        return ended, Note.assumption(
            "last-row",
            "The {#} episodes still running on the log's last date were cut off, "
            "and the others ended at their last row.",
            np.count_nonzero(~ended),
        )
    # Numbers are a calendar too, such as 202501, if episodes start at different ones.
    if last_row is None and times is not None and (times.dtype.kind == "M" or np.ptp(times[offsets[:-1]])):
        _refuse_pile_up(name, times, offsets)
    said = "With no terminal column, each episode ends at its last row."
    return np.ones(episodes, dtype=np.bool_), Note.assumption("last-row", said)


def _steps_before_the_end(times: NDArray[Any], offsets: Ints) -> Ints:
    """How many usual gaps between rows lie between each episode's last row and the log's."""
    seconds = in_seconds(times)
    gaps = np.delete(np.diff(seconds), offsets[1:-1] - 1)
    ends = seconds[offsets[1:] - 1]
    # The margin keeps February, and the day when the clocks go forward, a whole step long.
    usual = 0.9 * np.median(gaps) if len(gaps) else 1.0
    return ((ends.max() - ends) / usual).astype(np.int64)


def _refuse_pile_up(name: str, times: NDArray[Any], offsets: Ints) -> None:
    if np.ptp(np.diff(offsets)) == 0:
        return
    before = _steps_before_the_end(times, offsets)
    piled = np.count_nonzero(before == 0)
    usual = np.count_nonzero((before > 0) & (before <= 5)) / np.clip(before.max(), 1, 5)
    fewest = 3 if times.dtype.kind == "M" else 20
    if piled >= max(fewest, 0.01 * len(before), 1.5 * usual + 2 * np.sqrt(usual)):
        last = times.max().astype("datetime64[D]") if times.dtype.kind == "M" else spell(times.max())
        raise PileUpError(
            f"{name}: {piled:,} of {len(before):,} episodes stop at the log's last date, "
            f"{last}, so the export may have cut them off. Name the column "
            "that marks true ends with --terminal; or pass --last-row=by-date if just those were still "
            "running, --last-row=cut-off if all were, or --last-row=ended if none was"
        )
