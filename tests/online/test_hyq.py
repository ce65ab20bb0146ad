"""The combination lock, and Hy-Q on it."""

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from scipy.linalg import hadamard

import surefoot
from benchmarks.online.lock import offline, success
from surefoot.envs import maze, river_swim
from surefoot.envs.gyms import WorldEnv
from surefoot.envs.lock import CombinationLock

HORIZON = 8


@pytest.mark.filterwarnings("ignore:.*infinity")
@pytest.mark.parametrize("env", [CombinationLock(4), WorldEnv(river_swim()), WorldEnv(maze(0))])
def test_the_worlds_keep_to_gymnasiums_interface(env):
    check_env(env, skip_render_check=True)
    assert env.observation_space.contains(env.reset(seed=0)[0])


def test_the_lock_is_the_papers():
    lock = CombinationLock(HORIZON)
    table = lock.occupancy_log(2000)
    seen, reached = (
        np.column_stack([table[prefix + name] for name in lock.columns]) @ hadamard(16) / 16
        for prefix in ("", "next_")
    )
    latent, after, step = seen[:, :3].argmax(axis=1), reached[:, :3].argmax(axis=1), table["step"]
    noise = seen - np.eye(16)[latent] - np.eye(16)[3 + step]
    assert noise[:, :12].std() == pytest.approx(0.1, rel=0.02)
    right = after < 2
    assert len(set(zip(step[right], latent[right], table["action"][right]))) == 2 * HORIZON
    assert (right.mean(), after[right].mean()) == pytest.approx((0.1, 0.5), abs=0.03)
    assert np.array_equal(table["reward"][right], step[right] == HORIZON - 1)
    assert set(table["reward"][~right]) == {0, 0.1}
    assert table["reward"][~right].mean() == pytest.approx(0.05, abs=0.002)
    assert CombinationLock().observation_space.shape == (128,)


def test_the_expert_seldom_opens_the_lock():
    opened = (CombinationLock(HORIZON).expert_log(5000)["reward"] == 1).sum() / 5000
    assert opened == pytest.approx(0.1 * (1 - 0.9 / HORIZON) ** (HORIZON - 1), abs=0.01)


@pytest.mark.parametrize("logger", ["occupancy_log", "expert_log"])
def test_hy_q_opens_the_lock_and_its_policy_saves(logger, tmp_path):
    lock = CombinationLock(HORIZON)
    log = surefoot.read(getattr(lock, logger)(1000), state=lock.columns)
    surefoot.improve(lock, log, 50).policy.save(tmp_path / "lock.policy")
    assert success(surefoot.load(tmp_path / "lock.policy"), HORIZON, 0, 100) >= 0.9


def test_neither_half_opens_it_alone():
    lock = CombinationLock(HORIZON)
    log = surefoot.read(lock.occupancy_log(1000), state=lock.columns)
    online = surefoot.improve(lock, None, 100, 1.0, function_class="prototypes").policy
    assert success(offline(log, HORIZON, 0), HORIZON, 0, 100) < 0.1
    assert success(online, HORIZON, 0, 100) < 0.1


@pytest.mark.parametrize("goal", [{}, {"gamma": 1, "horizon": 60}])
def test_it_balances_the_pole_and_says_when_it_chose_by_lot(goal):
    result = surefoot.improve("CartPole-v1", episodes=20, check=3, **goal)
    assert result.checked.mean() > 1.5 * result.returns[:10].mean()
    assert set(result.rows["propensity"][result.rows["episode"] < 10]) == {0.5}


def test_each_step_gets_the_class_that_fits():
    """The last step's reward is smooth in the state, and the first step's states fall into two clumps."""
    random, size = np.random.default_rng(0), 2000
    x, action = random.uniform(-1, 1, (2, size)), random.integers(2, size=(2, size))
    x[0] = np.sign(x[0]) + x[0] / 100
    reward = x * action + random.normal(0, 0.02, x.shape)
    step, episode = np.indices(x.shape)
    columns = {"episode": episode, "step": step, "state": x, "action": action, "reward": reward}
    policy = surefoot.explore({name: each.ravel() for name, each in columns.items()}, epsilon=0).policy
    kinds = [type(stage.function).__name__ for stage in policy.greedy.chooser.greedy.stages]
    assert kinds == ["NearestPrototype", "LeafAverage"]
    assert policy.act({"state": [-1, 1, -0.1, 0.1], "step": [0, 0, 1, 1]}).tolist() == [0, 1, 0, 1]


def test_it_seeks_novelty_until_it_finds_the_reward():
    result = surefoot.improve("MountainCar-v0", episodes=40, seed=1, check=2)
    lengths = np.bincount(result.rows["episode"])
    assert (lengths[:10] == 200).all()  # chance alone never reaches the flag
    assert result.checked.min() > -(1 - 0.99**190) / 0.01
