"""One exploring policy for the next batch of an experiment.

UCB-VI's own policy would spend the batch on its single largest doubt. So the batch is planned in parts: each
part's expected visits narrow the bonus for the next, and the policy mixes the parts by those visits.
"""

import numpy as np

from surefoot.core.arrays import Bools, Floats, factorize, group_sum, safe_divide
from surefoot.core.settings import Settings
from surefoot.mdp.empirical import Counts, EmpiricalModel
from surefoot.mdp.model import pair_keys
from surefoot.online.buffer import Buffer, Experience, first_rows, outcomes
from surefoot.online.optimistic import FIRST_SWEEPS, BonusChoice, UcbVi
from surefoot.online.spaces import Spaces
from surefoot.policy import PolicyMetadata, PolicyTable, TabularPolicy

MAX_PARTS = 32


def exploring_policy(
    rows: Experience,
    spaces: Spaces,
    settings: Settings,
    metadata: PolicyMetadata,
    episodes: int,
    epsilon: float,
) -> TabularPolicy:
    assert spaces.table is not None
    shape = states, actions = len(spaces.table), len(spaces.actions)
    allowed = metadata.allowed(spaces.table)
    allowed = np.ones(shape, dtype=np.bool_) if allowed is None else allowed
    agent = UcbVi(spaces, settings, BonusChoice(), episodes, Buffer(spaces))
    agent.remember(rows)
    agent.allowed[:] = allowed
    agent.begin(episodes)

    following = outcomes(rows, rows["next_state"])
    model = EmpiricalModel.of(Counts.of(shape, rows["state"], rows["action"], rows["reward"], following))
    firsts, parts = first_rows(rows), min(episodes, MAX_PARTS)
    starts = group_sum(rows["state"][firsts], None, states) * episodes / parts / len(firsts)
    steps = settings.horizon or int(np.diff(firsts, append=len(rows)).max())
    weights = np.zeros((len(agent.choice), *shape))
    for _ in range(parts):
        taken = (agent.choice[..., None] == np.arange(actions)) & agent.counts.seen[:, None] & allowed
        visits = _expected_visits(model, taken, starts, steps)
        weights += visits + 1e-9 * taken  # a state that is not expected still gets a rule
        agent.planned += visits.sum(axis=0).ravel()
        agent.plan(0, FIRST_SWEEPS)

    anything = allowed / allowed.sum(axis=1, keepdims=True)
    probabilities = (1 - epsilon) * safe_divide(
        weights, weights.sum(axis=2, keepdims=True), anything
    ) + epsilon * anything
    table, index = np.unique(probabilities.reshape(-1, actions), axis=0, return_inverse=True)
    policy_table = PolicyTable(actions + index.reshape(-1, states), np.concatenate([np.eye(actions), table]))
    pairs, pair = factorize(pair_keys(rows["state"], rows["action"], actions))
    return TabularPolicy(metadata, spaces.table, policy_table, pairs, np.bincount(pair))


def _expected_visits(model: EmpiricalModel, taken: Bools, starts: Floats, steps: int) -> Floats:
    """(rules, S, A). Nothing is known of what follows an untried pair, so it is counted as an ending."""
    visits, present = np.zeros(taken.shape), starts
    for step in range(steps):
        rule = min(step, len(taken) - 1)
        visits[rule] += (now := present[:, None] * taken[rule])
        present = (now[model.state, model.action] @ model.transitions)[:-1]
    return visits
