"""Cases 57, 60 and 61: Gymnasium and Minari as their docs describe them, and runs that meet each other."""

from types import SimpleNamespace

import gymnasium
import numpy as np
import pandas as pd
import pytest
from gymnasium import spaces, wrappers

import surefoot
from surefoot import MDP, SurefootError
from surefoot.cli import main
from surefoot.core.progress import listening
from surefoot.online import loop, read_minari

RIVER = "surefoot/RiverSwim-v0"


class Doors(gymnasium.Env):
    """Door 2 would pay the most, but is locked in room 0. Trying it there is an error."""

    action_space = spaces.Discrete(3)

    def __init__(self, real_valued=False):
        self.show = (lambda room: np.array([room], np.float32)) if real_valued else int
        self.observation_space = spaces.Box(0, 1, (1,)) if real_valued else spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self._enter()

    def step(self, action):
        assert (self.room, action) != (0, 2)
        seen, info = self._enter()
        return seen, np.array([action], np.float32), False, False, info

    def _enter(self):
        self.room = int(self.np_random.integers(2))
        return self.show(self.room), {"action_mask": np.array([1, 1, self.room], np.int8)}


@pytest.mark.parametrize("real_valued", [False, True])
def test_a_masked_action_is_never_taken(real_valued):
    env = wrappers.TimeLimit(Doors(real_valued), 10)
    result = surefoot.improve(env, episodes=40, gamma=0.5, epsilon=0.3, check=2)
    assert result.policy.act({result.policy.metadata.columns[0].name: [0, 1]}).tolist() == [1, 2]
    locked = result.rows[np.ravel(result.rows["state"]) == 0]
    assert set(locked["propensity"].round(9)) <= {0.15, 0.5, 0.85}


def test_a_masked_action_in_the_log_is_not_advised():
    log = {"episode": [0] * 50, "state": [0] * 50, "action": [2] * 50, "reward": [2.0] * 50}
    assert surefoot.improve(wrappers.TimeLimit(Doors(), 10), log, 20, 0.5).policy.act({"state": [0]}) == 1


@pytest.mark.parametrize(("inner", "outer"), [(5, 50), (50, 5)])
def test_the_tightest_time_limit_is_the_horizon(inner, outer):
    env = wrappers.TimeLimit(gymnasium.make("FrozenLake-v1", max_episode_steps=inner), outer)
    assert surefoot.improve(wrappers.RecordEpisodeStatistics(env), None, 2, 1.0).to_dict()["horizon"] == 5


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda action: (0, 0.0, False, {}), "step must return"),
        (lambda action: (0, np.zeros(2), False, False, {}), "one finite number"),
        (lambda action: (0, 0.0, False, False, {"action_mask": [1]}), "for each of 3 actions"),
    ],
)
def test_a_step_that_breaks_the_interface_is_explained(step, message):
    (env := Doors()).step = step
    with pytest.raises(SurefootError, match=message):
        surefoot.improve(env, episodes=1)


def test_a_model_is_seen_through_its_wrappers():
    plain = MDP.from_gymnasium("CliffWalking-v1")
    env = wrappers.ClipReward(gymnasium.make("CliffWalking-v1"), -5, 0)
    env = wrappers.TransformReward(env, lambda reward: 2 * reward)
    env = wrappers.TransformAction(env, lambda action: 3 - action, env.action_space)
    wrapped = MDP.from_gymnasium(env)
    rewards = [mdp.models[0].reward.reshape(-1, 4) for mdp in (plain, wrapped)]
    assert np.array_equal(rewards[1], 2 * rewards[0].clip(-5)[:, ::-1])
    assert surefoot.solve(wrapped).value == pytest.approx(-26)


@pytest.mark.parametrize(
    "make",
    [
        lambda: wrappers.NormalizeReward(gymnasium.make("FrozenLake-v1")),
        lambda: wrappers.StickyAction(gymnasium.make("FrozenLake-v1"), 0.5),
        lambda: gymnasium.make("Taxi-v4", fickle_passenger=True),
    ],
)
def test_a_model_that_its_table_does_not_show_is_refused(make):
    with pytest.raises(SurefootError, match=r"\bP\b"):
        MDP.from_gymnasium(make())


