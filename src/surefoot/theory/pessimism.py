"""The lecture on pessimism, in its order: the good event, the gaps of the plug-in and PEVI, and sample sizes.

Stages are counted from 0: values are (H + 1, S) with a last row of zeros, and n and b are (H, S, A).

Every result is (H + 1, S), for each stage and state; `mdp.start @ result[0]` is that of an episode.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from surefoot.core.arrays import TERMINATED, Floats
from surefoot.core.validation import SurefootError
from surefoot.mdp import bonus as widths
from surefoot.mdp.bellman import backup
from surefoot.mdp.empirical import Counts
from surefoot.mdp.model import Model
from surefoot.mdp.policy_evaluation import policy_values, stage_occupancy
from surefoot.mdp.problem import MDP
from surefoot.mdp.solvers.solve import solve
from surefoot.theory.domains import at_least, between, shaped, unit_stages

ROUNDING = 1e-9


def hoeffding_width(n: float, delta: float, *, span: float = 1.0, events: int = 1) -> float:
    """(b − a)·√(log(2K/δ)/2N): how far each of K means of N draws in [a, b] can be from its expectation."""
    at_least(1, n=n, events=events)
    at_least(0, span=span)
    between(0, 1, delta=delta)
    return float(widths.hoeffding_bonus(np.array(n), span, math.log(2 * events / delta)))


def log_factor(states: int, actions: int, horizon: int, delta: float) -> float:
    """ι = log(8SAH/δ)."""
    at_least(1, states=states, actions=actions, horizon=horizon)
    between(0, 1, delta=delta)
    return widths.log_factor(states, actions, horizon, delta)


def bonus(n: Any, delta: float) -> Floats:
    """b_h(s, a) = H·√(ι/2n_h(s, a)). A pair never seen counts as seen once, which already gives b > H."""
    n = _sample_sizes(n)
    horizon, states, actions = n.shape
    return widths.hoeffding_bonus(np.maximum(n, 1), horizon, log_factor(states, actions, horizon, delta))


def offline_data(mdp: MDP, n: Any, seed: int = 0) -> list[Counts]:
    """n_h(s, a) independent draws of s' from each allowed pair, as the counts of each stage."""
    n, random = _sample_sizes(n, mdp.states, mdp.actions), np.random.default_rng(seed)
    return [_drawn(mdp, model, sizes, random) for model, sizes in zip(mdp.stages(len(n)) or (), n)]


class GoodEvent(NamedTuple):
    """The worst |(P̂_h − P_h)·f_{h+1}| of each function, as a share of its width. Up to 1 is good."""

    optimal: float
    """f = V*, of width b."""
    learned: float
    """f = V^π̂, of width b."""
    shortfall: float
    """f = Δ, of width 2b."""
    overestimate: float
    """f = Γ, of width 2b."""
    pessimistic: float
    """f = PEVI's values, of width b."""

    @property
    def holds(self) -> bool:
        return max(self) <= 1


def good_event(mdp: MDP, estimate: MDP, b: Any, *, policy: Any, values: Any, lower_values: Any) -> GoodEvent:
    """The lecture's four inequalities, for the plug-in's `policy` and `values`, and the one that PEVI needs.

    All five hold with probability 1 − δ: Hoeffding's inequality for V*, V^π̂, V̂ and PEVI's values spends
    the 4SAH events, and Δ and Γ are differences of those. Where rewards are estimated, r̂ − r is included.
    """
    b = shaped(b, "b", None, mdp.states, mdp.actions)
    horizon = len(b)
    stages = list(zip(unit_stages(mdp, horizon), estimate.stages(horizon) or ()))

    def error(f: Any) -> Floats:
        f = shaped(f, "the values", horizon + 1, mdp.states)
        return np.array([_backup_error(mdp, *stages[h], f[h + 1]) for h in range(horizon)])

    optimal, estimated = error(solve(mdp, horizon=horizon).stage_values), error(values)
    learned = error(policy_values(mdp, policy, horizon=horizon))
    errors = optimal, learned, (optimal - estimated) / 2, (estimated - learned) / 2, error(lower_values)
    return GoodEvent(*(float(np.abs(each / b).max()) for each in errors))


def _drawn(mdp: MDP, model: Model, n: Floats, random: np.random.Generator) -> Counts:
    """One multinomial for each pair, so that the time does not grow with n."""
    moves, widths = model.transitions, np.diff(model.transitions.indptr)
    edges = np.arange(widths.max(initial=0) + 1) < widths[:, None]  # the last column is for ending
    probabilities, successors = np.zeros(edges.shape), np.full(edges.shape, TERMINATED)
    probabilities[edges], successors[edges] = moves.data, moves.indices
    probabilities[:, -1] = model.may_end * (1 - model.row_sums)
    sizes = n[model.state, model.action].astype(np.int64)
    drawn = random.multinomial(sizes, probabilities / probabilities.sum(axis=1, keepdims=True))
    pair, outcome = np.nonzero(drawn)
    after = successors[pair, outcome]
    # Counting with the draws in place of rewards puts them in the order of the counts' entries.
    seen = Counts.of(
        (mdp.states, mdp.actions), model.state[pair], model.action[pair], 1.0 * drawn[pair, outcome], after
    )
    times, reward = seen.reward_sum, mdp.table(model, model.reward).ravel()[seen.pair]
    return replace(seen, n=times, reward_sum=times * reward, reward_squares=times * reward**2)


