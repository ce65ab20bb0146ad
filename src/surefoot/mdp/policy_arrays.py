"""Read a policy given as an array or by `fit`, as the probability of each of a model's pairs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from surefoot.core.arrays import Floats
from surefoot.core.validation import SurefootError
from surefoot.mdp.model import Model
from surefoot.mdp.problem import MDP
from surefoot.mdp.validation import SLACK, numbers_of


def stage_rules(mdp: MDP, policy: Any, horizon: int | None) -> tuple[Sequence[Model] | None, list[Floats]]:
    """The model and pair weights of each stage. With no horizon, None and the one rule.

    Whole numbers are actions, (S,) or (H, S). Floats are probabilities, (S, A) or (H, S, A).
    A policy with H stages sets the horizon if nothing else does.
    """
    if hasattr(policy, "probabilities"):
        policy = _tabulated(mdp, policy, horizon or mdp.horizon)
    table = numbers_of(policy, "the policy")
    picks = table.ndim == 1 or np.asarray(policy).dtype.kind in "iu"
    shape = (mdp.states,) if picks else (mdp.states, mdp.actions)
    if shape not in (table.shape, table.shape[1:]) or table.size == 0:
        raise SurefootError(
            f"the policy must be whole-number actions of shape ({mdp.states},) or float probabilities of "
            f"shape {mdp.states, mdp.actions}, with or without a leading axis of stages; got {table.shape}"
        )
    if table.shape == shape:
        stages = mdp.stages(horizon)
        weights = {model: _weights(model, table, "") for model in set(mdp.models)}
        return stages, [weights[model] for model in stages or mdp.models]
    stages = mdp.stages(mdp.horizon or len(table) if horizon is None else horizon) or ()
    if len(table) < len(stages):
        raise SurefootError(f"the horizon is {len(stages)}, but the policy has only {len(table)} stages")
    return stages, [_weights(model, table[h], f"stage {h}, ") for h, model in enumerate(stages)]


def _tabulated(mdp: MDP, policy: Any, horizon: int | None) -> Floats:
    """A learned policy whose states and actions are the MDP's numbers. Its last rule holds on."""
    if len(policy.metadata.columns) != 1 or not set(policy.actions) <= set(range(mdp.actions)):
        raise SurefootError(
            f"the policy must have one state column, and actions among 0 to {mdp.actions - 1}"
        )
    if policy.n_stages > 1 and horizon is None:
        raise SurefootError("the policy depends on the step, so give a horizon")
    stage, state = np.indices((policy.n_stages, mdp.states)).reshape(2, -1)
    table = np.zeros((len(state), mdp.actions))
    rows = {policy.metadata.columns[0].name: state, "step": stage}
    table[:, list(map(int, policy.actions))] = policy.probabilities(rows)
    rules = table.reshape(-1, mdp.states, mdp.actions)
    return rules[0] if len(rules) == 1 else rules[np.minimum(np.arange(horizon or 0), len(rules) - 1)]


def _weights(model: Model, rule: Floats, where: str) -> Floats:
    weights = 1.0 * (rule[model.state] == model.action) if rule.ndim == 1 else rule[model.state, model.action]
    total = model.by_state(np.where(weights >= 0, weights, np.nan))
    wrong = ~(np.abs(total - 1) <= SLACK) & (np.diff(model.first_pair) > 0)
    if wrong.any():
        state = wrong.argmax()
        allowed = model.action[model.state == state].tolist()
        wanted = "be one of" if rule.ndim == 1 else "be probabilities that sum to 1 over"
        got = f"{rule[state]:g}" if rule.ndim == 1 else rule[state].tolist()
        raise SurefootError(
            f"{where}state {state}: the policy must {wanted} the allowed actions {allowed}, not {got}"
        )
    return weights / total[model.state]
