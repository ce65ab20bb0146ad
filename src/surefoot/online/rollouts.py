"""Bilinear-UCB's data sets D_h, from a Gymnasium environment or from a simulator."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from surefoot.core.arrays import TERMINATED, Bools, Floats, Ints
from surefoot.core.validation import SurefootError
from surefoot.online.buffer import Buffer
from surefoot.online.environment import time_limit
from surefoot.online.generative import Simulator
from surefoot.online.loop import EnvRunner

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
        self._runner = EnvRunner(env, horizon, [seed])
        self.actions = len(self._runner.encoder.spaces.actions)

    def starts(self, count: int) -> Any:
        return np.array([self._runner.start()[0] for _ in range(count)])

    def roll(self, act: Act, episodes: int, last_step: int) -> list[Triples]:
        def choose(state: Any, step: int, mask: Bools | None) -> int:
            action = int(act(np.array([state]), step)[0])
            if mask is not None and not mask[action]:
                raise SurefootError(
                    f"Bilinear-UCB chose action {action} at step {step}, which the action mask rules out; "
                    "wrap the environment so that every action can be taken, and it gives no mask"
                )
            return action

        buffer, self._runner.max_steps = Buffer(self._runner.encoder.spaces), last_step + 1
        for episode in range(episodes):
            self._runner.play(episode, choose, buffer)
        table = buffer.rows()
        steps = (table[table["step"] == step] for step in range(last_step + 1))
        fields = Triples._fields[:-1]
        return [
            Triples._make([*(now[name] for name in fields), now["outcome"] != TERMINATED]) for now in steps
        ]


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
