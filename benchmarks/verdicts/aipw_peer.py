"""The width of the interval for one action's value, beside DoubleML's cross-fitted AIPW. Needs `doubleml`.

python -m benchmarks.verdicts.aipw_peer [RUNS]
"""

import sys

import doubleml
import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression

import surefoot
from benchmarks.common import markdown
from benchmarks.verdicts import worlds

FOREST = {"n_estimators": 30, "min_samples_leaf": 10, "max_features": 0.5, "random_state": 0}
PEERS = {
    "DoubleML, linear": (LinearRegression(), LogisticRegression()),
    "DoubleML, forests": (RandomForestRegressor(**FOREST), RandomForestClassifier(**FOREST)),
}


def intervals(log):
    value = surefoot.evaluate(lambda rows: np.full(len(rows["x0"]), "b"), log, batch=True).judgement.value
    yield "Surefoot", (value.low, value.high)
    data = doubleml.DoubleMLData.from_arrays(log.states.values[log.state], log.reward, log.action)
    for name, models in PEERS.items():
        yield name, doubleml.DoubleMLAPO(data, *models, treatment_level=1).fit().confint().to_numpy()[0]


def row(make, runs):
    world = make()
    truth = world.value(lambda columns, step, as_logged: 1 + 0 * as_logged, 1_000_000, 0)
    found = [dict(intervals(world.log(1000, np.random.default_rng(seed)))) for seed in range(runs)]
    ends = {name: np.array([run[name] for run in found]).T for name in found[0]}
    return {"world": make.__name__.replace("_", " ")} | {
        name: f"{np.mean(high - low):.2f}, {((low <= truth) & (truth <= high)).sum()} of {runs}"
        for name, (low, high) in ends.items()
    }


if __name__ == "__main__":
    np.random.seed(0)  # DoubleML draws its folds from the global generator
    kinds = worlds.mild_confounding, worlds.abnormal_signs, worlds.triage
    markdown(row(make, int(sys.argv[1]) if sys.argv[1:] else 20) for make in kinds)
