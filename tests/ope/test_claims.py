"""Logs that tempt a false claim of a gain, under default settings, and some with a real one."""

import numpy as np
import pytest
from pytest import approx
from sklearn.linear_model import LinearRegression, LogisticRegression

import surefoot
from benchmarks.verdicts import worlds
from surefoot import envs
from surefoot.core.arrays import TERMINATED
from tests.tables import advice, bandit

CLAIMS = ("certified", "likely")


def verdicts(world, episodes, seeds):
    return [surefoot.fit(world.log(episodes, np.random.default_rng(seed))).verdict for seed in range(seeds)]


@pytest.mark.parametrize(
    ("make", "episodes", "seeds"),
    [
        (worlds.branches, 5000, 2),
        (worlds.abnormal_signs, 300, 5),
        (worlds.abnormal_signs, 1000, 5),
        (worlds.abnormal_signs_over_time, 300, 3),
        (worlds.product, 1000, 5),
        (worlds.kang_schafer, 1000, 5),
    ],
)
def test_confounding_that_the_state_explains_gives_no_claim(make, episodes, seeds):
    """Cases 27 to 30."""
    assert not set(verdicts(make(), episodes, seeds)) & set(CLAIMS)


def test_a_jump_in_a_product_of_columns_leaves_little_bias():
    """No action matters, so the true gain is 0. Smooth features alone leave about 0.025."""
    logs = (worlds.triage().log(20_000, np.random.default_rng(seed)) for seed in range(3))
    found = [surefoot.evaluate(lambda rows: np.full(len(rows["x0"]), "a"), log, batch=True) for log in logs]
    assert abs(np.mean([each.judgement.gain.estimate for each in found])) < 0.012


def test_a_real_gain_shows_and_its_interval_narrows():
    """Case 31: the best policy gains 0.29."""
    world = worlds.mild_confounding()
    small, large = (surefoot.fit(world.log(n, np.random.default_rng(0))).judgement for n in (1000, 16_000))
    assert (small.verdict, small.judged_by) == ("likely", "cross-fitting")
    assert large.gain.low < 0.29 < large.gain.high
    assert large.gain.high - large.gain.low < 0.4 * (small.gain.high - small.gain.low)


def test_noise_gives_no_claim():
    """Case 13, where each fold's winner is most likely to be another fold's luck."""
    names, claims = [f"x{column}" for column in range(30)], 0
    for seed in range(12):
        rng = np.random.default_rng(seed)
        table = dict(zip(names, rng.normal(size=(30, 500))))
        table |= {"action": rng.integers(20, size=500).astype(str), "reward": rng.integers(2, size=500)}
        log = surefoot.read(table, state=names, one_step=True, propensity=0.05 if seed % 2 else None)
        claims += surefoot.fit(log, seed=seed).verdict in CLAIMS
    assert claims <= 1


def test_the_best_of_many_useless_arms_gives_no_claim():
    logs = (
        bandit(rng.integers(20, size=1000).astype(str), rng.normal(size=1000))
        for rng in map(np.random.default_rng, range(100))
    )
    assert sum(surefoot.fit(log).verdict in CLAIMS for log in logs) <= 5


@pytest.mark.parametrize("blurred", [False, True])
def test_costs_put_off_past_the_longest_episode_still_count(blurred):
    """Case 32: always patching is worth -144, though no logged episode lasts long enough to show it."""
    outcomes = [[(1, TERMINATED, -100)], [(0.96, 0, -1), (0.04, TERMINATED, -120)]]
    world = envs.World.of(lambda state, action: outcomes[action], 2, np.ones(1))
    table = world.draw(world.uniform, 6000, 0)
    table["state"] = blurred * np.random.default_rng(0).random(len(table["state"]))
    patching = surefoot.evaluate(lambda row: 1, table)
    assert patching.judgement.value.low < -144 < patching.judgement.value.high
    assert patching.verdict == "worse"
    assert advice(surefoot.fit(table, holdout=0), 0.5 * blurred) == 0


def test_a_policy_that_pays_for_ever_is_not_preferred_to_a_dear_ending():
    outcomes = [[(1, TERMINATED, -100)], [(1, 0, -1)]]
    world = envs.World.of(lambda state, action: outcomes[action], 2, np.ones(1))
    assert surefoot.evaluate({0: 1}, world.draw(world.uniform, 1000, 0)).verdict not in CLAIMS


