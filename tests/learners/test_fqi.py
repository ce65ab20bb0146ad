import json
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor

import surefoot
from benchmarks.common import logged, table_of
from surefoot import envs
from surefoot.regress import Regressor
from surefoot.regress import fitted_q as loop
from tests.customers import best_offer, customers, decisions, read_decisions


@pytest.mark.parametrize(
    "options",
    [{"function_class": name} for name in ("auto", "forest", "linear", "random-features", "network")]
    + [{"function_class": Ridge()}, {"method": "tree"}],
    ids=str,
)
def test_every_class_learns_and_is_the_same_once_saved(options, tmp_path):
    if options.get("function_class") == "network" and not find_spec("torch"):
        pytest.skip("needs the torch extra")
    log, rows = read_decisions(decisions(3000)), customers(500, seed=1)
    result = surefoot.fit(log, holdout=0.5, **options)
    result.policy.save(tmp_path / "p")
    loaded = surefoot.load(tmp_path / "p")
    assert np.mean(result.policy.act(rows) == best_offer(rows)) > 0.85
    assert result.verdict == "likely"
    assert np.array_equal(loaded.advise(rows), result.policy.advise(rows))
    assert surefoot.evaluate(loaded, log).judgement.value == result.judgement.value
    json.dumps(result.to_dict(), allow_nan=False)


def test_case_19_huge_constant_and_blank_columns():
    rng = np.random.default_rng(0)
    table = {
        "huge": rng.uniform(1, 2, 2000) * 1e30,
        "constant": np.full(2000, 7.0),
        "gappy": np.where(rng.random(2000) < 0.3, np.nan, rng.normal(size=2000)),
        "action": rng.choice(["A", "B"], 2000),
    }
    table["reward"] = 1.0 * (
        (table["action"] == "B") == ((table["huge"] > 1.5e30) | np.isnan(table["gappy"]))
    )
    result = surefoot.fit(surefoot.read(table, state=["huge", "constant", "gappy"], one_step=True))
    rows = {"huge": [1.2e30, 1.8e30, 1.2e30], "constant": [7, 7, 7], "gappy": [0.0, 0.0, np.nan]}
    assert list(result.policy.act(rows)) == ["A", "B", "B"]
    json.dumps(result.to_dict(), allow_nan=False)


def test_case_21_a_new_process_and_reordered_columns(tmp_path):
    policy, rows = surefoot.fit(read_decisions(decisions(3000)), holdout=0).policy, customers(200, seed=1)
    policy.save(tmp_path / "offer.policy")
    rows[rows.columns[::-1]].to_csv(tmp_path / "rows.csv", index=False)
    command = "from surefoot.cli import main; main()"
    subprocess.run(
        [sys.executable, "-c", command, "act", "offer.policy", "rows.csv", "-o", "out.csv"],
        cwd=tmp_path,
        check=True,
    )
    advised = pd.read_csv(tmp_path / "out.csv")["recommended_action"]
    clear = np.abs(rows["income"] - 50_000) > 3000
    assert list(advised) == list(policy.act(rows))
    assert list(advised[clear]) == list(best_offer(rows)[clear])


def test_support_is_zero_for_far_numbers_new_labels_and_new_blanks():
    policy = surefoot.fit(read_decisions(decisions(3000)), holdout=0).policy
    rows = {
        "income": [40_000, 5e6, 40_000, None],
        "age": [40, 40, 40, 40],
        "region": ["north", "north", "moon", "north"],
        "member": [True] * 4,
    }
    advice = policy.advise(rows)
    assert list(advice.support > 0) == [True, False, False, False]
    assert list(advice.recommended_action[:3]) == ["A", "B", "A"]
    assert len(policy.act({name: [] for name in rows})) == 0


@pytest.mark.parametrize("horizon", [None, 4])
def test_with_the_table_class_it_is_the_plug_in(horizon):
    world = envs.random_rewards(5, states=6, gamma=0.9)
    log = logged(world, world.uniform, 300, seed=0, cut_after=6)
    common = {"gamma": 0.9, "horizon": horizon, "holdout": 0, "stages": "shared"}
    fitted = surefoot.fit(log, "fqi", function_class="table", pessimism=0, **common)
    plug_in = surefoot.fit(log, "mle", **common)
    assert fitted.training["own_estimate"] == pytest.approx(plug_in.training["own_estimate"], rel=1e-5)
    values = [world.value(table_of(result.policy, world), horizon) for result in (fitted, plug_in)]
    assert values[0] == pytest.approx(values[1])


