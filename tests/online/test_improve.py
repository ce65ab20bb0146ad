"""`improve` as users meet it: any space, its log, resuming, and bad input."""

import json
import subprocess
import sys
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import surefoot
from benchmarks.common import table_of
from surefoot import SurefootError
from surefoot.cli import main
from surefoot.core.progress import listening
from surefoot.envs import river_swim
from surefoot.envs.gyms import WorldEnv
from tests.online.worlds import toy_text

RIVER = "surefoot/RiverSwim-v0"


class Guess(gymnasium.Env):
    """One step: say 5 or 6, for whether the observation's `key` is above 0."""

    action_space = spaces.Discrete(2, start=5)

    def __init__(self, space, key):
        self.observation_space, self.key = space, key

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.observation_space.seed(seed)
        self.seen = self.observation_space.sample()
        return self.seen, {}

    def step(self, action):
        return self.seen, float(action == 5 + (self.key(self.seen) > 0)), True, False, {}


class Failing(WorldEnv):
    def __init__(self, steps):
        super().__init__(river_swim())
        self.left, self.actions = steps, []

    def step(self, action):
        if len(self.actions) == self.left:
            raise KeyboardInterrupt
        self.actions.append(action)
        return super().step(action)


@pytest.mark.parametrize(
    ("space", "key"),
    [
        (spaces.Discrete(4, start=-1), int),
        (spaces.MultiDiscrete([2, 3], start=[4, -1]), lambda seen: seen[1]),
        (spaces.Tuple([spaces.Discrete(3), spaces.MultiBinary(2)]), lambda seen: seen[1][0]),
        (spaces.Box(-1, 1, (2, 2)), lambda seen: seen[1, 0]),
        (spaces.Dict(z=spaces.Discrete(2), state=spaces.Discrete(2)), lambda seen: seen["z"]),
        (spaces.Dict(a=spaces.Discrete(2), b=spaces.Box(-1, 1, (1, 2))), lambda seen: seen["b"][0, 1]),
    ],
)
def test_it_learns_in_any_space(space, key, tmp_path):
    result = surefoot.improve(Guess(space, key), episodes=150, check=100, save=tmp_path / "log.csv")
    assert result.policy.actions == [5, 6]
    assert result.to_dict()["policy"]["estimate"] > 0.9
    result.policy.save(tmp_path / "guess.policy")
    policy, observations = surefoot.load(tmp_path / "guess.policy"), [space.sample() for _ in range(20)]
    assert np.mean([policy.act(seen)[0] == 5 + (key(seen) > 0) for seen in observations]) >= 0.8  # case 60
    again = surefoot.improve(Guess(space, key), episodes=150, save=tmp_path / "log.csv")
    assert all(np.array_equal(again.table[name], column) for name, column in result.table.items())


@pytest.mark.parametrize(("name", "episodes"), [("FrozenLake-v1", 600), ("CliffWalking-v1", 50)])
def test_toy_text_is_solved_and_the_check_covers_the_truth(name, episodes):
    world, result = toy_text(name), surefoot.improve(name, episodes=episodes, check=100, delta=0.001)
    policy, check = table_of(result.policy, world), result.to_dict()["policy"]
    assert world.value(policy) == pytest.approx(world.optimum, rel=0.05)
    if name == "FrozenLake-v1":
        assert check["low"] <= world.value(policy, 100) <= check["high"]
    else:  # nothing varies, and no sample can show that nothing ever does
        assert (check["estimate"], check["low"]) == (pytest.approx(world.value(policy)), None)
        assert "the same in each" in str(result)


@pytest.mark.parametrize("episodes", [5, 30])
def test_the_checks_interval_covers_a_skewed_mean(episodes):
    result, random = surefoot.improve(RIVER, episodes=1), np.random.default_rng(0)
    samples = 1.0 * (random.random((400, episodes)) < 0.9)
    checks = [replace(result, checked=sample).to_dict()["policy"] for sample in samples]
    assert sum(c["low"] is not None and not c["low"] <= 0.9 <= c["high"] for c in checks) <= 0.05 * 400


def test_an_observation_may_come_with_its_step():
    policy = surefoot.improve(RIVER, episodes=200, gamma=1).policy
    assert [policy.act({"observation": 0, "step": step})[0] for step in (0, 19)] == [1, 0]
    with pytest.raises(SurefootError, match="step"):
        policy.act(0)
    with pytest.raises(SurefootError, match="is not an observation"):
        policy.act({"observation": (0, 1), "step": 0})


def test_nothing_is_claimed_without_a_check():
    result = surefoot.improve(RIVER, episodes=5)
    assert result.to_dict()["policy"] is None
    assert "has not been measured" in str(result)


def test_propensities_are_the_true_chances():
    rows = surefoot.improve(RIVER, episodes=300, epsilon=0.4).rows
    assert set(rows["propensity"].round(9)) == {0.2, 0.8}
    for action in (0, 1):  # Horvitz and Thompson: weighted, each action is taken once a row
        assert np.mean((rows["action"] == action) / rows["propensity"]) == pytest.approx(1, abs=0.08)


