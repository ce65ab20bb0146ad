"""The control logs, and the true score of a policy on each task."""

from dataclasses import dataclass

import gymnasium
import numpy as np

SCORED_EPISODES = 50


def as_table(episodes):
    """Each episode is a list of (state, action, reward, ended)."""
    lengths = [len(episode) for episode in episodes]
    state, action, reward, ended = map(np.array, zip(*(row for episode in episodes for row in episode)))
    return {
        "episode": np.repeat(np.arange(len(lengths)), lengths),
        "step": np.concatenate([np.arange(length) for length in lengths]),
        **{f"x{column}": values.astype(np.float64) for column, values in enumerate(state.T)},
        "action": action,
        "reward": reward.astype(np.float64),
        "terminal": ended,
    }


def state_names(table):
    return [name for name in table if name.startswith("x")]


@dataclass(frozen=True)
class GymTask:
    """The logger is random, but `pushing` along the velocity "never", on half the "steps" or "episodes"."""

    env_id: str
    rows: int
    goal: float
    pushing: str = "never"
    gamma = 0.99

    def draw(self, seed):
        env, rng, episodes, rows = gymnasium.make(self.env_id), np.random.default_rng(seed), [], 0
        while rows < self.rows:
            state, episode, over = env.reset(seed=int(rng.integers(2**31)))[0], [], False
            late = rows >= self.rows / 2
            while not over and rows < self.rows:
                push = {"never": False, "steps": rng.random() < 0.5, "episodes": late}[self.pushing]
                action = 2 * int(state[1] >= 0) if push else int(rng.integers(env.action_space.n))
                after, reward, ended, cut_off, _ = env.step(action)
                episode.append((state, action, reward, ended))
                state, over, rows = after, ended or cut_off, rows + 1
            episodes.append(episode)
        return as_table(episodes)

    def score(self, act):
        """The mean return of fresh episodes, and the discounted one. `act` takes an array of states."""
        envs = [gymnasium.make(self.env_id) for _ in range(SCORED_EPISODES)]
        going = {env: env.reset(seed=seed)[0] for seed, env in enumerate(envs)}
        total = discounted = step = 0
        while going:
            for env, action in zip(list(going), act(np.array(list(going.values()), dtype=np.float64))):
                going[env], reward, ended, cut_off, _ = env.step(int(action))
                total, discounted = total + reward, discounted + self.gamma**step * reward
                if ended or cut_off:
                    del going[env]
            step += 1
        return total / SCORED_EPISODES, discounted / SCORED_EPISODES


@dataclass(frozen=True)
class CarOnTheHill:
    """Ernst, Geurts and Wehenkel (2005): random episodes from the valley, scored over a grid of starts."""

    episodes: int
    goal: float
    gamma = 0.95

    def draw(self, seed):
        rng, episodes = np.random.default_rng(seed), [[] for _ in range(self.episodes)]
        state, alive = np.tile([-0.5, 0.0], (self.episodes, 1)), np.arange(self.episodes)
        while len(alive):
            action = rng.integers(2, size=len(alive))
            after, reward = self.step(state, action)
            for episode, *row in zip(alive, state, action, reward, reward != 0):
                episodes[episode].append(row)
            state, alive = after[reward == 0], alive[reward == 0]
        return as_table(episodes)

    def score(self, act):
        """The mean discounted return from the paper's 17 × 17 starts, and that from the valley."""
        grid = [(0.125 * i, 0.375 * j) for i in range(-8, 9) for j in range(-8, 9)]
        state, alive, returns = np.array(grid), np.arange(len(grid)), np.zeros(len(grid))
        for step in range(150):
            state, reward = self.step(state, act(state))
            returns[alive] += self.gamma**step * reward
            state, alive = state[reward == 0], alive[reward == 0]
            if not len(alive):
                break
        return returns.mean(), returns[grid.index((-0.5, 0.0))]

    @staticmethod
    def step(state, action):
        """A tenth of a second, in a hundred Euler steps."""
        (place, speed), push = state.T, 8.0 * np.asarray(action) - 4
        for _ in range(100):
            bend = 1 + 5 * place**2
            slope = np.where(place < 0, 2 * place + 1, bend**-1.5)
            curve = np.where(place < 0, 2, -15 * place * slope / bend)
            pull = (push - 9.81 * slope - speed**2 * slope * curve) / (1 + slope**2)
            place, speed = place + 0.001 * speed, speed + 0.001 * pull
        reward = np.where((place < -1) | (np.abs(speed) > 3), -1.0, 1.0 * (place > 1))
        return np.column_stack([place, speed]), reward


TASKS = {
    "cartpole": GymTask("CartPole-v1", 50_000, 475),
    "acrobot": GymTask("Acrobot-v1", 100_000, -110),
    "mountaincar": GymTask("MountainCar-v0", 100_000, -110, "steps"),
    "split-mountaincar": GymTask("MountainCar-v0", 100_000, -110, "episodes"),
    "hill-1000": CarOnTheHill(1000, 0.29),
    "hill-300": CarOnTheHill(300, 0.25),
    "hill-100": CarOnTheHill(100, 0.12),
}
