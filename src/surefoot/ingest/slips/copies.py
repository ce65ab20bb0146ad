"""Rows and episodes that occur twice, as after a join or overlapping exports.

Rows also match by chance, so each test sets the matches against what chance would give.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from surefoot.core.arrays import Floats, Hashes, Ints, changes, factorize, group_sum, splitmix64
from surefoot.core.notes import Note
from surefoot.core.reducers import Sums
from surefoot.core.validation import SurefootError
from surefoot.data.log import Dataset, Log
from surefoot.data.schema import hash_numbers

SAMPLE_ROWS = 10_000
MIN_COPIES = 10
MIN_SHARE = 0.03
"""Fewer copies than this share widen an interval by too little to matter."""
MANY_KINDS = 30
MAX_GROUP = 0.05
"""A group with more than this share of the episodes would unbalance every split."""
WINDOW, PROBES = 48, 8
_ODD = np.uint64(0x9E3779B97F4A7C15)
_ADVICE = "If they are different cases that happen to match, pass --accept copies."

Key = Callable[[Log], Hashes]


def with_copies_grouped(log: Dataset, sample: Log) -> Dataset:
    """Episodes that are copies of each other share a `group_key`. Copies within an episode are refused."""
    if log.rows > log.episodes:
        _refuse_repeated_rows(sample)
    if log.shared_ids or log.adaptive or log.bare_transitions or log.roles.gathered:
        return log
    key = _key_of_copies(log, sample) if log.rows == log.episodes else _key_of_twins(log)
    if key is None:
        return log.noted(*_evenly_copied(log, sample))
    return _grouped(log, key, key(sample))


def sample_of(log: Dataset) -> Log:
    """Random episodes with about SAMPLE_ROWS rows in all, and the first steps of very long ones."""
    one_in = min(log.rows // SAMPLE_ROWS, log.episodes // 100)
    return _where(log, lambda part: part.episode_key, one_in).first_steps(SAMPLE_ROWS)


def _where(log: Dataset, key: Key, one_in: int) -> Log:
    """The episodes of about one key in so many."""
    if one_in < 2:
        return log.whole()
    return log.only(lambda part: (key(part) + _ODD) * _ODD < np.uint64(2**64 // one_in)).whole()


def _grouped(log: Dataset, key: Key, sampled: Hashes) -> Dataset:
    found = (
        "Many episodes match others more exactly than chance allows, as after a join or overlapping exports"
    )
    if np.unique(sampled, return_counts=True)[1].max() > max(MAX_GROUP * len(sampled), MIN_COPIES):
        said = f"{found}. Copies pass for fresh evidence, so remove them. {_ADVICE}"
        return log.noted(Note.warning("copies", said, withdraws_claim=True))
    grouped = replace(log.each(lambda part: replace(part, group_key=key(part))), shared_ids=True)
    return grouped.noted(
        Note.assumption("copies", f"{found}, so those that match count as one piece of evidence. {_ADVICE}")
    )


def _rows_content(log: Log) -> Hashes:
    return splitmix64(splitmix64(log.pair.astype(np.uint64)) ^ hash_numbers(log.reward))


def _content(log: Log) -> Hashes:
    return np.add.reduceat(splitmix64(_rows_content(log) + log.step.astype(np.uint64)), log.offsets[:-1])


def _state(log: Log) -> Hashes:
    return log.starts.astype(np.uint64)


def _key_of_copies(log: Dataset, sample: Log) -> Key | None:
    """For single decisions."""
    rewards = np.unique(sample.reward)
    if MANY_KINDS <= len(log.states) <= (1 - MIN_SHARE / 2) * log.rows <= MANY_KINDS * len(log.states):
        agreement = _agreement(some := _where(log, _state, log.rows // SAMPLE_ROWS), some.action)
        if agreement > 0.5 and _states_are_rich(sample):
            # One customer's state and offer may recur with another outcome each time.
            return _state if agreement > 0.97 else _content
        if agreement > (0.9 if len(rewards) < MANY_KINDS else 0.5) and log.rows <= 6 * len(log.states):
            return (
                _content if _agreement(some, np.unique(some.reward, return_inverse=True)[1]) > 0.5 else None
            )
    if len(rewards) < MANY_KINDS:
        return None
    if log.rows > sample.rows:  # a narrow band of rewards keeps both copies and near misses together
        low, high = np.quantile(rewards, [0.6, 0.6 + 0.4 * sample.rows / log.rows])
        sample = log.only(lambda part: (low <= part.reward) & (part.reward <= high)).whole()
    return _content if _rewards_tie(sample) else None


def _agreement(log: Log, codes: Ints) -> float:
    """Cohen's kappa for the `codes` of rows that share a state; 0 if too few do to tell."""
    state = factorize(log.state)[1]
    pair = factorize(state * (codes.max(initial=0) + 1) + codes)[1]
    others, alike = np.bincount(state)[state] - 1, np.bincount(pair)[pair] - 1
    shared, chance = others > 0, _collision(codes)
    if shared.sum() < max(2 * MIN_COPIES, MIN_SHARE * log.rows):
        return 0.0
    excess = np.mean(alike[shared] / others[shared]) - chance
    error = math.sqrt(chance * (1 - chance) / np.count_nonzero(np.bincount(state) > 1))
    return float(excess / (1 - chance)) if excess > 3 * error else 0.0


