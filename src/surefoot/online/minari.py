"""Minari data sets as logs."""

from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

import numpy as np
from gymnasium import spaces as gym
from numpy.typing import NDArray

from surefoot.core.arrays import TERMINATED, UNKNOWN_NEXT, Floats, index_of
from surefoot.core.validation import SurefootError
from surefoot.data.log import Log
from surefoot.data.schema import Column
from surefoot.online.buffer import WENT_ON, Experience, log_of, record_type
from surefoot.online.spaces import Spaces, action_labels, column_names, column_ranges, gathered_roles

Labels = dict[int, dict[str, int]]
"""For each column of text, the number given to each label as it is met."""


def read_minari(dataset: Any, *, adaptive: bool = False) -> Log:
    """`dataset` is a MinariDataset, or the id of one on this computer. Nothing is downloaded.

    Pass `adaptive` if an agent recorded it while it learned.
    """
    dataset = _opened(dataset)
    space, actions = dataset.observation_space, action_labels(dataset.action_space)
    is_text = list(_text_columns(space))
    names = column_names(space, len(is_text))
    spaces = Spaces(tuple(map(Column, names)), actions, None, gathered_roles(names))
    labels: Labels = {place: {} for place, text in enumerate(is_text) if text}
    episodes: list[Experience] = []
    try:
        for episode in dataset.iterate_episodes():
            episodes.append(_rows(len(episodes), episode, space, spaces, labels))
    except (OSError, ValueError, TypeError, KeyError, IndexError) as error:
        raise SurefootError(f"episode {len(episodes)} of the Minari data set: {error}") from None
    if not any(map(len, episodes)):
        raise SurefootError("the Minari data set has no episodes")
    rows, columns = np.concatenate(episodes), list(spaces.columns)
    for place, met in labels.items():
        columns[place], rank = Column(names[place], tuple(sorted(met))), np.argsort(np.argsort(list(met)))
        for field in ("state", "next_state"):
            rows[field][:, place] = rank[rows[field][:, place].astype(np.int64)]
    return log_of(rows, Spaces(tuple(columns), actions, None, spaces.roles), "the Minari data set", adaptive)


def _opened(dataset: Any) -> Any:
    if isinstance(dataset, str):
        if find_spec("minari") is None:
            raise SurefootError("reading a Minari data set needs an extra: pip install 'surefoot[minari]'")
        import minari

        try:
            dataset = minari.load_dataset(dataset, download=False)
        except (OSError, ValueError, KeyError, NotImplementedError) as error:
            raise SurefootError(f"cannot open {dataset!r}; `minari download` fetches one ({error})") from None
    if not hasattr(dataset, "iterate_episodes"):
        raise SurefootError(f"expected a Minari data set or its id, got {type(dataset).__name__}")
    return dataset


def _rows(number: int, episode: Any, space: gym.Space[Any], spaces: Spaces, labels: Labels) -> Experience:
    """An episode holds one more observation than steps. If it lacks that one, its last row is truncated."""
    action, reward, ended = map(np.ravel, (episode.actions, episode.rewards, episode.terminations))
    rows = np.empty(steps := len(episode.rewards), record_type(spaces))
    if steps == 0:
        return rows
    states = _states(space, episode.observations, labels)
    if not len(action) == len(reward) == len(ended) == steps or len(states) not in (steps, steps + 1):
        raise ValueError(
            f"{steps:,} steps need as many actions, rewards and terminations, and one more observation; "
            f"there are {len(action):,}, {len(reward):,}, {len(ended):,} and {len(states):,}"
        )
    rows["action"] = index_of(np.array(spaces.actions, dtype=np.float64), action.astype(np.float64))
    faults = {
        "an action outside the action space": rows["action"] < 0,
        "a reward that is not finite": ~np.isfinite(reward),
        "an observation that is infinite": np.isinf(states).any(axis=1),
        "a termination before the last step": ended[:-1],
    }
    for fault, steps_with_it in faults.items():
        if steps_with_it.any():
            raise ValueError(f"step {steps_with_it.argmax()} has {fault}")
    rows["episode"], rows["step"], rows["reward"], rows["propensity"] = number, range(steps), reward, np.nan
    rows["state"], rows["next_state"] = states[:steps], states[np.minimum(rows["step"] + 1, len(states) - 1)]
    rows["outcome"] = WENT_ON
    rows["outcome"][-1] = TERMINATED if ended[-1] else WENT_ON if len(states) > steps else UNKNOWN_NEXT
    return rows


def _states(space: gym.Space[Any], observations: Any, labels: Labels) -> Floats:
    """(observations, columns), with text as numbers from `labels`, which learns any that are new."""
    columns = list(_columns(space, observations))
    for place, met in labels.items():
        texts = (text.decode() if isinstance(text, bytes) else str(text) for text in columns[place])
        columns[place] = np.array([met.setdefault(text, len(met)) for text in texts])
    return np.column_stack(columns).astype(np.float64)


def _columns(space: gym.Space[Any], observations: Any) -> Iterator[NDArray[Any]]:
    if isinstance(space, gym.Dict | gym.Tuple):
        for key, part in space.items() if isinstance(space, gym.Dict) else enumerate(space):
            yield from _columns(part, observations[key])
    else:
        yield from np.asarray(observations).reshape(len(observations), -1).T


def _text_columns(space: gym.Space[Any]) -> Iterator[bool]:
    if isinstance(space, gym.Dict | gym.Tuple):
        for part in space.values() if isinstance(space, gym.Dict) else space:
            yield from _text_columns(part)
    elif isinstance(space, gym.Text):
        yield True
    else:
        yield from [False] * len(column_ranges(space))