def test_where_a_clock_ends_episodes_the_advice_depends_on_the_step(tmp_path):
    # Saving pays nothing now, and adds 1 to every later step's pay.
    rng, savings, parts = np.random.default_rng(0), np.zeros(1500), []
    for step in range(4):
        saves = rng.random(1500) < 0.5
        state = savings + rng.normal(0, 0.05, 1500)
        columns = {"episode": np.arange(1500), "step": step, "savings": state, "action": saves}
        parts.append(pd.DataFrame(columns | {"reward": savings + 1.5 * ~saves}))
        savings = savings + saves
    result = surefoot.fit(surefoot.read(pd.concat(parts), state="savings"))
    result.policy.save(tmp_path / "p")
    rows = {"savings": [0, 1, 2, 2, 2], "step": [0, 1, 2, 3, 99]}
    assert list(surefoot.load(tmp_path / "p").act(rows)) == [True, True, False, False, False]
    assert result.judgement.value.estimate == pytest.approx(8, abs=0.05)


@pytest.mark.parametrize(
    ("state", "method"),
    [
        (lambda rng: {"id": rng.integers(700, size=200)}, "shrinkage"),
        (lambda rng: {"word": [f"s{n}" for n in rng.integers(10**6, size=200)]}, "shrinkage"),
        (lambda rng: {"dose": rng.choice([0.25, 0.5], 200), "ward": rng.integers(4, size=200)}, "shrinkage"),
        (lambda rng: {"balance": rng.integers(10**6, size=200)}, "fqi"),
        (lambda rng: {"lactate": rng.random(200)}, "fqi"),
        (lambda rng: {name: rng.integers(6, size=200) for name in "abcde"}, "fqi"),
        (lambda rng: {name: rng.integers(6, size=200) for name in "ab"}, "fqi"),
    ],
)
def test_auto_counts_discrete_states_and_fits_the_rest(state, method):
    rng = np.random.default_rng(0)
    columns = state(rng)
    table = columns | {"action": rng.integers(2, size=200), "reward": rng.random(200)}
    assert surefoot.fit(surefoot.read(table, state=list(columns), one_step=True), holdout=0).method == method


@pytest.mark.filterwarnings("ignore:.*not a label that the policy knows")
@pytest.mark.parametrize("rows", [1, 2, 3, 7])
@pytest.mark.parametrize("method", ["fqi", "tree"])
def test_tiny_logs_claim_nothing(rows, method):
    result = surefoot.fit(read_decisions(decisions(rows)), method)
    assert result.verdict == "unproven"
    assert set(result.policy.act(customers(5))) <= set(result.policy.actions)


def test_a_regressor_that_cannot_be_saved_is_refused_before_the_log_is_read(tmp_path):
    with pytest.raises(surefoot.SurefootError, match="could not be saved"):
        surefoot.fit("no such file.csv", function_class=KNeighborsRegressor())
    unsaved = Regressor(KNeighborsRegressor(), savable=False)
    policy = surefoot.fit(read_decisions(decisions(300)), function_class=unsaved).policy
    with pytest.raises(surefoot.SurefootError, match="only arrays"):
        policy.save(tmp_path / "p")
    assert not list(tmp_path.iterdir())


def test_a_fit_that_does_not_converge_says_so(monkeypatch):
    monkeypatch.setattr(loop, "MAX_ITERATIONS", 1)
    world = envs.random_rewards(5, gamma=0.95)
    result = surefoot.fit(logged(world, world.uniform, 100, seed=0), function_class="linear", gamma=0.95)
    assert any("did not converge" in warning for warning in result.warnings)


def test_a_lone_observation_gets_the_action_that_it_gets_in_a_table():
    policy = surefoot.fit(
        surefoot.read(decisions(1000), state=["income", "age"], one_step=True), holdout=0
    ).policy
    rows = customers(50, seed=1)[["income", "age"]].to_numpy(dtype=float)
    rows[0, 1] = np.nan
    assert [policy.act(row)[0] for row in rows] == list(policy.act(rows))
    with pytest.raises(surefoot.SurefootError, match="not finite"):
        policy.act(np.array([np.inf, 40.0]))


def test_changes_are_told_by_group_and_never_by_person():
    table = decisions(3000)
    table["action"] = np.where(np.arange(3000) % 4, "A", table["action"])
    table["reward"] = 1.0 * (table["action"] == best_offer(table))
    (change,) = surefoot.fit(read_decisions(table)).changes.largest
    assert change.state.startswith("income > ")
    assert (change.usual, change.advised) == ("A", "B")
