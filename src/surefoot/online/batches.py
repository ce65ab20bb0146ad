"""Experiments in batches: the log and its batches as one, and one exploring policy for the next.

UCB-VI's own policy would spend the batch on its single largest doubt. So the batch is planned in parts: each
part's expected visits narrow the bonus for the next, and the policy mixes the parts by those visits.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from surefoot.core.arrays import Bools, Floats, factorize, group_sum, safe_divide
from surefoot.core.settings import Settings
from surefoot.core.validation import SurefootError
from surefoot.data.log import Log
from surefoot.data.schema import ARM_COLUMN, EXPLORE, KINDS, USUAL
from surefoot.mdp.empirical import Counts, EmpiricalModel
from surefoot.online.buffer import (
    Columns,
    Experience,
    as_table,
    experience_of,
    first_rows,
    outcomes,
    read_back,
)
from surefoot.online.spaces import Spaces
from surefoot.online.ucbvi import FIRST_SWEEPS, Optimism, UcbVi
from surefoot.policy import PolicyMetadata, PolicyTable, TabularPolicy

MAX_PARTS = 32


def merged(logs: Sequence[Log]) -> Log:
    """Each batch is a round of exploring, or else trying bad actions would make the practice look worse.

    Episodes are numbered afresh, since a batch may reuse ids.
    """
    first, adaptive = logs[0], any(log.adaptive for log in logs)
    tables, episodes, files = [], 0, list[Path]()
    for batch, log in enumerate(logs):
        _check(log, first, files)
        arm = np.full(log.episodes, USUAL) if log.arm is None else log.arm
        if batch:
            usual = (log.arm is not None) & log.usual
            arm = len(KINDS) * (first.rounds + batch) + np.where(usual, USUAL, EXPLORE)
        table = table_of(replace(log, adaptive=adaptive, arm=arm if len(logs) > 1 else log.arm))
        tables.append(table | {"episode": table["episode"] + episodes})
        episodes, files = episodes + log.episodes, [*files, *log.sources]
    shared = [name for name in tables[0] if all(name in table for table in tables)]
    columns = {name: np.concatenate([table[name] for table in tables]) for name in shared}
    whole = read_back(columns, Spaces.of_log(first, listed=False))
    return replace(whole, name=first.name, forbidden=first.forbidden, sources=tuple(files))


def table_of(log: Log) -> Columns:
    spaces = Spaces.of_log(log, listed=False)
    table = as_table(experience_of(log, spaces), spaces, log.adaptive)
    if log.arm is not None:
        parts = (divmod(arm, len(KINDS)) for arm in range(log.arm.max() + 1))
        labels = np.array([f"{KINDS[kind]}-{turn}" if turn else None for turn, kind in parts], object)
        table[ARM_COLUMN] = labels[log.arm[log.episode]]
    return table


def _check(log: Log, first: Log, files: list[Path]) -> None:
    if log.bare_transitions:
        raise SurefootError(f"{log.name} has loose rows, but an experiment needs whole episodes")
    if log.states.names != first.states.names:
        raise SurefootError(
            f"{log.name} has the state columns {', '.join(log.states.names)}, "
            f"but {first.name} has {', '.join(first.states.names)}"
        )
    if any(path.samefile(other) for path in log.sources for other in files):
        raise SurefootError(f"{log.name} is given twice, and its rows would count double")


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
    agent = UcbVi(spaces, settings, Optimism(), episodes)
    agent.remember(rows)
    agent.planned[~allowed.ravel()] = -1
    agent.begin(episodes)

    following = outcomes(rows, rows["next_state"])
    model = EmpiricalModel.of(Counts.of(shape, rows["state"], rows["action"], rows["reward"], following))
    firsts, parts = first_rows(rows), min(episodes, MAX_PARTS)
    starts = group_sum(rows["state"][firsts], None, states) * episodes / parts / len(firsts)
    steps = settings.horizon or int(np.diff(firsts, append=len(rows)).max())
    weights = np.zeros((len(agent.choice), *shape))
    for _ in range(parts):
        taken = (agent.choice[..., None] == np.arange(actions)) & agent.tally.seen[:, None] & allowed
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
    pairs, pair = factorize(rows["state"] * actions + rows["action"])
    return TabularPolicy(metadata, spaces.table, policy_table, pairs, np.bincount(pair))


def _expected_visits(model: EmpiricalModel, taken: Bools, starts: Floats, steps: int) -> Floats:
    """(rules, S, A). Nothing is known of what follows an untried pair, so it is counted as an ending."""
    visits, present = np.zeros(taken.shape), starts
    for step in range(steps):
        rule = min(step, len(taken) - 1)
        visits[rule] += (now := present[:, None] * taken[rule])
        present = (now[model.state, model.action] @ model.transitions)[:-1]
    return visits