@pytest.mark.parametrize("name", ["log.csv", "log.parquet", "log.jsonl"])
def test_its_log_is_ordinary_and_known_to_be_adaptive(name, tmp_path):
    result = surefoot.improve(RIVER, episodes=30, save=tmp_path / name)
    log = surefoot.read(tmp_path / name)
    assert log.adaptive
    assert np.allclose(log.returns(0.99), result.returns)
    assert "through the logger" in " ".join(surefoot.fit(log, gamma=0.9).to_dict()["assumptions"])
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize("killed", [False, True])
def test_an_interrupted_run_resumes_with_every_row(killed, tmp_path):
    path, env = tmp_path / "log.csv", Failing(205)
    with pytest.raises(KeyboardInterrupt):
        surefoot.improve(env, episodes=30, save=path)
    assert surefoot.read(path).action.tolist() == env.actions
    if killed:  # no log was written, and the journal ends in part of a row
        path.unlink()
        with (tmp_path / "log.csv.journal").open("ab") as journal:
            journal.write(b"torn")
    result = surefoot.improve(rest := Failing(None), episodes=30, save=path)
    assert (result.resumed, len(rest.actions)) == (11, 19 * 20)
    assert surefoot.read(path).action.tolist() == env.actions + rest.actions


def test_a_resumed_run_remembers_what_it_learned(tmp_path):
    surefoot.improve("CliffWalking-v1", episodes=60, save=tmp_path / "log.csv", epsilon=0)
    result = surefoot.improve("CliffWalking-v1", episodes=65, save=tmp_path / "log.csv", epsilon=0)
    assert result.returns[60:].mean() > -20 > result.returns[:5].mean()


def test_it_overwrites_neither_its_input_nor_another_file(tmp_path):
    surefoot.improve(RIVER, episodes=3, save=(ours := tmp_path / "ours.csv"))
    (theirs := tmp_path / "theirs.csv").write_text("episode,state,action,reward\n1,0,1,0\n")
    before = ours.read_bytes(), theirs.read_bytes()
    with pytest.raises(SurefootError, match="is an input"):
        surefoot.improve(RIVER, ours, 5, save=ours)
    for env, path in (RIVER, theirs), ("CartPole-v1", ours):
        with pytest.raises(SurefootError, match="not a log that improve gathered"):
            surefoot.improve(env, episodes=5, save=path)
    assert (ours.read_bytes(), theirs.read_bytes()) == before


def test_it_does_not_carry_on_with_another_environments_rows(tmp_path):
    surefoot.improve("FrozenLake-v1", episodes=3, save=tmp_path / "log.csv")
    with pytest.raises(SurefootError, match="was gathered in FrozenLake-v1"):
        surefoot.improve("FrozenLake8x8-v1", episodes=5, save=tmp_path / "log.csv")


def test_a_seed_settles_the_run_and_progress_is_announced():
    heard = []
    with listening(lambda task, share: heard.append((task, share))):
        first, again, other = (surefoot.improve(RIVER, episodes=20, seed=seed).rows for seed in (1, 1, 2))
    assert first.tobytes() == again.tobytes() != other.tobytes()
    assert ("Exploring", 0.5) in heard


def one_row(**changes):
    return {"episode": [0], "state": [0], "action": [0], "reward": [0.0]} | changes


@pytest.mark.parametrize(
    ("env", "options", "message"),
    [
        ("Nowhere-v0", {}, "cannot make the environment"),
        (3, {}, "expected a Gymnasium environment"),
        ("Pendulum-v1", {}, "Discrete actions"),
        ("CliffWalking-v1", {"gamma": 1}, "no time limit"),
        ("CliffWalking-v1", {"reward_range": (0, 1)}, "but a reward was -1"),
        ("CartPole-v1", {"log": one_row()}, "4 in all, but has 1"),
        ("CartPole-v1", {"bonus": "hoeffding"}, "has no bonus"),
        (RIVER, {"episodes": 0}, "episodes must be"),
        (RIVER, {"epsilon": 2}, "epsilon must be"),
        (RIVER, {"check": 1}, "check must be"),
        (RIVER, {"constants": "theory"}, "reward_range must be"),
        (RIVER, {"save": "log.xlsx"}, "must end in"),
        (RIVER, {"log": one_row(state=[6])}, "state=6"),
        (RIVER, {"log": one_row(action=["left"])}, 'the action "left"'),
        (Guess(spaces.Text(3), len), {}, "an observation must be"),
    ],
)
def test_bad_input_is_explained(env, options, message):
    with pytest.raises(SurefootError, match=message):
        surefoot.improve(env, **{"episodes": 3} | options)


def test_the_command_saves_a_policy_and_replaces_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["improve", RIVER, "--episodes", "60"]) == 0
    capsys.readouterr()
    assert main(["improve", RIVER, "--log", "surefoot-RiverSwim-v0.csv", "--episodes", "5", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert (printed["episodes"], printed["logged_rows"], printed["resumed_episodes"]) == (5, 1200, 0)
    assert surefoot.load("surefoot-RiverSwim-v0-2.policy").act({"state": range(6)}).tolist() == [1] * 6
    assert main(["improve", RIVER, "-o", "same.csv", "--save", "same.csv"]) == 1


def test_the_same_command_resumes(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    envs = iter([Failing(100), Failing(None)])
    monkeypatch.setattr(gymnasium, "make", lambda name: next(envs))
    assert main(["improve", "Mine-v0", "--episodes", "8", "--json"]) == 130
    assert "carries on" in capsys.readouterr().err
    assert main(["improve", "Mine-v0", "--episodes", "8", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["resumed_episodes"] == 5


def test_fitting_imports_none_of_it():
    code = "import sys, surefoot.cli; surefoot.fit; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "surefoot.api.fit" in loaded
    assert "surefoot.online" not in loaded
    assert "gymnasium" not in loaded
