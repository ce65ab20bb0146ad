"""The series' parts, against closed forms and brute force."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from surefoot.regress import Auto, Goal
from surefoot.regress.interface import FeatureLayout
from surefoot.regress.series.behaviour import fit_behaviour
from surefoot.regress.series.candidates import Grid, Term
from surefoot.regress.series.kernels import sandwich
from surefoot.regress.series.labels import RandomEffects
from surefoot.regress.series.prior import shrinkage
from surefoot.regress.series.rows import SeriesRows
from surefoot.regress.series.solver import SeriesSolver
from surefoot.regress.series.terms import Terms
from tests.regress.tables import learn, transitions

seeded = settings(max_examples=15, deadline=None, derandomize=True)
seeds = st.integers(0, 10_000)


def regress(x, y):
    rows = SeriesRows(
        x.astype(np.float32), FeatureLayout(), np.arange(len(y)), np.ones((1, len(y)), np.float32)
    )
    return SeriesSolver(rows, y, np.random.default_rng(0)).series(y)


@pytest.mark.parametrize(
    "truth",
    [
        lambda x: x[:4].sum(axis=0),
        lambda x: 2 * np.sin(2 * x[0]),
        lambda x: x[0] * x[1],
        lambda x: 4.0 * (x[0] > 0.3) * (x[1] < 0.5) * (x[2] > -0.5),
    ],
)
def test_it_fits_lines_curves_products_and_boxes(truth):
    rng = np.random.default_rng(0)
    x, fresh = rng.normal(size=(2, 8, 3000))
    error = regress(x, truth(x) + rng.normal(size=3000))(fresh)[0] - truth(fresh)
    assert np.mean(error**2) < 0.08 * truth(fresh).var()


def test_it_finds_next_to_nothing_in_noise():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(10, 2000)), rng.normal(size=2000)
    assert regress(x, y)(x).var() < 0.003


@seeded
@given(seeds)
def test_the_sandwich_is_the_larger_of_the_variances_by_row_and_by_cluster(seed):
    rng = np.random.default_rng(seed)
    x, residual = rng.normal(size=(3, 40)).astype(np.float32), rng.normal(size=40).astype(np.float32)

    def jackknife(term, size):
        total = 0.0
        for held in np.arange(40).reshape(-1, size):
            kept = np.setdiff1d(np.arange(40), held)
            slope = term[kept] @ residual[kept] / (term[kept] @ term[kept])
            total += (term[held] @ (residual[held] - slope * term[held])) ** 2
        return total / (term @ term)

    wanted = [max(jackknife(term, 1), jackknife(term, 4)) for term in x]
    np.testing.assert_allclose(sandwich(x, residual, np.arange(4, 41, 4)), wanted, rtol=0.01)


@seeded
@given(seeds)
def test_the_quick_score_finds_the_step_that_brute_force_does(seed):
    rng = np.random.default_rng(seed)
    x = rng.integers(10, size=(3, 400)).astype(np.float32)
    y = (3 * (x[column := rng.integers(3)] > (cut := rng.integers(1, 8))) + rng.normal(0, 0.3, 400)).astype(
        np.float32
    )
    ((_, ramp),) = Grid(x, range(3)).ramps(
        [Term((), 0)], y[None], np.ones((1, 400), np.float32), np.zeros(1), 1
    )
    assert ramp[:3] == (column, cut, cut + 1)


def test_the_prior_keeps_a_lone_strong_term_and_shrinks_many_weak_ones_alike():
    rng, variance, family = np.random.default_rng(0), np.full(400, 0.004), np.repeat([0, 1], 200)
    truth = np.concatenate([[1.0], np.zeros(199), rng.normal(0, np.sqrt(0.004), 200)])
    estimate = truth + rng.normal(0, np.sqrt(variance))
    kept = shrinkage(estimate, variance, family, np.array([200.0, 200.0]), 0 * family)[0]
    assert kept[0] > 0.98
    assert np.median(kept[1:200]) < 0.05
    error, best = ((share * estimate - truth)[200:].var() for share in (kept, 0.5))
    assert error < 1.2 * best


@seeded
@given(seeds)
def test_random_effects_are_the_ridge_solution(seed):
    rng = np.random.default_rng(seed)
    code, y, weights = rng.integers(5, size=60), rng.normal(size=60), rng.uniform(0.5, 2, 60)
    channels = np.stack([np.ones(60), rng.normal(size=60)])
    effects = RandomEffects(code, 4, channels, weights)
    x = (channels[:, None] * (code == np.arange(4)[:, None])).reshape(8, 60)
    ridge = np.linalg.solve(
        (x * weights) @ x.T + np.diag(np.repeat(1 / effects.variances, 4)), x @ (weights * y)
    )
    np.testing.assert_allclose(effects.solve(y), np.pad(ridge.reshape(2, 4), ((0, 0), (0, 1))), atol=1e-9)


def test_the_behaviour_policy_is_recovered():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(4000, 4))
    odds = np.exp([0 * x[:, 0], 1.5 * x[:, 0], 3 * (x[:, 1] > 0.5) - 1.5])
    truth = odds / odds.sum(axis=0)
    action = (truth.cumsum(axis=0)[:-1] < rng.random(4000)).sum(axis=0)
    data = transitions(x, np.arange(4000), action, np.zeros(4000), np.full(4000, -1))
    columns = np.ascontiguousarray(data.features.T)
    assert np.abs(fit_behaviour(data, columns, rng)(columns) - truth).mean() < 0.03


@seeded
@given(seeds, st.integers(1, 40), st.integers(1, 4), st.sampled_from([0.0, 1e-9, 1.0, 1e30]))
def test_any_small_log_gives_finite_values_and_a_logged_action(seed, rows, actions, scale):
    rng = np.random.default_rng(seed)
    action = rng.integers(actions, size=rows)
    features = rng.normal(size=(rows, 3)).round(rng.integers(2))
    data = transitions(
        features, np.arange(rows), action, scale * rng.normal(size=rows), rng.integers(-2, rows, size=rows)
    )
    policy, fitted = learn(data, Auto(), Goal(0.9))
    assert np.isfinite(fitted.values).all()
    assert set(policy.choose(data.features)) <= set(action)


def test_terms_from_a_damaged_file_are_refused_before_a_kernel_reads_them():
    with pytest.raises(ValueError, match="malformed"):
        Terms(np.array([[-1]]), np.ones((1, 1, 4)))
    with pytest.raises(ValueError, match="not there"):
        Terms(np.array([[2]]), np.ones((1, 1, 4)))(np.zeros((2, 5)))