def test_two_runs_at_once_keep_apart(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command, step, others = ["improve", RIVER, "--json", "--episodes"], loop.gather, []

    def gather_beside_another(*arguments):
        monkeypatch.setattr("surefoot.api.improve.gather", step)
        others.append(main([*command, "3"]))
        with pytest.raises(SurefootError, match="another run"):
            surefoot.improve(RIVER, episodes=3, save="surefoot-RiverSwim-v0.csv")
        step(*arguments)

    monkeypatch.setattr("surefoot.api.improve.gather", gather_beside_another)
    assert [main([*command, "5"]), *others] == [0, 0]
    assert [surefoot.read(f"surefoot-RiverSwim-v0{end}.csv").episodes for end in ("", "-2")] == [5, 3]
    assert sorted(path.suffix for path in tmp_path.iterdir()) == [".csv", ".csv", ".policy", ".policy"]


def lake(**options):
    return gymnasium.make("FrozenLake-v1", **{"desc": ["SF", "FG"]} | options)


@pytest.mark.parametrize(
    "other",
    [
        lambda: lake(desc=["SH", "FG"]),
        lambda: lake(is_slippery=False),
        lambda: wrappers.TransformReward(lake(), abs),
    ],
)
@pytest.mark.parametrize("stopped", [False, True])
def test_it_resumes_only_in_the_same_environment(other, stopped, tmp_path):
    def stop(task, share):
        if task == "Learning" and stopped:
            raise KeyboardInterrupt

    path = tmp_path / "log.csv"
    try:
        with listening(stop):
            surefoot.improve(lake(), episodes=3, save=path)
    except KeyboardInterrupt:
        assert stopped
    before = path.read_bytes()
    with pytest.raises(SurefootError, match="name another log"):
        surefoot.improve(other(), episodes=5, save=path)
    assert path.read_bytes() == before
    assert surefoot.improve(lake(render_mode="ansi"), episodes=5, save=path).resumed == 3


@pytest.mark.parametrize(
    ("edit", "message"),
    [(lambda rows: rows.assign(note="mine"), "would lose: note"), (lambda rows: rows[::-1], "out of order")],
)
def test_it_does_not_rewrite_a_log_that_was_edited(edit, message, tmp_path):
    surefoot.improve(RIVER, episodes=3, save=(path := tmp_path / "log.csv"))
    edit(pd.read_csv(path)).to_csv(path, index=False)
    before = path.read_bytes()
    with pytest.raises(SurefootError, match=message):
        surefoot.improve(RIVER, episodes=5, save=path)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])


def minari_set(space, observations, **changes):
    steps = {"actions": [1, 0], "rewards": [0.5, 1.0], "terminations": [False, False]} | changes
    episode = SimpleNamespace(observations=observations, **{name: np.array(x) for name, x in steps.items()})
    return SimpleNamespace(
        observation_space=space, action_space=spaces.Discrete(2), iterate_episodes=lambda: [episode]
    )


def test_minari_episodes_with_no_final_observation_or_with_columns_for_rows():
    log = read_minari(
        minari_set(spaces.Discrete(9), np.array([4, 7]), actions=[[1], [0]], rewards=[[0.5], [1]])
    )
    assert (log.action.tolist(), log.reward.tolist(), log.next_state.tolist()) == ([1, 0], [0.5, 1], [1, -2])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"actions": [1, 5]}, "step 1 has an action outside"),
        ({"actions": [[1, 0], [0, 1]]}, "as many actions"),
        ({"rewards": [np.nan, 0]}, "step 0 has a reward"),
        ({"terminations": [True, False]}, "before the last step"),
    ],
)
def test_a_minari_episode_that_breaks_the_standard_is_explained(changes, message):
    with pytest.raises(SurefootError, match=f"episode 0 .*{message}"):
        read_minari(minari_set(spaces.Discrete(9), np.array([4, 7, 8]), **changes))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_text_in_a_minari_observation_is_a_column_of_labels(tmp_path, monkeypatch):
    minari = pytest.importorskip("minari")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    space = spaces.Dict(mission=spaces.Text(9), view=spaces.Box(0, 9, (1, 2)))
    seen = {"mission": ["red", "blue", "red"], "view": np.arange(6, dtype=np.float32).reshape(3, 1, 2)}
    steps = {"actions": [1, 0], "rewards": [0, 1], "terminations": [False] * 2, "truncations": [False, True]}
    buffer = minari.data_collector.EpisodeBuffer(observations=seen, infos={}, **steps)
    minari.create_dataset_from_buffers(
        "tiny/text-v0", [buffer], observation_space=space, action_space=spaces.Discrete(2)
    )
    log = read_minari("tiny/text-v0")
    assert [log.states.describe(state) for state in (*log.state, log.next_state[-1])] == [
        "state_0=red, state_1=0, state_2=1",
        "state_0=blue, state_1=2, state_2=3",
        "state_0=red, state_1=4, state_2=5",
    ]