def _states_are_rich(log: Log) -> bool:
    """Whether a column is a measurement, or the columns together repeat far more than they would apart."""
    columns = [
        np.unique(values, return_inverse=True) for values in log.states.values[log.state[:2000]].T[:50]
    ]
    if any((values % 1 > 0).sum() >= MANY_KINDS for values, _ in columns):
        return True
    return _collision(log.state[:2000]) > 2 * math.prod(_collision(places) for _, places in columns)


def _collision(codes: Ints) -> float:
    """The chance that two different rows have the same code."""
    counts = Sums.of(codes).n
    return float(counts @ (counts - 1)) / max(len(codes) * (len(codes) - 1), 1)


def _rewards_tie(log: Log) -> bool:
    """Whether rows with one state and action have the very same noisy reward more often than chance allows.

    Chance is read off two controls: ties with other states and actions, and misses by one unit.
    """
    _, value, counts = np.unique(log.reward, return_inverse=True, return_counts=True)
    rows = np.flatnonzero(counts[value] <= max(0.02 * log.rows, MIN_COPIES))  # zeros and the like tie anyway
    if len(rows) < MANY_KINDS:
        return False
    rows = rows[np.lexsort((value[rows], log.pair[rows]))]
    pair, value, reward = log.pair[rows], value[rows], log.reward[rows]
    firsts = np.flatnonzero(changes(pair) | changes(value))
    n, cell = np.diff(firsts, append=float(len(rows))), np.cumsum(changes(pair[firsts])) - 1
    kinds, sizes = np.bincount(cell), group_sum(cell, n, 0)
    noisy = (kinds >= 4) & (kinds**2 >= sizes)
    ties = float((n * (n - 1) / 2) @ noisy[cell])
    apart = len(rows) ** 2 - sizes @ sizes
    across = ((np.bincount(value) ** 2).sum() - n @ n) / apart if apart else 0.0
    gaps = np.where(np.diff(cell) == 0, np.diff(reward[firsts]), np.inf)
    units = np.minimum.reduceat(np.append(gaps, np.inf), np.flatnonzero(changes(cell)))[cell[:-1]]
    near = (n[1:] * n[:-1] / 2) @ ((gaps <= 1.01 * units) & noisy[cell[:-1]] & np.isfinite(gaps))
    chance = max(across * ((sizes * (sizes - 1) / 2) @ noisy), near)
    return bool(ties - 1.5 * chance > max(4 * math.sqrt(chance), MIN_COPIES, MIN_SHARE / 2 * len(rows)))


