"""The random models that planners are timed on."""

import numpy as np
from scipy.sparse import csr_array

BAND = 20


def arrays(kind, states, actions=10, successors=10, seed=0):
    """Transitions and rewards. Rewards are uniform, and each row's chances are uniform on the simplex."""
    random = np.random.default_rng(seed)
    rewards, pairs = random.random((states, actions)), states * actions
    if kind == "dense":
        return random.dirichlet(np.ones(states), (states, actions)), rewards
    own = np.repeat(np.arange(states, dtype=np.int32), actions)[:, None]
    shape = pairs, successors
    if kind == "scattered":
        successor = random.integers(states, size=shape, dtype=np.int32)
    elif kind == "banded":
        successor = np.clip(own + random.integers(-BAND, BAND + 1, shape, dtype=np.int32), 0, states - 1)
    else:
        successor = (own + np.arange(successors, dtype=np.int32) - (successors - 1) // 2) % states
    probability = random.dirichlet(np.ones(successors), pairs)
    first_edge = np.arange(0, probability.size + 1, successors, dtype=np.int32)
    transitions = csr_array((probability.ravel(), successor.ravel(), first_edge), (pairs, states))
    transitions.sum_duplicates()
    return transitions, rewards
