"""A reward column that holds totals, where each row's own reward is expected."""

from dataclasses import replace

import numpy as np

from surefoot.core.arrays import Floats, Ints, factorize, group_sum
from surefoot.core.validation import SurefootError
from surefoot.data.log import Log
from surefoot.ingest.names import names_a_total
from surefoot.ingest.parsing.cells import Cells, number_or_flag_in

MIN_EPISODES = 10
MIN_STEPS = 30
NEARLY_ALL = 0.95
EXPLAINED = 0.98
"""A reward that the state and action account for so fully is the row's own, however it runs."""
CARRIED = 0.92
"""The part of the last total that the next one keeps, which is 1 but for noise."""
MAX_START = 2.5
"""A total starts about one step from zero. A level that merely lasts starts further out."""
STEADY = 0.25
KNOTS = (0.02, 0.1, 0.25, 0.4, 0.5, 0.6, 0.75, 0.9, 0.98)
MAX_ROWS, MAX_COLUMNS, FEW_COLUMNS, FEW_VALUES = 3_000, 30, 6, 12


def own_rewards(
    cells: Cells, offsets: Ints, reward_is: str | None, before: Cells | None, blank_is_zero: bool
) -> Cells:
    """Each row's own reward, from a column of the kind that `reward_is` names.

    `before` holds the totals before each decision, where the table has them.
    """
    if reward_is in (None, "per-row"):
        return cells
    totals, firsts, lasts = cells.numbers(number_or_flag_in), offsets[:-1], offsets[1:] - 1
    if reward_is == "outcome":
        own = np.zeros(len(totals))
        own[lasts] = _carried(totals, offsets)[lasts]
        differs = np.isfinite(totals) & (totals != np.repeat(own[lasts], np.diff(offsets)))
        cells.refuse(
            differs, "differs from the episode's last row", "With --reward-is=outcome they must agree"
        )
    elif reward_is == "running-total":
        totals = _carried(totals, offsets) if blank_is_zero else totals
        earlier = np.roll(totals, 1)
        earlier[firsts] = 0 if before is None else np.nan_to_num(before.numbers(number_or_flag_in)[firsts])
        own = totals - (np.nan_to_num(earlier) if blank_is_zero else earlier)
    else:
        later = np.roll(totals, -1)
        later[lasts] = 0
        own = totals - later
    return replace(cells, values=own, labels=None)


def _carried(values: Floats, offsets: Ints) -> Floats:
    """With each blank filled from the row before it in its episode."""
    source = np.where(np.isfinite(values), np.arange(len(values)), 0)
    source[offsets[:-1]] = offsets[:-1]
    return values[np.maximum.accumulate(source)]


def refuse_totals(log: Log) -> None:
    """Adding up totals rewards a policy merely for making episodes longer."""
    follows = np.flatnonzero(log.step > 0)
    if log.reward_missing is not None:
        follows = follows[~(log.reward_missing[follows] | log.reward_missing[follows - 1])]
    if len(follows) < MIN_STEPS or np.ptp(log.reward) == 0:
        return
    firsts, lasts = log.offsets[:-1], log.offsets[1:] - 1
    if _is_repeated(log, follows):
        fault, kind, meaning = "never changes within an episode", "outcome", "the whole episode's outcome"
    elif _accumulates(log, follows, follows - 1, firsts) or _accumulates(log, follows - 1, follows, lasts):
        fault, kind, meaning = "carries over from row to row", "running-total", "the total so far"
        if _rms(log.reward[lasts]) < _rms(log.reward[firsts]):
            kind, meaning = "remaining-total", "the total still to come"
    else:
        return
    raise SurefootError(
        f"{log.name}: {log.roles.reward} {fault}, and rewards are added up, so a longer episode would count "
        f"for more. If it is {meaning}, pass --reward-is={kind}. If each row does earn it anew, pass "
        "--reward-is=per-row"
    )


def _is_repeated(log: Log, follows: Ints) -> bool:
    """Episodes that hold the commonest reward throughout, as sparse rewards make most do, tell nothing."""
    reward = log.reward
    changes = group_sum(log.episode[follows], reward[follows] != reward[follows - 1], log.episodes) > 0
    if changes.mean() > 1 - NEARLY_ALL:
        return False
    values, counts = np.unique(reward, return_counts=True)
    telling = group_sum(log.episode[follows], reward[follows] != values[counts.argmax()], log.episodes) > 0
    if telling.sum() < MIN_EPISODES or changes.sum() > (1 - NEARLY_ALL) * telling.sum():
        return False
    # Whole episodes are the evidence here, as the rows of one may repeat a state of its own.
    return _explained(log, log.offsets[:-1], reward[log.offsets[:-1], None]).max() < EXPLAINED


