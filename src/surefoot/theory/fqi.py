"""The lecture on fitted Q-iteration: concentrability, Bellman completeness, and the bounds on its error.

Rewards lie in [0, 1] and functions in [0, V_max], where V_max = 1/(1 − γ).
docs/methods/theory.md derives the constants.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from surefoot.core.arrays import Floats, safe_divide
from surefoot.core.validation import SurefootError
from surefoot.mdp.bellman import Backup, backup, greedy
from surefoot.mdp.model import Model
from surefoot.mdp.policy_evaluation import occupancy, policy_values, stage_occupancy, visits
from surefoot.mdp.problem import MDP
from surefoot.mdp.solvers.solve import solve
from surefoot.mdp.validation import check_gamma, distribution
from surefoot.theory.domains import at_least, between, shaped, stationary

NEVER = 1e-12
"""An occupancy below this is rounding."""
LONGEST_SEARCH = 500

RANK_TOLERANCE = 1e-9

REGRESSION = 54
APPROXIMATION = 3
COVERING = 32


def single_policy_concentrability(mdp: MDP, policy: Any, nu: Any, gamma: float) -> float:
    """C^π = max_{s,a} d^π(s, a)/ν(s, a). With π = π*, it is all that pessimism needs."""
    return _worst_ratio(occupancy(mdp, policy, gamma), nu)


def all_policy_concentrability(mdp: MDP, nu: Any, gamma: float) -> float:
    """C = max_π max_{s,a} d^π(s, a)/ν(s, a). It plans once for each state, to be there as much as possible.

    If h is the best discounted probability of reaching s, d(s, a) is at most
    (1 − γ)·h(start)/(1 − γ·P(s, a)·h).
    """
    between(0, 1, gamma=gamma)
    model = stationary(mdp)
    most = np.zeros(model.pairs)
    for state in np.unique(model.state):
        there = model.state == state
        paid = MDP.from_models(replace(model, reward=1.0 * there), mdp.actions)
        visits = policy_values(paid, solve(paid, gamma, tolerance=1e-12 / (1 - gamma) ** 2).policy, gamma)
        reach = visits / visits[state]
        most[there] = (1 - gamma) * (mdp.start @ reach) / (1 - gamma * (model.transitions @ reach)[there])
    return _worst_ratio(mdp.table(model, most), nu)


def stepwise_concentrability(mdp: MDP, nu: Any) -> float:
    """max_t max_π max_{s,a} Pr_π[s_t = s, a_t = a]/ν(s, a), over policies that may change at each step.

    This is the C that FQI's error propagation uses, and it is at least the all-policy one. Steps beyond
    the search are bounded from above, so it is never too small.
    """
    model = stationary(mdp)
    unpaid = replace(model, reward=np.zeros(model.pairs))
    likeliest = np.array([_max_probability(unpaid, mdp.start, state) for state in range(mdp.states)])
    return _worst_ratio(mdp.table(model, likeliest[model.state]), nu)


def _max_probability(unpaid: Model, start: Floats, target: int) -> float:
    probability = 1.0 * (np.arange(unpaid.states) == target)  # of being at the target in exactly t steps
    best, reachable = float(start @ probability), probability > 0
    for _ in range(LONGEST_SEARCH):
        probability = backup(unpaid, probability, 1.0).values
        best = max(best, float(start @ probability))
        if probability.max() <= best + NEVER:  # no later step can beat the best state of this one
            return best
        settled, reachable = not (probability > 0)[~reachable].any(), reachable | (probability > 0)
        if settled and best == 0:
            return 0.0
    return float(probability.max())


def _worst_ratio(d: Floats, nu: Any) -> float:
    visited = d > NEVER
    return float(safe_divide(d, distribution(nu, "nu", d.shape), np.inf)[visited].max(initial=0.0))


def bellman_operator(mdp: MDP, f: Any, gamma: float) -> Floats:
    """(Tf)(s, a) = r(s, a) + γ·E max_a' f(s', a'), and 0 for a forbidden pair."""
    check_gamma(gamma)
    model, f = stationary(mdp), shaped(f, "f", mdp.states, mdp.actions)
    return mdp.table(model, backup(model, _greedy(model, f).values, gamma).q)


def inherent_bellman_error(mdp: MDP, functions: Any, nu: Any, gamma: float) -> float:
    """ε_approx = max_g min_f E_ν (f − Tg)², for a finite class of shape (|F|, S, A)."""
    functions = shaped(functions, "functions", None, mdp.states, mdp.actions)
    nu = distribution(nu, "nu", functions.shape[1:])
    targets = (bellman_operator(mdp, g, gamma) for g in functions)
    return max(float(np.tensordot((functions - target) ** 2, nu).min()) for target in targets)


def performance_difference(mdp: MDP, reference: Any, policy: Any, gamma: float) -> float:
    """1/(1 − γ)·E_{s,a ~ d^π}[V^ref(s) − Q^ref(s, a)], which the lemma says is V^ref − V^π."""
    between(0, 1, gamma=gamma)
    model = stationary(mdp)
    values = shaped(policy_values(mdp, reference, gamma), "the reference policy's values", mdp.states)
    regret = mdp.table(model, values[model.state] - backup(model, values, gamma).q)
    return float(np.sum(visits(mdp, policy, gamma) * regret))


