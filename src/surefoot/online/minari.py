"""Minari data sets as logs."""

from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

import numpy as np

from surefoot.core.arrays import TERMINATED
from surefoot.core.validation import SurefootError
from surefoot.data.log import Log
from surefoot.online.buffer import WENT_ON, Row, as_table, read_back, record_type
from surefoot.online.spaces import ObservationEncoder


def read_minari(dataset: Any, *, adaptive: bool = False) -> Log:
    """`dataset` is a MinariDataset, or the id of one on this computer. Nothing is downloaded.

    Pass `adaptive` if an agent recorded it while it learned.
    """
    if isinstance(dataset, str):
        if find_spec("minari") is None:
            raise SurefootError("reading a Minari data set needs an extra: pip install 'surefoot[minari]'")
        import minari

        try:
            dataset = minari.load_dataset(dataset, download=False)
        except (OSError, ValueError) as error:
            raise SurefootError(f"cannot open {dataset!r}; `minari download` fetches one ({error})") from None
    if not hasattr(dataset, "iterate_episodes"):
        raise SurefootError(f"expected a Minari data set or its id, got {type(dataset).__name__}")
    observer = ObservationEncoder(dataset.observation_space, dataset.action_space)
    kind = record_type(observer.spaces)
    episodes = [np.array([*_rows(*each, observer)], kind) for each in enumerate(dataset.iterate_episodes())]
    if not episodes:
        raise SurefootError("the Minari data set has no episodes")
    return read_back(as_table(np.concatenate(episodes), observer.spaces, adaptive), observer.spaces)


def _rows(number: int, episode: Any, observer: ObservationEncoder) -> Iterator[Row]:
    """An episode holds one more observation than actions."""
    states = [observer(_item(episode.observations, step)) for step in range(len(episode.rewards) + 1)]
    for step, (label, reward, ended) in enumerate(
        zip(episode.actions, episode.rewards, episode.terminations)
    ):
        action, fate = observer.spaces.actions.index(int(label)), TERMINATED if ended else WENT_ON
        yield number, step, states[step], action, reward, states[step + 1], fate, np.nan


def _item(observations: Any, step: int) -> Any:
    if isinstance(observations, dict):
        return {name: _item(part, step) for name, part in observations.items()}
    if isinstance(observations, tuple):
        return tuple(_item(part, step) for part in observations)
    return observations[step]
