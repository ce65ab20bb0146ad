"""Batch mode, and Minari data sets."""

import gymnasium
import numpy as np
import pandas as pd
import pytest

import surefoot
from benchmarks.common import table_of
from surefoot import SurefootError
from surefoot.cli import main
from surefoot.envs import random_rewards
from surefoot.online import read_minari
from tests.online import worlds as hybrid

VISITS = {
    "patient": [1, 1, 2, 2, 3, 3],
    "pain": ["low", "high", "low", "low", "high", "low"],
    "dose": ["none", "full", "half", "none", "full", "none"],
    "reward": [0.0, 1.0, 0.5, 0.0, 1.0, 0.0],
}
ROLES = {"episode": "patient", "state": "pain", "action": "dose"}


def test_a_few_batches_find_what_the_log_missed():
    world, logger, _ = hybrid.lock(stages=14, actions=4)
    tables, values = [world.draw(logger, 500, 0)], []
    for batch in range(1, 5):
        experiment = surefoot.explore(*tables, episodes=200)
        values.append(
            world.value(table_of(surefoot.fit(experiment.log, gamma=0.99, holdout=0).policy, world))
        )
        tables.append(world.draw(table_of(experiment.policy, world), 200, batch))
    assert values[0] < 0.5 * world.optimum
    assert values[-1] > 0.95 * world.optimum
    assert (experiment.log.episodes, experiment.log.rounds) == (1100, 3)


def test_exploring_never_passes_for_the_practice_to_beat():
    world = random_rewards(0, states=4)
    best = np.eye(world.actions)[world.optimal_q.argmax(axis=1)]
    log = surefoot.explore(world.draw(best, 1000, 0), world.draw(world.uniform, 2000, 1)).log
    result = surefoot.fit(log).to_dict()
    assert result["logged"]["low"] < world.optimum < result["logged"]["high"]
    assert result["verdict"] == "unproven"


def test_a_batch_is_spread_over_the_doubts():
    rows = {"state": [0] * 500 + [1] * 4, "action": [0] * 500 + [0, 1, 2, 3], "reward": [0.5] * 503 + [1]}
    probabilities = surefoot.explore(surefoot.read(rows, one_step=True), epsilon=0).policy.probabilities(
        {"state": [0]}
    )
    assert probabilities[0, 1:].min() > 0.15


@pytest.mark.parametrize("function_class", [None, "table"])
def test_it_never_tries_a_forbidden_action(function_class, tmp_path):
    log = surefoot.read(VISITS, **ROLES, forbidden={"high": ["none"]})
    surefoot.explore(log, function_class=function_class, epsilon=0.3).policy.save(tmp_path / "next.policy")
    policy = surefoot.load(tmp_path / "next.policy")
    probabilities = policy.probabilities({"pain": ["low", "high"], "step": [0, 0]})
    assert policy.actions == ["full", "half", "none"]
    assert (probabilities > 0.09).tolist() == [[True] * 3, [True, True, False]]
    assert probabilities[1, 2] == 0
    assert np.allclose(probabilities.sum(axis=1), 1)


def test_the_command_takes_rows_back(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(VISITS).to_csv("visits.csv", index=False)
    pd.DataFrame(VISITS | {"pain": ["new"] * 6}).to_csv("week1.csv", index=False)
    command = ["explore", *(f"--{role}={name}" for role, name in ROLES.items()), "visits.csv"]
    assert main([*command, "week1.csv", "--save", "all.csv"]) == 0
    merged = surefoot.read("all.csv", state="pain")
    assert (merged.usual.tolist(), merged.rounds) == ([True] * 3 + [False] * 3, 1)
    assert main([*command[:1], "all.csv", "--state", "pain", "--save", "again.csv"]) == 0
    assert np.array_equal(surefoot.read("again.csv", state="pain").arm, merged.arm)
    assert merged.returns().tolist() == [1, 0.5, 1] * 2
    assert main(["act", "visits-exploring.policy", "week1.csv"]) == 0
    assert main([*command, "week1.csv", "--save", "week1.csv"]) == main([*command, "visits.csv"]) == 1
    assert "count double" in capsys.readouterr().err


def test_a_batch_needs_the_logs_state_columns():
    other = surefoot.read(VISITS | {"age": [1] * 6}, **ROLES | {"state": "age"})
    with pytest.raises(SurefootError, match="has the state columns age"):
        surefoot.explore(surefoot.read(VISITS, **ROLES), other)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ["CartPole-v1", "Blackjack-v1"])
def test_a_minari_data_set_is_read_as_it_was_played(name, tmp_path, monkeypatch):
    minari = pytest.importorskip("minari")
    from minari.data_collector import EpisodeBuffer

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    env, buffers, played = gymnasium.make(name, max_episode_steps=9), [], []
    for seed in range(4):
        seen, steps = [env.reset(seed=seed)[0]], []
        while not (steps and any(steps[-1][2:])):
            observation, *outcome, _ = env.step(action := (seed + len(steps) * (seed > 1)) % 2)
            played.append([*seen[-1], action, outcome[0]])
            seen.append(observation)
            steps.append((action, *outcome))
        observations = tuple(map(np.array, zip(*seen))) if isinstance(seen[0], tuple) else np.array(seen)
        columns = dict(zip(["actions", "rewards", "terminations", "truncations"], map(list, zip(*steps))))
        buffers.append(EpisodeBuffer(observations=observations, infos={}, **columns))
    minari.create_dataset_from_buffers("tiny/played-v0", buffers, env=env)

    log = read_minari("tiny/played-v0")
    assert np.allclose(np.column_stack([log.states.values[log.state], log.action, log.reward]), played)
    assert log.ended.tolist() == [buffer.terminations[-1] for buffer in buffers]
    assert not log.adaptive
    assert read_minari("tiny/played-v0", adaptive=True).adaptive
    assert surefoot.improve(name, log, 1).logged_rows == len(played)
    with pytest.raises(SurefootError, match="cannot open"):
        read_minari("tiny/missing-v0")


def test_batches_merge_as_one_table_of_them_would_read():
    """The batch has labels of its own, and a word where the log has only numbers."""
    first = VISITS | {"age": [30, 30, 41, 41, None, 52], "spend": [1, 2, 3, 4, 5, 6]}
    batch = first | {"patient": [4, 4, 5, 5, 6, 6], "age": ["old", "30"] * 3, "dose": ["double"] * 6}
    roles = ROLES | {"state": ["pain", "age"], "cost": "spend"}
    merged = surefoot.explore(surefoot.read(first, **roles), surefoot.read(batch, **roles)).log
    whole = surefoot.read({name: first[name] + batch[name] for name in first}, **roles)
    assert (merged.actions, merged.states.columns) == (whole.actions, whole.states.columns)
    assert np.array_equal(merged.states.values, whole.states.values, equal_nan=True)
    for name in ("offsets", "state", "action", "reward", "next_state", "cost"):
        assert np.array_equal(getattr(merged, name), getattr(whole, name))
