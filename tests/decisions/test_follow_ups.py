"""What-if rules, segments, costs, losses and the best constant action, against known truth."""

import numpy as np
import pytest

import surefoot
from benchmarks.decisions.costed import outreach
from benchmarks.decisions.what_ifs import CASES, covers
from benchmarks.worlds import WORLDS


def world_log(name, episodes):
    world = WORLDS[name](0)
    return surefoot.read(world.draw(episodes, 0), state=world.state_names())


@pytest.mark.parametrize("name", [name for name in CASES if name.startswith(("Loans", "Fert"))])
def test_what_if_and_segment_intervals_cover(name):
    """Ten runs catch only a gross fault. `benchmarks.decisions.what_ifs` measures the rate."""
    case = CASES[name]._replace(episodes=800)
    gain, by_segment = case.truth()
    results = [case.judged(seed).to_dict() for seed in range(10)]
    assert sum(covers(result["gain"], gain) for result in results) >= 8
    held = [all(covers(s["gain"], by_segment[s["where"]]) for s in result["segments"]) for result in results]
    assert sum(held) >= 8


@pytest.mark.parametrize(
    ("log", "rule", "by"),
    [
        (lambda: outreach().log(300, 0), lambda row: None, "level"),
        (lambda: world_log("Ring", 300), {"x0": ["> 99"], "action": [1]}, "x1"),
        (lambda: world_log("Fishery", 150), lambda row: "+0%", "price"),
    ],
)
def test_a_rule_that_changes_nothing_gains_exactly_nothing(log, rule, by):
    found = surefoot.evaluate(rule, log(), otherwise="logged", by=by).to_dict()
    nothing = {"estimate": 0, "low": 0, "high": 0}
    assert (found["gain"], found["verdict"]) == (nothing, "unproven")
    assert [segment["gain"] for segment in found["segments"]] == [nothing] * len(found["segments"])


def test_a_segment_that_loses_is_named():
    rng = np.random.default_rng(0)
    region, action = rng.choice(["north", "south", "west"], 3000), rng.integers(2, size=3000)
    reward = action * np.where(region == "west", -1, 1) + rng.normal(size=3000)
    log = surefoot.read({"region": region, "action": action, "reward": reward}, state="region", one_step=True)
    result = surefoot.evaluate(lambda row: 1, log, by="region")
    for segment, truth in zip(result.to_dict()["segments"], (0.5, 0.5, -0.5), strict=True):
        assert covers(segment["gain"], truth)
    assert "worse than today for region=west" in " ".join(repr(result).split())


@pytest.mark.parametrize("measured", [False, True])
def test_both_sides_costs_are_covered(measured):
    world = outreach(measured)
    result = surefoot.fit(world.log(500, 1))
    cost = result.to_dict()["cost"]
    assert covers(cost["logged"], world.following(world.logger)[1])
    assert covers(cost["policy"], world.truth(result.policy)[1])
    assert cost["policy"]["high"] - cost["policy"]["low"] < 1


@pytest.mark.parametrize("holdout", ["auto", 0.5])
def test_losses_give_the_mirror_image_of_rewards(holdout):
    table, rows = outreach().table(1000, 0), {"level": np.arange(8), "step": np.zeros(8, dtype=int)}
    up, down = (
        surefoot.fit(
            surefoot.read(table | {"reward": sign * table["reward"]}, state="level", cost="cost"),
            minimize=sign < 0,
            reward_range=sorted((-6 * sign, 9 * sign)),
            holdout=holdout,
            by="level",
        )
        for sign in (1, -1)
    )
    gains, losses = up.to_dict(), down.to_dict()
    for key in ("verdict", "gain", "segments", "best_constant", "cost"):
        assert losses[key] == gains[key]
    for key in ("logged", "policy"):
        assert (losses[key]["low"], losses[key]["high"]) == (-gains[key]["high"], -gains[key]["low"])
    assert down.policy.values(rows) == pytest.approx(-up.policy.values(rows))


def test_the_best_constant_is_found_and_the_lead_over_it_covered():
    rng = np.random.default_rng(0)
    x, action = rng.uniform(-1, 1, 2000), rng.choice(["a", "b", "c"], 2000, p=[0.5, 0.25, 0.25])
    reward = np.select([action == "b", action == "c"], [0.3 + x, -0.2]) + rng.normal(0, 0.5, 2000)
    log = surefoot.read({"x": x, "action": action, "reward": reward}, state="x", one_step=True)
    constant = surefoot.evaluate(lambda row: "b" if row["x"] > -0.3 else "a", log).to_dict()["best_constant"]
    assert constant["action"] == "b"
    assert constant["gain"]["low"] > 0
    assert covers(constant["gain"], 0.7**2 / 4)
    assert surefoot.evaluate(lambda row: "b", log).to_dict()["best_constant"]["gain"]["high"] == 0


def test_the_best_constant_is_on_offer_at_every_step():
    rng, step = np.random.default_rng(0), np.tile([0, 1], 400)
    action = np.where(rng.random(800) < 0.5, "wait", np.where(step == 0, "start", "boost"))
    table = {
        "episode": np.arange(800) // 2,
        "step": step,
        "state": rng.integers(3, size=800),
        "action": action,
    }
    result = surefoot.fit(table | {"reward": 2.0 * (action == "boost") + rng.normal(size=800)})
    assert result.to_dict()["best_constant"]["action"] == "wait"
