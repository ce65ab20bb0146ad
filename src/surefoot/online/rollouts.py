"""Bilinear-UCB's data sets D_h, from a Gymnasium environment or from a simulator."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from surefoot.core.arrays import TERMINATED, Bools, Floats, Ints
from surefoot.core.validation import SurefootError
from surefoot.online.buffer import record_type
from surefoot.online.generative import Simulator
from surefoot.online.loop import EnvRunner, time_limit

Act = Callable[[Any, int], Ints]
"""(states, step) → actions."""


class Triples(NamedTuple):
    """One step of the episodes that got that far."""

    episode: Ints
    state: Any
    action: Ints
    reward: Floats
    next_state: Any
    went_on: Bools


class Played:
    """Episodes one at a time."""

    def __init__(self, env: Any, horizon: int, seed: int) -> None:
        if (limit := time_limit(env) or horizon) < horizon:
            raise SurefootError(
                f"the hypotheses have {horizon} steps, but episodes are cut off after {limit}"
            )
        self._player = EnvRunner(env, horizon, [seed])
        self.actions = len(self._player.observer.spaces.actions)

    def starts(self, count: int) -> Any:
        return np.array([self._player.start() for _ in range(count)])

    def roll(self, act: Act, episodes: int, last_step: int) -> list[Triples]:
        rows = []
        for episode in range(episodes):
            for row in self._player.play(episode, lambda state, step: int(act(np.array([state]), step)[0])):
                rows.append(row)
                if row[1] == last_step:
                    break
        table = np.array(rows, record_type(self._player.observer.spaces))
        steps = (table[table["step"] == step] for step in range(last_step + 1))
        fields = Triples._fields[:-1]
        return [Triples._make([*(now[name] for name in fields), now["fate"] != TERMINATED]) for now in steps]


class Simulated:
    """All episodes at once."""

    def __init__(self, simulator: Simulator, rng: np.random.Generator) -> None:
        self._simulator, self._rng, self.actions = simulator, rng, simulator.actions

    def starts(self, count: int) -> Ints:
        return self._rng.choice(self._simulator.states, count, p=self._simulator.start)

    def roll(self, act: Act, episodes: int, last_step: int) -> list[Triples]:
        episode, state, steps = np.arange(episodes), self.starts(episodes), []
        for step in range(last_step + 1):
            steps.append(now := self._step(episode, state, act(state, step)))
            episode, state = episode[now.went_on], now.next_state[now.went_on]
        return steps

    def every_action(self, visited: Triples) -> Triples:
        """What generative access adds: each action is tried in each state that was reached."""
        episode, state = (np.repeat(each, self.actions) for each in (visited.episode, visited.state))
        return self._step(episode, state, np.arange(len(state)) % self.actions)

    def _step(self, episode: Ints, state: Ints, action: Ints) -> Triples:
        reward, after = self._simulator.draw(state, action, self._rng) if len(state) else (np.empty(0), state)
        return Triples(
            episode, state, action, reward, np.where(after == TERMINATED, state, after), after != TERMINATED
        )
