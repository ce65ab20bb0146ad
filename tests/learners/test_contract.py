"""What every learner owes its user."""

import json

import numpy as np
import pytest

import surefoot
from benchmarks.common import logged, table_of
from surefoot import envs

LEARNERS = [
    {"method": "auto"},
    {"method": "mle"},
    {"method": "pevi"},
    {"method": "pevi", "bonus": "bernstein"},
    {"method": "spibb"},
    {"method": "fqi"},
    {"method": "fqi", "function_class": "random-features"},
    {"method": "fqi", "function_class": "table"},
    {"method": "tree"},
]
WORLD = envs.random_rewards(3, states=5, gamma=0.9)
LOG = logged(WORLD, WORLD.uniform, 2000, seed=0)


@pytest.fixture(scope="module", params=LEARNERS, ids=lambda options: "-".join(options.values()))
def learner(request):
    return request.param | {"gamma": WORLD.gamma, "holdout": 0.5}


@pytest.fixture(scope="module")
def result(learner):
    return surefoot.fit(LOG, **learner)


def test_it_beats_a_uniform_logger_and_says_so_truly(result):
    truth, claims = WORLD.value(table_of(result.policy, WORLD)), result.to_dict()
    assert truth > WORLD.value(WORLD.uniform)
    assert claims["policy"]["low"] <= truth and claims["verdict"] != "worse"
    assert claims["policy"]["estimate"] == pytest.approx(truth, rel=0.1)
    json.dumps(claims, allow_nan=False)


def test_it_acts_on_any_state(result):
    rows = {"state": [0, 4, 1000]}
    probabilities, advice = result.policy.probabilities(rows), result.policy.advise(rows)
    assert probabilities.sum(axis=1) == pytest.approx([1, 1, 1])
    assert (probabilities[np.arange(3), advice.recommended_action] > 0).all()
    assert (advice.support > 0).tolist() == [True, True, False]


def test_it_is_the_same_once_saved(result, tmp_path):
    result.policy.save(tmp_path / "saved.policy")
    loaded, rows = surefoot.load(tmp_path / "saved.policy"), {"state": [0, 1, 2, 3, 4, 9] * 5}
    assert loaded.actions == result.policy.actions
    assert np.array_equal(loaded.probabilities(rows), result.policy.probabilities(rows))
    assert np.array_equal(loaded.advise(rows), result.policy.advise(rows))
    assert surefoot.evaluate(loaded, LOG).judgement.value == result.judgement.value


def test_the_seed_settles_everything(result, learner):
    assert surefoot.fit(LOG, **learner).to_dict() == result.to_dict()


def test_with_no_holdout_nothing_is_claimed(learner):
    claims = surefoot.fit(LOG, **learner | {"holdout": 0}).to_dict()
    assert (claims["policy"], claims["verdict"]) == (None, "unproven")
