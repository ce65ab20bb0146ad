"""The checks where no state recurs."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import surefoot
from benchmarks.checks import later_worlds, worlds
from benchmarks.checks.real_valued import checked
from surefoot.diagnostics.neighbours import nearest_strangers


@pytest.mark.parametrize("world", (CLEAN := worlds.CLEAN | later_worlds.CLEAN))
def test_clean_worlds_pass(world):
    runs = [checked(CLEAN[world], episodes, seed)[0] for seed, episodes in enumerate((150, 150, 600))]
    assert [check.message for checks in runs for check in checks.values() if check.failed] == []


def cart(rng, n):
    """The log shows where it is, but not how fast it goes. The driver sees both."""

    def move(x, a):
        speed = 0.9 * x[:, 2] + 0.2 * (a - 0.5) + 0.2 * rng.normal(size=len(x))
        return np.column_stack([x[:, 0] + 0.3 * speed, rng.normal(size=len(x)), speed])

    def pay(x, a, after):
        return -(after[:, 0] ** 2)

    start = rng.normal(size=(n, 3))
    return worlds.rollout(rng, start, 6, lambda x: worlds.coin(rng, -x[:, 0] - x[:, 2]), pay, move, shown=2)


@pytest.mark.parametrize(
    ("world", "breaks", "column"),
    [(worlds.late_effect, "model", "action[-1]"), (cart, "ignorability", "x0[-1]")],
)
def test_the_missing_past_is_named_and_history_mends_it(world, breaks, column):
    check = checked(world, 400, 0)[0]["markov"]
    assert (check.breaks, check.history) == (breaks, 1) and column in check.columns
    assert "--history 1 mends it" in check.message


@pytest.mark.parametrize("sways", [0, 1])
def test_a_hidden_trait_confounds_only_if_it_sways_the_actions(sways):
    check = checked(lambda rng, n: worlds.hidden_trait(rng, n, sways), 600, 0)[0]["markov"]
    assert (check.sways_actions, check.breaks) == (sways, "ignorability" if sways else "model")


def test_a_trend_that_practice_follows_is_found():
    """Case 39, with real-valued columns."""
    check = checked(worlds.BROKEN["trend and new practice"], 2000, 0)[0]["drift"]
    assert (check.breaks, check.sways_actions) == ("comparison", True)


def one_step(action, reward, x, **options):
    table = {f"x{c}": column for c, column in enumerate(x)}
    log = surefoot.read(
        table | {"action": action, "reward": reward}, state=list(table), one_step=True, **options
    )
    return surefoot.inspect(log).to_dict()["checks"]


def test_propensities_show_what_the_state_lacks():
    random = np.random.default_rng(0)
    *x, hidden = random.normal(size=(4, 3000))
    chance = worlds.sigmoid(x[0] + hidden).clip(0.1, 0.9)
    treated = random.random(3000) < chance
    table = {"a": x[0], "b": x[1], "action": treated, "reward": random.normal(hidden)}
    table["p"] = np.where(treated, chance, 1 - chance)
    log = surefoot.read(table, state=["a", "b"], one_step=True, propensity="p")
    check = surefoot.inspect(log).to_dict()["checks"]["markov"]
    assert (check["cause"], check["breaks"]) == ("propensity", "ignorability")


def test_a_copy_of_the_reward_is_a_leak_and_a_strong_cause_is_not():
    random = np.random.default_rng(0)
    x, action = random.normal(size=(3, 1000)), random.integers(2, size=1000)
    reward = 3 * x[0] + 0.5 * action + 0.3 * x[1] + random.normal(0, 0.05, 1000)
    assert one_step(action, reward, x)["leak"]["status"] == "passed"
    reward = random.normal(x[0] + action)
    assert one_step(action, reward, [*x, np.exp(reward)])["leak"]["columns"] == ["x3"]


@pytest.mark.parametrize("amount", [False, True])
@pytest.mark.parametrize(("noise", "status"), [(0, "failed"), (1, "passed")])
def test_a_rule_that_is_never_broken_leaves_no_overlap(amount, noise, status):
    random = np.random.default_rng(0)
    x = random.normal(size=(5, 2000))
    score = x[0] - x[1] + 0.5 * x[2] + noise * random.normal(size=2000)
    assert (
        one_step(score if amount else score > 0, random.normal(size=2000), x)["overlap"]["status"] == status
    )


def test_neighbours_are_the_nearest_of_other_clusters():
    points, cluster = np.random.default_rng(0).normal(size=(150, 3)), np.arange(150) // 5
    distance = ((points[:, None] - points) ** 2).sum(axis=2) + 1e9 * (cluster[:, None] == cluster)
    assert (nearest_strangers(points, cluster, 3) == distance.argsort(axis=1)[:, :3]).all()


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.sampled_from([2, 7, 40, 300]), st.integers(1, 40), st.integers(0, 2))
def test_odd_logs_give_answers_and_no_numerical_warnings(seed, rows, length, history):
    random = np.random.default_rng(seed)

    def column():
        values = random.normal(size=rows)
        kinds = [
            values,
            1e30 * values,
            0 * values,
            values > 2,
            np.cumsum(values),
            np.exp(8 * values),
            values.round(),
        ]
        return 1.0 * kinds[random.integers(len(kinds))]

    table = {
        name: np.where(random.random(rows) < random.choice([0, 0.5, 1]), np.nan, column()) for name in "ab"
    }
    table |= {
        "c": random.normal(size=rows),
        "d": random.integers(random.choice([1, 3, 30]), size=rows).astype(str),
    }
    table |= {
        "episode": np.arange(rows) // length,
        "action": random.integers(random.choice([1, 2, 12]), size=rows),
    }
    table["reward"] = np.where(
        (random.random(rows) < random.choice([0, 0.6])) & (np.arange(rows) > 0), np.nan, column()
    )
    log = surefoot.read(
        table, state=list("abcd"), missing_reward="model", reward_is="per-row", history=history * (length > 1)
    )
    with np.errstate(all="raise", under="ignore"):
        checks = surefoot.inspect(log, gamma=0.9).to_dict()["checks"]
    assert all(check["p_value"] is None or 0 <= check["p_value"] <= 1 for check in checks.values())
