"""Small logs as arrays, and plain value iteration to check them against."""

import numpy as np

from surefoot.core.arrays import TERMINATED
from surefoot.regress import Transitions, fitted_q_iteration


def transitions(features, state, action, reward, next_state, episode=None, allowed=None, actions=None):
    features = np.ascontiguousarray(np.reshape(features, (len(features), -1)), dtype=np.float32)
    state, action, next_state = (np.asarray(x, dtype=np.int64) for x in (state, action, next_state))
    episode = np.arange(len(state)) if episode is None else episode
    actions = actions or int(action.max()) + 1
    reward = np.asarray(reward, dtype=np.float64)
    return Transitions(features, actions, state, action, reward, next_state, episode, allowed)


def one_step(features, action, reward, **more):
    return transitions(
        features, np.arange(len(action)), action, reward, np.full(len(action), TERMINATED), **more
    )


def random_table(seed, states=5, actions=3, repeats=6):
    """Every pair is logged `repeats` times."""
    rng = np.random.default_rng(seed)
    state, action = np.divmod(np.repeat(np.arange(states * actions), repeats), actions)
    next_state = rng.integers(TERMINATED, states, size=len(state))
    return transitions(np.eye(states), state, action, rng.normal(size=len(state)), next_state)


def plug_in_q(data, gamma, steps, combine=lambda q: q.max(axis=1)):
    """Q after each of `steps` backups in the empirical model of a `random_table`."""
    shape, v, found = (data.states, data.actions, -1), np.zeros(data.states), []
    for _ in range(steps):
        found.append((data.reward + gamma * np.append(v, 0)[data.next_state]).reshape(shape).mean(axis=2))
        v = combine(found[-1])
    return found


def corridor(seed, rows=3000):
    """Steps of 0.1 left or right on [-1, 1]. The right end pays 1, and the left end 0.2."""
    rng = np.random.default_rng(seed)
    x, action = rng.uniform(-1, 1, rows), rng.integers(2, size=rows)
    after = x + 0.2 * action - 0.1 + rng.normal(0, 0.03, rows)
    next_state = np.where(np.abs(after) > 1, TERMINATED, rows + np.arange(rows))
    reward = (after > 1) + 0.2 * (after < -1)
    return transitions(np.concatenate([x, after]), np.arange(rows), action, reward, next_state)


def learn(data, function_class, goal, seed=0, **options):
    return fitted_q_iteration(data, function_class, goal, np.random.default_rng(seed), **options)


def column(*values):
    return np.array(values, dtype=np.float32)[:, None]