def _accumulates(log: Log, rows: Ints, earlier: Ints, origins: Ints) -> bool:
    """Whether the reward on `rows` is that on `earlier` plus something new, from about 0 at `origins`."""
    spaced = slice(None, None, -(-len(rows) // MAX_ROWS))
    size = np.abs(log.reward).max()
    now, before = log.reward[rows] / size, log.reward[earlier] / size
    steps, is_named = now - before, names_a_total(log.roles.reward)
    # Sparse rewards rise from 0 too, so only the steps away from it count.
    one_way = (steps >= 0).all() or (steps <= 0).all()
    one_way &= np.count_nonzero(before) >= MIN_STEPS and np.count_nonzero(steps) >= MIN_EPISODES
    from_zero = _rms(log.reward[origins] / size) <= MAX_START * _rms(steps)
    if not (one_way or (from_zero and _rms(steps) < _rms(now) and np.count_nonzero(before) >= MIN_STEPS)):
        return False
    both = np.column_stack([now, before])[spaced]
    if not one_way and _slope(both - both.mean(axis=0))[0] < CARRIED / 2:
        return False
    # The state may count the steps, or hold the total so far, and so account for a total too.
    steady = np.abs(rows - origins[log.episode[rows]]) + 1.0
    steady *= log.reward[origins].mean() / size
    if one_way and log.step.max() > 1 and _rms(now - steady) <= STEADY * now.std():
        return True
    is_named |= one_way and any(
        names_a_total(name, weakly=True) for name in (log.roles.reward, *log.roles.state)
    )
    if not is_named and _explained(log, rows[spaced], both).max() >= EXPLAINED:
        return False
    by_step = _indicators(np.minimum(log.step[rows[spaced]], FEW_VALUES))
    slope, error = _slope(_residuals(log, rows[spaced], both, by_step, with_state=not is_named)[0])
    return slope - 2 * error > 0.5 if one_way or is_named else slope > CARRIED and slope - 2 * error > 0.8


def _slope(both: Floats) -> tuple[float, float]:
    """Of the first column on the second, with a standard error that allows for uneven noise."""
    (now, before), spread = both.T, both[:, 1] @ both[:, 1]
    if spread < 1e-18 * len(both):
        return 0.0, 0.0
    slope = now @ before / spread
    return float(slope), float(np.linalg.norm((now - slope * before) * before) / spread)


def _explained(log: Log, rows: Ints, targets: Floats) -> Floats:
    """The share of each column's variance that the rows' states and actions account for."""
    residuals, freedom = _residuals(log, rows, targets, np.empty((len(rows), 0)), with_state=True)
    unexplained = (residuals**2).sum(axis=0) / max(freedom, 1) / np.maximum(targets.var(axis=0), 1e-300)
    return np.where((freedom >= MIN_EPISODES / 2) & (np.ptp(targets, axis=0) > 0), 1 - unexplained, 0.0)


def _residuals(log: Log, rows: Ints, targets: Floats, extra: Floats, with_state: bool) -> tuple[Floats, int]:
    """What least squares leaves, and its degrees of freedom. States that recur get a mean each."""
    cell = factorize((log.pair if with_state else log.action)[rows])[1]
    features = [extra]
    if 3 * cell.max() >= len(rows):
        cell = factorize(log.action[rows])[1]
        features.append(_state_features(log, rows))
    columns = np.column_stack([targets, *features])
    sizes = np.bincount(cell)
    columns -= np.column_stack([group_sum(cell, column, 0) / sizes for column in columns.T])[cell]
    centred, design = np.hsplit(columns, [targets.shape[1]])
    weights, _, used, _ = np.linalg.lstsq(design.T @ design, design.T @ centred, rcond=1e-10)
    return centred - design @ weights, len(rows) - len(sizes) - int(used)


def _state_features(log: Log, rows: Ints) -> Floats:
    """Labels as indicators. Numbers as they are, and bent too if there are rows enough."""
    numbers, features = [], []
    for column, values in zip(log.states.columns[:MAX_COLUMNS], log.states.values[log.state[rows]].T):
        if column.labels is not None:
            features.append(_indicators(np.minimum(np.nan_to_num(values, nan=-1), FEW_VALUES)))
        elif (size := np.abs(known := np.nan_to_num(values)).max()) and (spread := (known / size).std()):
            numbers.append((known / size - (known / size).mean()) / spread)
    bent = [
        one * other
        for place, one in enumerate(numbers)
        for other in (numbers[: place + 1] if len(numbers) <= FEW_COLUMNS else [one])
    ]
    if len(numbers) <= 2 * FEW_COLUMNS:
        bent += [np.maximum(one - knot, 0) for one in numbers for knot in np.quantile(one, KNOTS)]
    return np.column_stack([np.ones(len(rows)), *features, *numbers, *bent[: len(rows) // 10]])


def _indicators(values: Floats | Ints) -> Floats:
    return (values[:, None] == np.unique(values)).astype(np.float64)


def _rms(values: Floats) -> float:
    return float(np.sqrt(np.mean(values**2)))
