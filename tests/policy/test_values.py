"""Each action's value, the advice's advantage, and the verdict that a policy remembers."""

import numpy as np
import pytest

import surefoot
from surefoot import SurefootError
from surefoot.data.schema import Column, Roles, States
from surefoot.policy import PolicyMetadata, PolicyTable, QTable, TabularPolicy
from tests.policy.keep import FOLDER, ROWS

COLUMNS = (Column("state"),)


@pytest.fixture
def policy():
    """In state 0, A was logged 30 times and B 10. In state 1 only A was."""
    return TabularPolicy(
        PolicyMetadata("mle", Roles(), COLUMNS, ("A", "B"), 1.0, 2),
        States(COLUMNS, np.array([[0.0], [1.0]])),
        PolicyTable(np.array([[1, 0]]), np.eye(2)),
        np.array([0, 1, 2]),
        np.array([30, 10, 5]),
        QTable(np.array([[2.0, 6, 1], [1, 3, 0.5]]), np.array([[0.3, 0.4, 9], [0.3, 0.4, 9]])),
    )


def test_values_follow_the_step_and_survive_saving(policy, tmp_path):
    policy.save(tmp_path / "p")
    values = surefoot.load(tmp_path / "p").values({"state": [0, 0, 1, 7], "step": [0, 5, 0, 0]})
    np.testing.assert_array_equal(values, [[2, 6], [1, 3], [1, np.nan], [np.nan, np.nan]])


def test_the_advantage_is_over_the_logged_mix_of_actions(policy):
    states = States(COLUMNS, np.array([[0.0], [1.0], [7.0]]))
    found = policy.advantage(states, np.zeros(3, dtype=int), np.array([1, 0, 0]))
    np.testing.assert_allclose(found.estimate, [6 - (0.75 * 2 + 0.25 * 6), 0, np.nan])
    np.testing.assert_allclose(found.high - found.estimate, [1.96 * 0.75 * 0.5, 0, np.nan], rtol=1e-4)


def test_the_values_of_losses_are_losses():
    table = {
        "state": [0] * 60,
        "action": list("AB") * 30,
        "reward": np.tile([5, 2], 30) + np.arange(60) / 600,
    }
    policy = surefoot.fit(surefoot.read(table, one_step=True), "mle", minimize=True, holdout=0).policy
    assert policy.act([0]).tolist() == ["B"]
    assert policy.values([0])[0] == pytest.approx([5.05, 2.05], abs=0.01)


def test_a_policy_without_values_says_so():
    with pytest.raises(SurefootError, match="holds no values"):
        surefoot.load(FOLDER / "tabular.policy").values(ROWS)


def test_the_verdict_and_the_recipe_are_saved(policy, tmp_path):
    verdict = {"verdict": "likely", "gain": {"estimate": 0.2, "low": 0.1, "high": 0.3}}
    policy.with_verdict(verdict).with_metadata(recipe={"depth": 2}).save(tmp_path / "p")
    metadata = surefoot.load(tmp_path / "p").metadata
    assert (metadata.verdict, metadata.recipe, policy.metadata.verdict) == (verdict, {"depth": 2}, None)
