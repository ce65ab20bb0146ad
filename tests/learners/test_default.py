"""The default learner on tables, against worlds whose truth is known."""

import numpy as np
import pytest

import surefoot
from benchmarks.real_valued.advantages import coverage
from benchmarks.real_valued.learners import default_policy
from benchmarks.real_valued.references import near_best
from benchmarks.worlds import WORLDS, base
from surefoot import envs


@pytest.fixture(autouse=True)
def few_episodes(monkeypatch):
    monkeypatch.setattr(base, "EPISODES", 1000)


def learned(table, gamma=1.0, **roles):
    from surefoot.core.settings import Settings
    from surefoot.learners.registry import Recipe, learn
    from surefoot.policy import PolicyMetadata

    log = surefoot.read(table, **roles)
    return learn(log, Recipe("fqi"), Settings(gamma), PolicyMetadata.of(log, "fqi", gamma, None))


@pytest.mark.parametrize(
    ("name", "episodes", "share"),
    [
        ("Linear", 2000, 0.9),
        ("Thresholds", 4000, 0.85),
        ("Curved", 4000, 0.85),
        ("Stores", 6000, 0.8),
        ("Categories", 6000, 0.85),
        ("Expert", 400, 0.3),
        ("Dose", 1000, 0.85),
        ("Catalogue", 6000, 0.6),
    ],
)
def test_it_closes_most_of_the_gap_and_is_the_same_once_saved(name, episodes, share, tmp_path):
    world = WORLDS[name]()
    policy = default_policy(world, world.draw(episodes, 0))
    assert world.value(policy.act) - world.value() > share * (world.value(near_best(world)) - world.value())
    policy.save(tmp_path / "saved")
    rows = world.start(200, np.random.default_rng(1))
    np.testing.assert_array_equal(surefoot.load(tmp_path / "saved").values(rows), policy.values(rows))


@pytest.mark.parametrize("name", ["Stock", "Glucose"])
def test_a_small_log_of_a_narrow_logger_does_not_lead_it_astray(name):
    world = WORLDS[name]()
    values = [world.value(default_policy(world, world.draw(200, seed)).act) for seed in range(3)]
    assert min(values) > world.value()


def test_with_nothing_to_go_by_it_mostly_advises_what_is_usually_done():
    shares = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=600)
        usual = np.where(x > 0, "A", "B")
        action = np.where(rng.random(600) < 0.85, usual, rng.choice(list("ABC"), 600))
        table = {"state": x, "action": action, "reward": rng.normal(size=600)}
        shares.append(np.mean(learned(table, one_step=True).policy.act(table) == usual))
    assert np.mean(shares) > 0.8


def test_an_amount_stays_within_what_like_cases_got():
    """More is always better, and the log holds large amounts, but only for large x."""
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 20, 3000)
    dose = x + rng.normal(size=3000)
    table = {"state": x, "action": dose, "reward": dose + rng.normal(size=3000)}
    inner = np.linspace(1, 15, 50)
    beyond = learned(table, one_step=True).policy.act({"state": inner}) - inner
    assert 0.5 < beyond.min() < beyond.max() < 3.5


def test_states_that_differ_at_random_use_their_own_counts():
    rng = np.random.default_rng(0)
    means, (u, v), action = (
        rng.normal(0, 0.5, (8, 8, 3)),
        rng.integers(8, size=(2, 2000)),
        rng.integers(3, size=2000),
    )
    table = {"u": u, "v": v, "action": action, "reward": means[u, v, action] + rng.normal(size=2000)}
    advised = learned(table, state=["u", "v"], one_step=True).policy.act(table)
    assert means[u, v, advised].mean() > 0.7 * means.max(axis=2).mean()


def test_an_effect_that_shows_only_in_a_later_outcome_is_credited():
    """Many weak effects of the first action reach the outcome only through the state's record of it."""
    rng = np.random.default_rng(0)
    x, first, second = rng.normal(size=(8, 400)), rng.choice(["A", "B"], 400), rng.choice(["C", "D"], 400)
    effect = 0.1 * x.sum(axis=0)
    table = {f"x{c}": np.tile(column, 2) for c, column in enumerate(x)} | {
        "first": np.append(["none"] * 400, first)
    }
    roles = {
        "episode": np.tile(np.arange(400), 2),
        "step": np.repeat([0, 1], 400),
        "action": np.append(first, second),
    }
    reward = np.append(np.zeros(400), np.where(first == "B", effect, -effect) + rng.normal(size=400))
    advised = learned(table | roles | {"reward": reward}, state=list(table)).policy.act(table | roles)
    assert np.mean((advised[:400] == "B") == (effect > 0)) > 0.75


def test_case_32_a_cost_is_not_put_off_past_the_longest_episode():
    """Always patching is worth −144, though no logged episode lasts long enough to show it."""
    rng, rows = np.random.default_rng(0), []
    for episode in range(4000):
        ends = False
        while not ends:
            repairs = rng.random() < 0.5
            ends = repairs or rng.random() < 0.04
            rows.append(
                (
                    episode,
                    rng.normal(),
                    "repair" if repairs else "patch",
                    -100 if repairs else -120 if ends else -1,
                    ends,
                )
            )
    table = dict(zip(["episode", "state", "action", "reward", "terminal"], map(np.array, zip(*rows))))
    found = learned(table)
    assert np.mean(found.policy.act(table) == "repair") > 0.95
    assert found.training["own_estimate"] == pytest.approx(-100, abs=1)


def test_case_7_an_action_that_never_ended_has_no_endless_value():
    rng = np.random.default_rng(0)
    ends = rng.random(2000) < 0.4
    ends[-1] = True
    episode = np.cumsum(ends) - ends
    table = {"episode": episode, "state": rng.normal(size=2000), "action": ends, "reward": np.ones(2000)}
    assert learned(table | {"terminal": ends}).training["own_estimate"] <= np.bincount(episode).max()


@pytest.mark.parametrize("iterations", [1, 3, 10])
def test_k_iterations_are_k_steps_of_value_iteration(iterations):
    world = envs.random_rewards(2, states=5, gamma=0.9)
    table = world.draw(world.uniform, 200, 0, 10_000)
    common = {"gamma": 0.9, "holdout": 0, "stages": "shared"}
    fitted = surefoot.fit(table, function_class="table", pessimism=0, iterations=iterations, **common)
    exact = surefoot.fit(table, "mle", horizon=iterations, **common)
    assert fitted.training["iterations"] == iterations
    assert fitted.training["own_estimate"] == pytest.approx(exact.training["own_estimate"])


@pytest.mark.parametrize(("name", "episodes"), [("Linear", 3000), ("Trial", 2000)])
def test_the_advantages_interval_covers_and_shows_gains(name, episodes):
    found = coverage(name, episodes, range(4))
    assert float(found["covered"]) > 0.9
    assert float(found["gains shown"]) > 0.35