def _backup_error(mdp: MDP, true: Model, estimate: Model, f: Floats) -> Floats:
    """r̂ − r + (P̂ − P)·f, and 0 for a pair never seen."""
    expected = mdp.table(true, backup(true, f, 1.0).q)
    return mdp.table(estimate, backup(estimate, f, 1.0).q - expected[estimate.state, estimate.action])


def _sample_sizes(n: Any, states: int | None = None, actions: int | None = None) -> Floats:
    n = shaped(n, "n", None, states, actions)
    if (wrong := (n < 0) | (n % 1 != 0)).any():
        raise SurefootError(f"n must hold whole numbers of samples, not {n[wrong][0]:g}")
    return n


def suboptimality(mdp: MDP, policy: Any, horizon: int) -> Floats:
    """V*_h − V^π_h."""
    return _optimal_values(mdp, horizon) - policy_values(mdp, policy, horizon=horizon)


class Decomposition(NamedTuple):
    shortfall: Floats
    """Δ_h = V*_h − V̂_h."""
    overestimate: Floats
    """Γ_h = V̂_h − V^π̂_h."""


def decomposition(mdp: MDP, policy: Any, values: Any) -> Decomposition:
    """V* − V^π̂ = Δ + Γ, for a learner's policy π̂ and the values V̂ that it claims."""
    claimed = shaped(values, "values", None, mdp.states)
    horizon = len(claimed) - 1
    achieved = policy_values(mdp, policy, horizon=horizon)
    return Decomposition(_optimal_values(mdp, horizon) - claimed, claimed - achieved)


def expected_bonus(mdp: MDP, policy: Any, b: Any) -> Floats:
    """Σ_{t ≥ h} Σ_{s', a'} w_t^π(s', a' | s, h)·b_t(s', a'): the policy's value if b were the reward."""
    b = shaped(b, "b", None, mdp.states, mdp.actions)
    stages = zip(unit_stages(mdp, len(b)), b)
    paid_in_bonus = [replace(model, reward=b_t[model.state, model.action]) for model, b_t in stages]
    return policy_values(MDP.from_models(paid_in_bonus, mdp.actions), policy)


def mle_bound(mdp: MDP, policy: Any, b: Any) -> Floats:
    """V* − V^π̂ ≤ 3·Σ w^π*·b + 3·Σ w^π̂·b. The lecture has 2, as it gives Δ and Γ the width b and not 2b."""
    return 3 * _bonus_along_optimum(mdp, b) + 3 * expected_bonus(mdp, policy, b)


class Sandwich(NamedTuple):
    lower: Floats
    achieved: Floats
    optimal: Floats

    @property
    def holds(self) -> bool:
        return bool(np.all(np.diff(self, axis=0) >= -ROUNDING))


def sandwich(mdp: MDP, policy: Any, lower_values: Any) -> Sandwich:
    """PEVI's values ≤ V^π̃ ≤ V*."""
    lower = shaped(lower_values, "lower_values", None, mdp.states)
    horizon = len(lower) - 1
    return Sandwich(lower, policy_values(mdp, policy, horizon=horizon), _optimal_values(mdp, horizon))


def pessimism_bound(mdp: MDP, b: Any) -> Floats:
    """V* − V^π̃ ≤ 2·Σ w^π*·b, wherever π̃ goes."""
    return 2 * _bonus_along_optimum(mdp, b)


def _bonus_along_optimum(mdp: MDP, b: Any) -> Floats:
    b = shaped(b, "b", None, mdp.states, mdp.actions)
    return expected_bonus(mdp, solve(mdp, horizon=len(b)).policy, b)


def _optimal_values(mdp: MDP, horizon: int) -> Floats:
    return np.asarray(solve(mdp, horizon=horizon).stage_values)


def samples_per_pair(states: int, actions: int, horizon: int, *, epsilon: float, delta: float) -> int:
    """n = 2H⁴ι/ε², which makes the pessimism bound 2H²·√(ι/2n) at most ε."""
    between(0, math.inf, epsilon=epsilon)
    return math.ceil(2 * log_factor(states, actions, horizon, delta) * horizon**4 / epsilon**2)


def support_size(mdp: MDP, policy: Any, horizon: int | None = None) -> int:
    """|supp(π)|: the (h, s, a) that the policy can reach."""
    return int(np.count_nonzero(stage_occupancy(mdp, policy, horizon)))


def offline_sample_complexity(
    states: int, actions: int, horizon: int, *, support: int, epsilon: float, delta: float
) -> int:
    """2H⁴·|supp(π*)|·ι/ε²: only what the optimal policy reaches has to be covered."""
    at_least(1, support=support)
    return support * samples_per_pair(states, actions, horizon, epsilon=epsilon, delta=delta)


def generative_sample_complexity(states: int, actions: int, horizon: int, *, epsilon: float) -> int:
    """SAH³/ε², when any pair can be sampled. It is a rate: the lecture drops its constant and logarithm."""
    at_least(1, states=states, actions=actions, horizon=horizon)
    between(0, math.inf, epsilon=epsilon)
    return math.ceil(states * actions * horizon**3 / epsilon**2)
