"""What a given policy earns in a known MDP, and where it goes. `stage_rules` says how to give one."""

from typing import Any

import numpy as np

from surefoot.core.arrays import Floats
from surefoot.core.validation import SurefootError
from surefoot.mdp.bellman import backup
from surefoot.mdp.markov_chain import chain_values
from surefoot.mdp.policy_arrays import stage_rules
from surefoot.mdp.problem import MDP
from surefoot.mdp.solvers.solve import best_plan
from surefoot.mdp.validation import check_gamma


def policy_values(mdp: MDP, policy: Any, gamma: float = 1.0, *, horizon: int | None = None) -> Floats:
    """V^π to rounding: (S,), or (H + 1, S) with a horizon."""
    check_gamma(gamma)
    stages, rules = stage_rules(mdp, policy, horizon)
    if stages is None:
        return best_plan(mdp.models[0].under(rules[0]), gamma, "auto", 0.0, np.inf).values
    values = np.zeros((len(stages) + 1, mdp.states))
    for h, model in reversed(list(enumerate(stages))):
        values[h] = model.by_state(rules[h] * backup(model, values[h + 1], gamma).q)
    return values


def policy_value(mdp: MDP, policy: Any, gamma: float = 1.0, *, horizon: int | None = None) -> float:
    """The expected return from the start distribution."""
    return float(mdp.start @ np.atleast_2d(policy_values(mdp, policy, gamma, horizon=horizon))[0])


def visits(mdp: MDP, policy: Any, gamma: float = 1.0, *, horizon: int | None = None) -> Floats:
    """Σ_t γᵗ·Pr[s_t = s, a_t = a], (S, A). Where the policy can stay for ever, γ = 1 gives infinity."""
    check_gamma(gamma)
    stages, rules = stage_rules(mdp, policy, horizon)
    if stages is not None:
        return np.tensordot(gamma ** np.arange(len(stages)), stage_occupancy(mdp, policy, horizon), 1)
    model, rule = mdp.models[0], rules[0]
    lasting = np.zeros(mdp.states, dtype=np.bool_)
    if gamma == 1:
        from surefoot.mdp.solvers.reachability import end_components

        component, lasting = end_components(model.under(rule), ~lasting)
    arrivals = chain_values(model.chain(rule * ~lasting[model.state]).T.tocsr(), mdp.start, gamma).clip(0)
    if lasting.any():
        arrivals[np.isin(component, component[lasting & (arrivals > 1e-14)])] = np.inf
    return mdp.table(model, np.where(rule > 0, arrivals[model.state], 0.0) * rule)


def occupancy(mdp: MDP, policy: Any, gamma: float) -> Floats:
    """d^π(s, a) = (1 − γ)·Σ_t γᵗ·Pr[s_t = s, a_t = a], (S, A)."""
    if gamma == 1:
        raise SurefootError("the discounted occupancy needs gamma below 1; see visits and stage_occupancy")
    return (1 - gamma) * visits(mdp, policy, gamma)


def stage_occupancy(mdp: MDP, policy: Any, horizon: int | None = None) -> Floats:
    """w_t^π(s, a) = Pr[s_t = s, a_t = a], (H, S, A)."""
    stages, rules = stage_rules(mdp, policy, horizon)
    if stages is None:
        raise SurefootError(
            "the occupancy of each stage needs a horizon; see occupancy for the discounted one"
        )
    here, w = mdp.start, np.empty((len(stages), mdp.states, mdp.actions))
    for t, (model, rule) in enumerate(zip(stages, rules)):
        taken = here[model.state] * rule
        w[t], here = mdp.table(model, taken), taken @ model.transitions
    return w
