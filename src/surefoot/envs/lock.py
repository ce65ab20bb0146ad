"""The rich-observation combination lock of Hy-Q (Song et al. 2023), and the paper's two logs of it."""

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray
from scipy.linalg import hadamard

from surefoot.core.arrays import Ints
from surefoot.mdp.validation import check_count

Observation = NDArray[np.float32]
Table = dict[str, NDArray[Any]]
BAD, LATENTS = 2, 3
NOISE, CONSOLATION = 0.1, 0.1


class CombinationLock(gymnasium.Env[Observation, int]):
    """Each step has two good latent states and a bad one, which is never left.

    In a good state one action leads to either good state, and pays 1 on the last step. Any other leads
    to the bad one and pays 0.1 with probability ½. An observation is the one-hot codes of the latent state
    and the step, plus Gaussian noise, times a Hadamard matrix. `combination` seeds the right actions.
    """

    def __init__(self, horizon: int = 100, actions: int = 10, combination: int = 0) -> None:
        check_count(horizon, "horizon")
        check_count(actions, "actions")
        self.horizon, self._actions = horizon, actions
        self._keys = np.random.default_rng(combination).integers(actions, size=(horizon, LATENTS))
        codes = LATENTS + horizon + 1
        self._rotation = hadamard(1 << (codes - 1).bit_length(), np.float32)[:codes]
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, self._rotation.shape[1:], np.float32)
        self.action_space = gymnasium.spaces.Discrete(actions)  # type: ignore[assignment]

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        self._step = 0
        self._latent: Ints = self.np_random.integers(BAD, size=1)
        return self._observe(self._latent, 0, self.np_random)[0], {}

    def step(self, action: int) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        reward, self._latent = self._move(self._latent, self._step, np.array([action]), self.np_random)
        self._step += 1
        observation = self._observe(self._latent, self._step, self.np_random)[0]
        return observation, float(reward[0]), self._step == self.horizon, False, {}

    def expert_log(self, episodes: int, seed: int = 0) -> Table:
        """Episodes of an expert who acts at random with probability 1/H, and always does so on step H/2."""
        random = np.random.default_rng(seed)
        latent: Ints = random.integers(BAD, size=episodes)
        parts = []
        for step in range(self.horizon):
            slips = (random.random(episodes) < 1 / self.horizon) | (step == self.horizon // 2)
            action = np.where(slips, random.integers(self._actions, size=episodes), self._keys[step, latent])
            rows, latent = self._rows(latent, step, action, random)
            parts.append({"episode": np.arange(episodes), **rows})
        return _stacked(parts)

    def occupancy_log(self, rows_a_step: int, seed: int = 0) -> Table:
        """Bare transitions: a state on the optimal path, a uniformly random action, and the outcome."""
        random, parts = np.random.default_rng(seed), []
        for step in range(self.horizon):
            latent, action = (random.integers(top, size=rows_a_step) for top in (BAD, self._actions))
            rows, after = self._rows(latent, step, action, random)
            parts.append(rows | _columns("next_state", self._observe(after, step + 1, random)))
        return _stacked(parts)

    @property
    def columns(self) -> list[str]:
        """The state columns of its logs."""
        return list(_columns("state", self._rotation))

    def _rows(self, latent: Ints, step: int, action: Ints, random: np.random.Generator) -> tuple[Table, Ints]:
        reward, after = self._move(latent, step, action, random)
        steps, seen = np.full(len(latent), step), _columns("state", self._observe(latent, step, random))
        ended = steps + 1 == self.horizon
        return {"step": steps, **seen, "action": action, "reward": reward, "terminal": ended}, after

    def _move(self, latent: Ints, step: int, action: Ints, random: np.random.Generator) -> tuple[Any, Ints]:
        good, coin = latent != BAD, (random.random(len(latent)) < 0.5).astype(np.int64)
        right = good & (action == self._keys[step, latent])
        reward = np.where(right, float(step + 1 == self.horizon), CONSOLATION * coin * good)
        return reward, np.where(right, coin, BAD)

    def _observe(self, latent: Ints, step: int, random: np.random.Generator) -> Observation:
        codes = NOISE * random.standard_normal((len(latent), len(self._rotation)), np.float32)
        codes[np.arange(len(latent)), latent] += 1
        codes[:, LATENTS + step] += 1
        return codes @ self._rotation


def _columns(name: str, observations: Observation) -> Table:
    return {f"{name}_{place}": column for place, column in enumerate(observations.T)}


def _stacked(parts: list[Table]) -> Table:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
