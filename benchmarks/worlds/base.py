"""What every world can do. A state is a dict of columns, with one entry for each episode."""

import numpy as np

EPISODES = 4000
"""Every policy is simulated on the same draws, so differences in value are far more exact than values."""


def sigmoid(z):
    return 1 / (1 + np.exp(-np.clip(z, -50, 50)))


def draw_from(logits, rng, floor=0.05):
    """An action for each row of (rows, actions), with a share `floor` of them uniform."""
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    chances = (1 - floor) * odds / odds.sum(axis=1, keepdims=True) + floor / logits.shape[1]
    return (chances.cumsum(axis=1)[:, :-1] < rng.random(len(logits))[:, None]).sum(axis=1)


def normal_columns(count, rows, rng):
    return {f"x{c}": rng.normal(size=rows) for c in range(count)}


def matrix(state):
    return np.column_stack([column for name, column in state.items() if name[0] == "x"])


def size(state):
    return len(next(iter(state.values())))


class World:
    """A kind gives `start`, `behave`, `mean_reward`, and for several steps `move`. `seed` sets the rest."""

    actions = (0, 1)
    """For amounts, a grid fine enough to hold a near-best policy."""
    amounts = False
    steps = 1
    gamma = 1.0
    cut_after = None
    """If given, the log stops after so many steps, though the episode goes on."""
    noise = 1.0
    sizes = (400, 5000)
    """Episodes in a small log and in a large one."""

    def __init__(self, seed=0):
        self.constants = np.random.default_rng([seed, 77])

    def observe(self, mean, rng):
        return mean + self.noise * rng.normal(size=len(mean))

    def move(self, state, action, step, rng):
        """The next state, whether the episode ends, and any reward that depends on those."""
        return state, np.ones(len(action), bool), 0.0

    def draw(self, episodes, seed):
        """A table of the behaviour policy's episodes."""
        rng, parts = np.random.default_rng([seed, 78]), []
        state, alive = self.start(episodes, rng), np.ones(episodes, bool)
        for step in range(self.cut_after or self.steps):
            action = self.behave(state, step, rng)
            reward = self.observe(self.mean_reward(state, action, step), rng)
            after, ends, extra = self.move(state, action, step, rng)
            ends = ends | (step == self.steps - 1)
            row = {"episode": np.arange(episodes), "step": np.full(episodes, step), **state}
            row |= {"action": action, "reward": reward + extra, "terminal": ends}
            parts.append({name: column[alive] for name, column in row.items()})
            state, alive = after, alive & ~ends
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def state_names(self):
        return list(self.start(2, np.random.default_rng(0)))

    def value(self, act=None):
        """Of `act(rows)`, where the rows hold the state and the step; or of the behaviour policy."""
        rng = np.random.default_rng(79)
        return float(
            self.returns(self.start(EPISODES if self.steps > 1 else 3 * EPISODES, rng), act, rng).mean()
        )

    def returns(self, state, act=None, rng=None):
        """Of one episode from each state, without the rewards' own noise."""
        rng, own = rng or np.random.default_rng(79), np.random.default_rng(80)
        alive, total = np.ones(size(state), bool), 0.0
        for step in range(self.steps):
            rows = state | {"step": np.full(len(alive), step)}
            action = np.asarray(act(rows)) if act else self.behave(state, step, own)
            reward = self.mean_reward(state, action, step)
            state, ends, extra = self.move(state, action, step, rng)
            total, alive = total + self.gamma**step * alive * (reward + extra), alive & ~ends
        return total

    def one_step_values(self, state):
        """(rows, actions)."""
        return np.column_stack([self.mean_reward(state, np.full(size(state), a), 0) for a in self.actions])