def average_bellman_errors(mdp: MDP, functions: Any, kind: str = "Q") -> Floats:
    """E_h(f, g) = E[g_h(s, a) − r − max_a' g_{h+1}(s', a')] with s drawn by π_f, as (H, f, g).

    The action is π_f's in the Q-type and π_g's in the V-type. `functions` is (|F|, H, S, A).
    """
    if kind not in ("Q", "V"):
        raise SurefootError(f"kind must be 'Q' or 'V', not {kind!r}")
    functions = shaped(functions, "functions", None, None, mdp.states, mdp.actions)
    policies, residuals = map(np.array, zip(*(_policy_and_residual(mdp, g) for g in functions)))
    w = np.array([stage_occupancy(mdp, policy, len(policy)) for policy in policies])
    if kind == "Q":
        return np.einsum("fhsa,ghsa->hfg", w, residuals)
    own_residuals = np.take_along_axis(residuals, policies[..., None], axis=3)[..., 0]
    return np.einsum("fhs,ghs->hfg", w.sum(axis=3), own_residuals)


def bellman_rank(mdp: MDP, functions: Any, kind: str = "Q") -> int:
    """The largest rank, over stages, of the matrix of average Bellman errors."""
    errors = average_bellman_errors(mdp, functions, kind)
    return int(np.max(np.linalg.matrix_rank(errors, tol=RANK_TOLERANCE * np.abs(functions).max())))


def _policy_and_residual(mdp: MDP, g: Floats) -> tuple[Floats, Floats]:
    """π_g, and g_h − T_h·g_{h+1} with g_{H+1} = 0."""
    stages = mdp.stages(len(g)) or ()
    best = [_greedy(model, g_h) for model, g_h in zip(stages, g)]
    after = [*(each.values for each in best[1:]), np.zeros(mdp.states)]
    policy = [model.actions_of(each.choice) for model, each in zip(stages, best)]
    residual = [mdp.table(m, each.q - backup(m, v, 1.0).q) for m, each, v in zip(stages, best, after)]
    return np.array(policy), np.array(residual)


def _greedy(model: Model, f: Floats) -> Backup:
    return greedy(model, f[model.state, model.action])


def least_squares_bound(
    n: int, functions: int, delta: float, *, y_max: float, approximation: float = 0.0
) -> float:
    """E(f̂ − f*)² ≤ 54·Y²·ln(2|F|/δ)/n + 3·ε_approx, for labels and functions in [−Y, Y]."""
    at_least(1, functions=functions)
    return _squared_error(n, math.log(functions), delta, y_max, approximation)


def regression_error(
    n: int, functions: int, delta: float, *, gamma: float, approximation: float = 0.0
) -> float:
    """ε_regress ≥ ‖f_{t+1} − T·f_t‖_ν at every t. The target is random too, so the union is over |F|²."""
    at_least(1, functions=functions)
    return math.sqrt(_squared_error(n, 2 * math.log(functions), delta, _v_max(gamma) / 2, approximation))


def linear_regression_error(
    n: int, dimension: int, delta: float, *, gamma: float, approximation: float = 0.0
) -> float:
    """The same for a linear class of dimension d, which (1 + 2n)^d functions cover to within V_max/n."""
    at_least(1, n=n, dimension=dimension)
    on_cover = _squared_error(n, 2 * dimension * math.log(1 + 2 * n), delta, _v_max(gamma) / 2, approximation)
    return math.sqrt(on_cover + COVERING * _v_max(gamma) ** 2 / n)


class TwoTerms(NamedTuple):
    statistical: float
    """From regression, the inherent Bellman error included. More iterations do not shrink it."""
    optimisation: float
    """From stopping after k iterations. More data does not shrink it."""

    @property
    def total(self) -> float:
        return self.statistical + self.optimisation


def error_propagation(
    regression: float, *, concentrability: float, gamma: float, iterations: int
) -> TwoTerms:
    """‖f_k − Q*‖_β ≤ √C·ε_regress/(1 − γ) + γᵏ/(1 − γ), for any β that a policy induces."""
    at_least(0, regression=regression, iterations=iterations, concentrability=concentrability)
    v_max = _v_max(gamma)
    amplified = math.inf if concentrability == math.inf else math.sqrt(concentrability) * regression
    return TwoTerms(amplified * v_max, gamma**iterations * v_max)


def greedy_gap(regression: float, *, concentrability: float, gamma: float, iterations: int) -> TwoTerms:
    """V* − V^{π_k} ≤ 2/(1 − γ)·(√C·ε_regress/(1 − γ) + γᵏ/(1 − γ)), by the performance-difference lemma."""
    terms = error_propagation(regression, concentrability=concentrability, gamma=gamma, iterations=iterations)
    return TwoTerms(*(2 * term / (1 - gamma) for term in terms))


def fqi_bound(
    n: int,
    functions: int,
    delta: float,
    *,
    concentrability: float,
    gamma: float,
    iterations: int,
    approximation: float = 0.0,
) -> TwoTerms:
    """V* − V^{π_k} for a finite class. Its inherent Bellman error goes under the square root, with C."""
    regression = regression_error(n, functions, delta, gamma=gamma, approximation=approximation)
    return greedy_gap(regression, concentrability=concentrability, gamma=gamma, iterations=iterations)


def linear_fqi_bound(
    n: int,
    dimension: int,
    delta: float,
    *,
    concentrability: float,
    gamma: float,
    iterations: int,
    approximation: float = 0.0,
) -> TwoTerms:
    """V* − V^{π_k} for a class of dimension d. A low Bellman rank alone does not give this."""
    regression = linear_regression_error(n, dimension, delta, gamma=gamma, approximation=approximation)
    return greedy_gap(regression, concentrability=concentrability, gamma=gamma, iterations=iterations)


def _squared_error(n: int, log_size: float, delta: float, y_max: float, approximation: float) -> float:
    at_least(1, n=n)
    at_least(0, y_max=y_max, approximation=approximation)
    between(0, 1, delta=delta)
    return REGRESSION * y_max**2 * (log_size + math.log(2 / delta)) / n + APPROXIMATION * approximation


def _v_max(gamma: float) -> float:
    between(0, 1, gamma=gamma)
    return 1 / (1 - gamma)
