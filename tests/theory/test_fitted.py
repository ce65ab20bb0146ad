"""The theorems on FQI. Each holds for the product's fitted loop, and fails for a broken one."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.lectures.learners import LeastSquares, fqi, random_mdp, tuples
from surefoot import solve, theory
from surefoot.mdp import occupancy, policy_value
from surefoot.regress import fitted_q as loop
from surefoot.regress.censoring import NextValueImputer
from surefoot.regress.interface import Targets

S, A, GAMMA, K, N, DELTA = 4, 2, 0.3, 6, 100_000, 0.01
NU = np.full((S, A), 1 / (S * A))


def norm(f, weights=NU):
    return np.sqrt(np.sum(weights * f**2))


def function_class(mdp, seed, blur=0.0):
    """Value iteration's iterates, which make it nearly complete unless they are blurred, and their rivals."""
    random, iterates = np.random.default_rng(seed), [np.zeros((S, A))]
    for _ in range(12):
        iterates.append(theory.bellman_operator(mdp, iterates[-1], GAMMA))
    rivals = np.concatenate([np.array(iterates)[..., ::-1], iterates])
    return np.clip(rivals + random.normal(0, blur, rivals.shape), 0, 1 / (1 - GAMMA))


def run(seed, functions=None, by_state=False):
    mdp = random_mdp(seed, S, A, by_state=by_state)
    f = fqi(tuples(mdp, NU, N, seed), GAMMA, K, functions)
    regression = max(
        norm(after - theory.bellman_operator(mdp, before, GAMMA)) for before, after in pairwise(f)
    )
    gap = solve(mdp, GAMMA).value - policy_value(mdp, f[-1].argmax(axis=1), GAMMA)
    terms = {"concentrability": theory.stepwise_concentrability(mdp, NU), "gamma": GAMMA, "iterations": K}
    return mdp, f[-1], regression, gap, terms


def least_squares(seed):
    random = np.random.default_rng(seed)
    data, truth = tuples(random_mdp(seed, S, A), NU, 20_000, seed), random.uniform(-0.5, 0.5, (S, A))
    functions = truth + random.uniform(-0.5, 0.5, (200, S, A)) * np.geomspace(0.01, 1, 200)[:, None, None]
    y = truth.ravel()[data.pair] + random.choice([-0.5, 0.5], data.rows)
    fit = LeastSquares(data, functions).function(Targets(y, 0 * y))(data.features)
    nearest = min(norm(f - truth) ** 2 for f in functions)
    return norm(fit - truth) ** 2 <= theory.least_squares_bound(
        data.rows, 200, DELTA, y_max=1, approximation=nearest
    )


def error_propagation(seed):
    mdp, f, regression, _, terms = run(seed)
    beta = occupancy(mdp, np.random.default_rng(seed).integers(A, size=S), GAMMA)
    return norm(f - solve(mdp, GAMMA).q, beta) <= theory.error_propagation(regression, **terms).total


def greedy_gap(seed):
    _, _, regression, gap, terms = run(seed, by_state=True)
    return gap <= theory.greedy_gap(regression, **terms).total


def finite_class(seed, blur=0.0):
    mdp = random_mdp(seed, S, A)
    functions = function_class(mdp, seed, blur)
    sizes, error = (N, len(functions), DELTA), theory.inherent_bellman_error(mdp, functions, NU, GAMMA)
    _, _, regression, gap, terms = run(seed, functions)
    fits = regression <= theory.regression_error(*sizes, gamma=GAMMA, approximation=error)
    return fits and gap <= theory.fqi_bound(*sizes, approximation=error, **terms).total


def approximate_class(seed):
    return finite_class(seed, blur=0.05)


def linear_class(seed):
    _, _, regression, gap, terms = run(seed)
    fits = regression <= theory.linear_regression_error(N, S * A, DELTA, gamma=GAMMA)
    return fits and gap <= theory.linear_fqi_bound(N, S * A, DELTA, **terms).total


THEOREMS = least_squares, error_propagation, greedy_gap, finite_class, approximate_class, linear_class


@pytest.mark.parametrize("theorem", THEOREMS)
@settings(derandomize=True, deadline=None, max_examples=10)
@given(seed=st.integers(0, 10**6))
def test_holds(theorem, seed):
    assert theorem(seed)


def negated_targets(monkeypatch):
    fit = LeastSquares.function
    monkeypatch.setattr(LeastSquares, "function", lambda self, t: fit(self, t._replace(y=-t.y)))


def no_future(monkeypatch):
    monkeypatch.setattr(NextValueImputer, "values", lambda self, v, low, high: 0.0)


def one_iteration(monkeypatch):
    monkeypatch.setattr(loop, "_kept_stages", lambda horizon, exact: [1])


@pytest.mark.parametrize(
    ("theorem", "fault"),
    [
        (error_propagation, one_iteration),
        (greedy_gap, one_iteration),
        (least_squares, negated_targets),
        (finite_class, no_future),
        (approximate_class, no_future),
        (linear_class, no_future),
    ],
)
def test_fails_when_broken(theorem, fault, monkeypatch):
    fault(monkeypatch)
    assert sum(not theorem(seed) for seed in range(8)) >= 3


def test_formulas_by_hand():
    terms = {"concentrability": 4, "gamma": 0.5, "iterations": 3}
    assert theory.least_squares_bound(100, 5, 0.1, y_max=2, approximation=1) == pytest.approx(
        2.16 * np.log(100) + 3
    )
    assert theory.error_propagation(0.1, **terms) == pytest.approx((0.4, 0.25))
    squared = 54 * np.log(2 * 25 / 0.1) / 1000 + 3 * 0.02
    assert theory.fqi_bound(1000, 5, 0.1, approximation=0.02, **terms) == pytest.approx(
        (16 * squared**0.5, 1)
    )
    squared = (54 * np.log(2 * 2001.0**6 / 0.1) + 128) / 1000
    assert theory.linear_fqi_bound(1000, 3, 0.1, **terms).total == pytest.approx(16 * squared**0.5 + 1)