def _key_of_twins(log: Dataset) -> Key | None:
    """For longer episodes: whether many have a twin, though the log's own frequencies make that unlikely."""

    def outline(part: Log) -> Hashes:
        sums = (
            np.add.reduceat(column, part.offsets[:-1]).astype(np.uint64)
            for column in (part.state, part.action)
        )
        return splitmix64(splitmix64(hash_numbers(part.returns()) + next(sums)) + next(sums))

    if log.episodes < 2 * MIN_COPIES:
        return None
    some = _where(log, outline, min(log.rows // SAMPLE_ROWS, log.episodes // 100))
    _, first, kind, copies = np.unique(_content(some), True, True, True)
    if np.count_nonzero(copies[kind] > 1) < max(MIN_COPIES, MIN_SHARE * some.episodes):
        return None
    # Each row's chance, given its state. A real-valued state that only copies share is one in very many.
    once = some.take(first)
    state = factorize(once.state)[1]
    outcome = np.unique(
        splitmix64(_rows_content(once) + once.next_state.astype(np.uint64)), return_inverse=True
    )[1]
    surprise = np.log(np.bincount(state)[state] / np.bincount(outcome)[outcome])
    if len(np.bincount(state)) > 0.9 * once.rows and once.episodes > 0.2 * some.episodes:
        surprise += math.log(once.rows)
    unlikely = once.by_episode(surprise) > math.log(100 * log.episodes)
    needed = max(MIN_COPIES, MIN_SHARE * some.episodes, 0.1 * float(copies @ unlikely))
    return _content if copies @ (unlikely & (copies > 1)) >= needed else None


def _refuse_repeated_rows(log: Log) -> None:
    """With no time to clash on, copies of an episode's rows would be read as further steps."""
    if log.roles.time or log.roles.next_state:
        return
    content, follows = _rows_content(log), np.flatnonzero(log.step > 0)
    _, first, copies = np.unique(
        splitmix64(content + log.episode.astype(np.uint64)), True, return_counts=True
    )
    if copies.max() == 1 or len(np.unique(content)) < 2 * MANY_KINDS:
        return
    # Whole episodes twice over: each of several different rows occurs equally often.
    kinds, squares = (group_sum(log.episode[first], power, log.episodes) for power in (None, copies**2.0))
    even = (kinds >= 3) & (log.lengths > kinds) & (kinds * squares == log.lengths**2.0)
    # Single rows twice over: a state that otherwise moves stays put only when all else does too.
    repeats = content[follows] == content[follows - 1]
    stays = log.state[follows] == log.state[follows - 1]
    moves = log.action[follows][~stays] != log.action[follows - 1][~stays]
    rigid = repeats.sum() >= 0.98 * stays.sum() and moves.sum() >= 0.05 * len(follows)
    rigid &= len(np.unique(log.action[follows][repeats])) > 1 and 5 * len(np.unique(log.state)) > log.rows
    many = repeats.sum() >= max(MANY_KINDS, MIN_SHARE * len(follows))
    # Or a noisy reward comes twice running, and in no other episode.
    seen, episodes = np.unique(content[first], return_counts=True)
    alone = episodes[np.searchsorted(seen, np.unique(content[follows][repeats]))] == 1
    noisy = many and alone.sum() >= max(MANY_KINDS, 0.7 * len(alone)) and _rewards_tie(log)
    if even.sum() >= max(MIN_COPIES, 0.1 * np.count_nonzero(kinds >= 3)) or (many and rigid) or noisy:
        raise SurefootError(
            f"{log.name}: rows are repeated within their episodes, as after a join or overlapping exports, "
            "and each copy would be read as a further step. Remove the copies; or, if they are steps, name "
            "their order with --time or pass --accept=copies"
        )


def _evenly_copied(log: Dataset, sample: Log) -> list[Note]:
    """Where rows are too plain to tell apart, their counts can still show that all were taken twice."""
    if log.rows > log.episodes or len(np.unique(_rows_content(sample))) < MANY_KINDS / 2:
        return []
    some = _where(
        log, lambda part: part.pair.astype(np.uint64), min(log.rows // SAMPLE_ROWS, len(log.states) // 5)
    )
    copies = np.unique(_rows_content(some), return_counts=True)[1]
    if len(copies) < MANY_KINDS / 2 or len(copies) == len(np.unique(some.pair)):  # no noise to mistake
        return []
    if (times := np.gcd.reduce(copies)) == 1 or (times > 4 and len(np.unique(copies)) < MIN_COPIES):
        return []
    said = f"Every row occurs a multiple of {times:,} times. Copies pass for fresh evidence, so remove them."
    return [Note.warning("copies", f"{said} {_ADVICE}", withdraws_claim=True)]


def with_neighbours_grouped(log: Log) -> Log:
    """For single decisions in the table's order, whose copies show by their place however plain they are."""
    if log.rows < 2 * WINDOW:
        return log
    groups = _runs(log)
    groups = _overlaps(log) if groups is None else groups
    if groups is None:
        return log
    keys = groups.astype(np.uint64)
    return _grouped(log, lambda _: keys, keys).whole()


def _runs(log: Log) -> Ints | None:
    """A join puts copies side by side. A sort does too, but then a state and action never come back."""
    pair, reward = (
        log.state[:SAMPLE_ROWS] * len(log.actions) + log.action[:SAMPLE_ROWS],
        log.reward[:SAMPLE_ROWS],
    )
    near, far = (
        ((pair[lag:] == pair[:-lag]) & (reward[lag:] == reward[:-lag])).mean() for lag in (1, WINDOW // 2)
    )
    if near - far < max(2 * MIN_SHARE, 5 * math.sqrt(near / len(pair))):
        return None
    fresh = changes(pair) | changes(reward)
    lengths = np.diff(np.flatnonzero(fresh))
    # A pattern that is laid out, and not drawn, has few kinds of run.
    runs = np.unique(_ODD * pair[fresh].astype(np.uint64)[1:] + pair[fresh].astype(np.uint64)[:-1])
    if (
        changes(pair).sum() < 3 * len(np.unique(pair))
        or len(runs) <= len(np.unique(pair)) + 1
        or lengths.mean() > 10
    ):
        return None
    return np.cumsum(changes(log.pair) | changes(log.reward))


def _overlaps(log: Log) -> Ints | None:
    """Overlapping exports repeat a long stretch of rows in the same order, once or a few times."""
    words = (log.pair.astype(np.uint64) ^ _spread(log.reward)) * _ODD
    text = (words >> np.uint64(56)).astype(np.uint8).tobytes()
    groups = None
    for start in np.linspace(0, log.rows - WINDOW, PROBES * (3 if log.rows < 10 * SAMPLE_ROWS else 1)).astype(
        int
    ):
        probe = text[start : start + WINDOW]
        if (again := text.find(probe, start + 1)) < start + WINDOW or text.count(probe) > 8:
            continue
        shift = again - start
        differs = np.flatnonzero(np.concatenate([[True], words[shift:] != words[:-shift], [True]])) - 1
        stop = differs[place := np.searchsorted(differs, start)]
        stretch = np.arange(differs[place - 1] + 1, stop)
        is_drawn = len({text[at : at + 8] for at in stretch[:1000].tolist()}) > min(len(stretch), 1000) / 8
        if len(stretch) >= max(WINDOW, MIN_SHARE * log.rows) and is_drawn and len(set(probe)) > 1:
            groups = np.arange(log.rows) if groups is None else groups
            groups[stretch + shift] = np.minimum(groups[stretch + shift], stretch)
    while groups is not None and (groups[groups] != groups).any():
        groups = groups[groups]
    return groups


def _spread(values: Floats) -> Hashes:
    """A float's bits, with its sign and exponent brought down to where a product will mix them."""
    bits = values.astype(np.float64, copy=False).view(np.uint64)
    return bits ^ (bits >> np.uint64(29))
