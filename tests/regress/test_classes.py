import json
from importlib.util import find_spec

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor, GradientBoostingRegressor
from sklearn.linear_model import PoissonRegressor, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.tree import DecisionTreeRegressor

from surefoot.core.validation import SurefootError
from surefoot.policy.file.records import pack, unpack
from surefoot.regress import Auto, Forest, Goal, Linear, Network, Regressor, Targets
from tests.regress.tables import column, corridor, learn, one_step

CLASSES = {
    "auto": Auto,
    "forest": Forest,
    "random features": lambda: Linear(random_features=64),
    "tree": lambda: Regressor(DecisionTreeRegressor(min_samples_leaf=15)),
    "network": lambda: Network(hidden=(32, 32), steps=40, learning_rate=0.01),
}


@pytest.mark.parametrize("name", CLASSES)
def test_each_class_finds_the_far_reward_and_survives_saving(name):
    if name == "network" and not find_spec("torch"):
        pytest.skip("needs the torch extra")
    policy, fitted = learn(corridor(0), CLASSES[name](), Goal(0.85))
    # From x the right end is worth about 0.85^(10 − 10x − ½), and the left 0.2 · 0.85^(10 + 10x − ½).
    places = column(-0.93, -0.1, 0.3, 0.8)
    assert fitted.converged
    assert list(policy.choose(places)) == [0, 1, 1, 1]
    assert policy.scores(places)[2, 1] == pytest.approx(0.85**6.5, abs=0.08)

    description, arrays = pack(policy)
    assert all(array.dtype != object for array in arrays.values())
    again = unpack(json.loads(json.dumps(description)), arrays)
    np.testing.assert_array_equal(again.scores(places), policy.scores(places))


@pytest.mark.parametrize("function_class", [Forest(), Linear(random_features=64)])
def test_a_deadline_changes_the_advice(function_class):
    policy, _ = learn(corridor(1), function_class, Goal(1.0, 40, staged=True))
    assert policy.choose(column(-0.65), steps_left=5)[0] == 0
    assert policy.choose(column(-0.65), steps_left=18)[0] == 1
    assert len(policy.stages) < 15


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
@pytest.mark.parametrize(
    "estimator",
    [
        Ridge(),
        ExtraTreesRegressor(5),
        GradientBoostingRegressor(n_estimators=10),
        MLPRegressor(hidden_layer_sizes=(8,), max_iter=20),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_saved_arrays_predict_what_scikit_learn_does(estimator):
    rng = np.random.default_rng(0)
    data = one_step(rng.normal(size=(300, 4)), rng.integers(2, size=300), rng.normal(size=300))
    fresh, targets = rng.normal(size=(200, 4)).astype(np.float32), Targets(data.reward, np.zeros(300))
    saved, live = (
        Regressor(estimator, savable).prepare(data, np.random.default_rng(1)).function(targets)
        for savable in (True, False)
    )
    np.testing.assert_allclose(unpack(*pack(saved))(fresh), live(fresh), atol=1e-5)


@pytest.mark.parametrize("estimator", [KNeighborsRegressor(), PoissonRegressor()])
def test_a_regressor_that_cannot_be_saved_is_refused_at_once(estimator):
    with pytest.raises(SurefootError, match="savable=False"):
        Regressor(estimator)


def test_such_a_regressor_still_learns_on_request():
    policy, _ = learn(corridor(0, rows=600), Regressor(KNeighborsRegressor(), savable=False), Goal(0.7))
    assert list(policy.choose(column(-0.85, 0.7))) == [0, 1]
    with pytest.raises(SurefootError, match="only arrays"):
        pack(policy)


def test_malformed_trees_are_refused_before_a_kernel_reads_them():
    description, arrays = pack(learn(corridor(0, rows=300), Forest(), Goal(0.5))[0])
    child = description["stages"][0]["function"]["trees"]["child"]
    with pytest.raises(ValueError, match="malformed"):
        unpack(description, arrays | {child: arrays[child] + 10**6})


def test_the_same_seed_gives_the_same_function():
    one, two, other = (
        learn(corridor(0, 500), Forest(), Goal(0.8), seed)[0].scores(column(0.2)) for seed in (3, 3, 4)
    )
    np.testing.assert_array_equal(one, two)
    assert not np.array_equal(one, other)


@pytest.mark.parametrize("effect", [lambda x: x.sum(axis=1), lambda x: 3 * np.sign(x[:, 0] * x[:, 1])])
def test_auto_fits_a_linear_effect_and_a_chequered_one(effect):
    rng = np.random.default_rng(0)
    x, action = rng.normal(size=(2000, 6)), rng.integers(2, size=2000)
    policy, _ = learn(one_step(x, action, action * effect(x) + rng.normal(size=2000)), Auto(), Goal(1.0, 1))
    fresh = rng.normal(size=(1000, 6)).astype(np.float32)
    assert np.mean(policy.choose(fresh) == (effect(fresh) > 0)) > 0.85


def test_auto_finds_the_sharp_rule_under_a_strong_trend():
    rng = np.random.default_rng(0)
    x, action = rng.normal(size=(4000, 6)), rng.integers(2, size=4000)
    reward = 3 * x[:, 2:].sum(axis=1) + action * np.sign(np.abs(x[:, 0]) - 0.7) + rng.normal(0, 0.5, 4000)
    policy, _ = learn(one_step(x, action, reward), Auto(), Goal(1.0, 1))
    fresh = rng.normal(size=(1000, 6)).astype(np.float32)
    assert np.mean(unpack(*pack(policy)).choose(fresh) == (np.abs(fresh[:, 0]) > 0.7)) > 0.9
