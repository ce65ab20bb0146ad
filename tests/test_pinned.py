"""Seeded results through the public names, which must not move while the source is rearranged."""

import hashlib
import json
import os
from pathlib import Path

import numpy as np
import pytest

import surefoot

PINS = Path(__file__).with_suffix(".json")


def table(seed, real=False, steps=4, ended=True, episodes=300):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(episodes, steps))
    action = (rng.random(x.shape) < 0.5).astype(int)
    for step in range(1, steps):
        x[:, step] += 0.5 * x[:, step - 1] + action[:, step - 1] - 0.5
    episode, time = np.indices(x.shape)
    columns = {"episode": episode, "time": time, "state": x if real else x.round(), "action": action}
    columns |= {"reward": x * (action - 0.5) + rng.normal(size=x.shape), "p": 0 * x + 0.5}
    columns["terminal"] = (time == steps - 1) & ended
    return {name: column.ravel() for name, column in columns.items()}


def fitted(method="auto", log=None, propensity=None, **options):
    return lambda: surefoot.fit(
        surefoot.read(table(1, **log or {}), propensity=propensity), method, **options
    )


REAL, CUT = {"real": True}, {"ended": False}
RUNS = {
    **{name: fitted(name) for name in ("auto", "mle", "pevi", "spibb", "fqi", "tree")},
    **{
        name: fitted(log=REAL, function_class=name)
        for name in ("auto", "forest", "linear", "random-features", "prototypes")
    },
    "default": fitted(seed=3),
    "bernstein": fitted("pevi", bonus="bernstein"),
    "separate": fitted(stages="separate"),
    "all estimators": fitted(all_estimators=True),
    "propensity": fitted(propensity="p", all_estimators=True),
    "no holdout": fitted(holdout=0),
    "horizon": fitted(horizon=2),
    "range": fitted(reward_range=(-9, 9)),
    "cut off": fitted(log=CUT, gamma=0.8),
    "one step": fitted(log={"steps": 1}),
    "real one step": fitted(log=REAL | {"steps": 1}),
    "real cut off": fitted(log=REAL | CUT, gamma=0.8),
    "real propensity": fitted(log=REAL, propensity="p", all_estimators=True),
    "real tree": fitted("tree", log=REAL),
    "demo": lambda: surefoot.demo(3000),
    "inspect": lambda: surefoot.inspect(table(2)),
    "collect": lambda: surefoot.collect(table(2)),
    "explore": lambda: surefoot.explore(table(2)),
    "compare": lambda: surefoot.compare(table(2), ["mle", "spibb"]),
    "evaluate": lambda: surefoot.evaluate(lambda state: int(state["state"] > 0), table(2)),
    "improve": lambda: surefoot.improve("FrozenLake-v1", episodes=60, check=10),
}


@pytest.mark.parametrize("name", RUNS)
def test_the_result_is_as_pinned(name, tmp_path):
    result = RUNS[name]()
    digest = hashlib.sha256(json.dumps(result.to_dict()).encode())
    if hasattr(result, "policy"):
        result.policy.save(tmp_path / "saved")
        digest.update((tmp_path / "saved").read_bytes())
    pins = json.loads(PINS.read_text()) if PINS.exists() else {}
    if os.environ.get("PIN"):
        PINS.write_text(json.dumps(pins | {name: digest.hexdigest()}, indent=1))
    else:
        assert digest.hexdigest() == pins[name]
