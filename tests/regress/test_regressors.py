"""Case 61: scikit-learn's options, and forks."""

import multiprocessing

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import surefoot
from surefoot.regress import Goal, Prototypes, Regressor
from tests.customers import decisions, read_decisions
from tests.regress.tables import corridor, learn


def test_monotonic_constraints_hold_on_numbers_and_are_refused_on_labels():
    tree = DecisionTreeRegressor(monotonic_cst=[1, 0])
    log = surefoot.read(decisions(400).dropna(), state=["income", "age"], one_step=True)
    policy = surefoot.fit(log, function_class=tree, holdout=0).policy
    values = policy.values({"income": np.linspace(20_000, 90_000, 30), "age": np.full(30, 40)})
    assert (np.diff(values, axis=0) >= 0).all()
    assert np.ptp(values) > 0
    with pytest.raises(surefoot.SurefootError, match="monotonic_cst must be a list with one entry"):
        surefoot.fit(read_decisions(decisions(400)), function_class=tree, holdout=0)


def test_the_seed_reaches_inside_a_pipeline():
    pipeline = Regressor(make_pipeline(StandardScaler(), ExtraTreesRegressor(2)), savable=False)
    one, two = (learn(corridor(0, 200), pipeline, Goal(0.5), iterations=2)[1].values for _ in range(2))
    np.testing.assert_array_equal(one, two)


def by_prototypes():
    return learn(corridor(0, 2000), Prototypes(), Goal(0.5))[1].values


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_prototypes_work_after_a_fork():
    before = by_prototypes()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(by_prototypes).get(timeout=30), before)