@pytest.mark.parametrize("blurred", [False, True])
@pytest.mark.parametrize(("early", "late", "gamma"), [(0.9, 0.1, 0.9), (0.1, 0.9, 0.99)])
def test_practice_that_changes_with_the_step_is_worth_its_returns(early, late, gamma, blurred):
    """Case 33: a steady rule that is a little worse than practice gets no claim."""
    rng, (episode, step) = np.random.default_rng(0), np.indices((300, 24)).reshape(2, -1)
    care = 1 * (rng.random(len(step)) < np.where(step < 6, early, late))
    table = {"episode": episode, "step": step, "state": blurred * rng.random(len(step)), "action": care}
    table |= {"reward": care + rng.normal(0, 0.3, len(step)), "terminal": step < 0}
    share = early + (late - early) * gamma**6
    steady = surefoot.evaluate(lambda row: [1.02 - share, share - 0.02], table, gamma=gamma, delta=0.01)
    assert steady.logged.low < share / (1 - gamma) < steady.logged.high
    assert steady.logged.estimate == approx(share / (1 - gamma), rel=0.04)
    assert steady.verdict not in CLAIMS


def test_whole_schools_are_no_independent_evidence():
    """Case 36."""
    claims = 0
    for rng in map(np.random.default_rng, range(10)):
        school = np.arange(4000) // 100
        table = {"school": school, "x": rng.normal(size=4000), "action": rng.integers(2, size=40)[school]}
        table["reward"] = rng.normal(size=40)[school] + rng.normal(size=4000)
        claims += (
            surefoot.fit(surefoot.read(table, state="x", group="school", one_step=True)).verdict in CLAIMS
        )
    assert claims <= 1


@pytest.mark.parametrize(("horizon", "cut_after"), [(None, 1000), (None, 3), (3, 1000), (12, 4)])
def test_fitted_estimates_match_exact_values(horizon, cut_after):
    """A discrete world's log, blurred so that no state ever recurs."""
    world = envs.random_rewards(1, states=6, ending=0.15, gamma=0.9)
    table, best = world.draw(world.uniform, 2000, 0, cut_after), world.optimal_q.argmax(axis=1)
    table["state"] = table["state"] + np.random.default_rng(0).uniform(-0.2, 0.2, len(table["state"]))
    found = surefoot.evaluate(
        lambda rows: best[np.round(rows["state"]).astype(int)],
        table,
        gamma=0.9,
        horizon=horizon,
        batch=True,
        delta=0.01,
    )
    truth, value = world.value(np.eye(world.actions)[best], horizon), found.judgement.value
    assert value.low <= truth <= value.high < value.low + 0.5 * abs(truth)
    assert found.logged.low <= world.value(world.uniform, horizon) <= found.logged.high


def test_one_long_trajectory_is_valued_from_the_states_it_shows():
    world = envs.random_rewards(1, states=6, ending=0.0, gamma=0.8)
    table = world.draw(world.uniform, 1, 0, cut_after=6000)
    values = np.linalg.solve(np.eye(6) - 0.8 * world.transitions.mean(axis=1), world.rewards.mean(axis=1))
    noise = np.random.default_rng(0).uniform(-0.2, 0.2, 6000)
    result = surefoot.fit(table | {"state": table["state"] + noise}, gamma=0.8)
    assert result.logged.low <= values[table["state"]].mean() <= result.logged.high
    assert result.judgement.value.estimate == approx(
        world.optimal_q.max(axis=1)[table["state"]].mean(), rel=0.1
    )


def test_a_trial_is_never_judged_more_loosely_than_by_plain_weighting():
    log = worlds.two_stage_trial().log(400, np.random.default_rng(0))
    found = surefoot.evaluate(lambda row: "ab"[row["x3"] > 0], log, all_estimators=True).judgement
    assert found.value.high - found.value.low <= found.estimators["is"].high - found.estimators["is"].low


def test_the_users_own_models_are_used():
    log = worlds.mild_confounding().log(1000, np.random.default_rng(0))
    models = {"outcome_model": LinearRegression(), "propensity_model": LogisticRegression()}
    own, usual = (surefoot.evaluate(lambda row: "b", log, **given).judgement.gain for given in (models, {}))
    assert own != usual and own.low < 0.25 < own.high
    with pytest.raises(surefoot.SurefootError, match="propensity_model"):
        surefoot.fit(log, propensity_model=LinearRegression())
