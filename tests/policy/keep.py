"""Add any missing policy to `format-1/`: `python tests/policy/keep.py`. Those there are never made again."""

import json
from pathlib import Path

import numpy as np
from sklearn.tree import DecisionTreeRegressor

import surefoot
from surefoot.regress import Auto, Forest, Linear, Network
from surefoot.regress.classes.linear import Basis
from surefoot.regress.control.afterstates import Afterstates, Dynamics

FOLDER = Path(__file__).parent / "format-1"
ROWS = {
    "pain": ["low", "high", "low", "high", "new", "high", None, "low"],
    "level": [0, 0, 3, 3, 1, None, 2, 1],
    "step": [0, 0, 0, 0, 1, 1, 1, 5],
}


class MadeUpAfterstates:
    """The automatic choice takes this class only for logs too large to keep."""

    def prepare(self, data, rng):
        basis = Basis.draw(data.features, 4, rng)
        shape = basis(data.features).shape[1], data.actions, data.features.shape[1] + 1
        dynamics = Dynamics(basis, rng.normal(size=shape).astype(np.float32))
        return Afterstates(dynamics, Forest()).prepare(data, rng)


class AutoAfterstates(Auto):
    """Only the automatic choice is fenced."""

    prepare = MadeUpAfterstates.prepare


LEARNERS = {
    "tabular": {"method": "shrinkage", "stages": "separate"},
    "tabular-mixed": {"method": "spibb", "min_count": 8},
    "fitted-forest": {"method": "fqi", "function_class": "forest"},
    "fitted-linear": {"method": "fqi", "function_class": "linear"},
    "fitted-random-features": {"method": "fqi", "function_class": Linear(random_features=8)},
    "fitted-table": {"method": "fqi", "function_class": "table"},
    "fitted-regressor": {"method": "fqi", "function_class": DecisionTreeRegressor(max_depth=3)},
    "fitted-afterstates": {"method": "fqi", "function_class": MadeUpAfterstates()},
    "fitted-fenced": {"method": "fqi", "function_class": AutoAfterstates()},
    "fitted-prototypes": {"method": "fqi", "function_class": "prototypes"},
    "dithered": {"function_class": "linear"},
    "tree": {"method": "tree", "function_class": "linear"},
}


def visits(episodes=160):
    random = np.random.default_rng(0)
    pain, level = random.choice(["low", "high"], 2 * episodes), random.integers(0, 4, 2 * episodes)
    dose = random.choice(["none", "half", "full"], 2 * episodes)
    reward = 1.0 * (dose == np.where(pain == "high", "full", np.where(level > 1, "half", "none")))
    episode, step = np.divmod(np.arange(2 * episodes), 2)
    table = {"episode": episode, "step": step, "pain": pain, "level": level, "action": dose, "reward": reward}
    forbidden = {"pain": ["high"], "level": [0], "action": ["full"]}
    return surefoot.read(table, state=["pain", "level"], forbidden=forbidden)


if __name__ == "__main__":
    network = {"method": "fqi", "function_class": Network(hidden=(8,))}  # only training needs PyTorch
    for name, learner in (LEARNERS | {"fitted-network": network}).items():
        if not (path := FOLDER / f"{name}.policy").exists():
            policy = (surefoot.explore if name == "dithered" else surefoot.fit)(visits(), **learner).policy
            policy.save(path)
            probabilities = policy.probabilities(ROWS)
            expected = {
                "rows": ROWS,
                "actions": policy.actions,
                "probabilities": probabilities.round(9).tolist(),
                "recommended_action": policy.act(ROWS, seed=0).tolist(),
                "support": policy.advise(ROWS, seed=0).support.tolist(),
            }
            path.with_suffix(".json").write_text(json.dumps(expected) + "\n")
