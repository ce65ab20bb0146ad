"""d3rlpy's FQE and SCOPE-RL's estimators on one log. Runs in an environment that has scope-rl."""

import json
import sys
import time
from pathlib import Path

import d3rlpy
import numpy as np
import torch
from scope_rl.ope import discrete

STEPS = 10_000


def fitted_q(log, rule, gamma):
    """Q of each state and action, from one-hot states. The step is given too where a clock ends episodes."""
    states, actions = len(rule), int(log["actions"])
    features = np.eye(states, dtype=np.float32)[log["state"]]
    if log["clock"]:
        features = np.column_stack([features, log["step"] / log["clock"]]).astype(np.float32)
    dataset = d3rlpy.dataset.MDPDataset(
        features, log["action"], log["reward"], log["terminal"], action_size=actions
    )
    policy = d3rlpy.algos.DQNConfig().create()
    policy.build_with_dataset(dataset)
    policy.impl.inner_predict_best_action = lambda x: torch.as_tensor(rule)[x[:, :states].argmax(dim=1)]
    config = d3rlpy.ope.FQEConfig(gamma=gamma, learning_rate=3e-4, target_update_interval=100)
    fqe = d3rlpy.ope.DiscreteFQE(algo=policy, config=config)
    quiet = {"show_progress": False, "logger_adapter": d3rlpy.logging.NoopAdapterFactory()}
    fqe.fit(dataset, n_steps=STEPS, n_steps_per_epoch=STEPS, **quiet)
    return fqe.predict_value(features, rule[log["state"]])


def padded(log, rule, q):
    """SCOPE-RL wants equal lengths, so ended episodes go on with no reward and a weight of 1."""
    length, actions = int(log["step"].max()) + 1, int(log["actions"])

    def pad(values, blank):
        full = np.full((log["episode"].max() + 1) * length, blank, dtype=values.dtype)
        full[log["episode"] * length + log["step"]] = values
        return full

    advised = np.eye(actions)[pad(rule[log["state"]], 0)]
    return {
        "step_per_trajectory": length,
        "action": pad(log["action"], 0),
        "reward": pad(log["reward"], 0),
        "pscore": pad(log["propensity"], 1),
        "evaluation_policy_action_dist": advised,
        # Only the advised action's value enters, as any other action has a weight of 0.
        "state_action_value_prediction": advised * pad(q, 0)[:, None],
        "gamma": float(log["gamma"]),
    }


def estimates(log):
    torch.set_num_threads(1)
    d3rlpy.seed(0)
    start = time.process_time()
    q = fitted_q(log, log["rule"], float(log["gamma"]))
    fitting = time.process_time() - start
    yield "d3rlpy FQE", float(q[log["step"] == 0].mean()), fitting
    inputs = padded(log, log["rule"], q)
    for name in (
        "TrajectoryWiseImportanceSampling",
        "PerDecisionImportanceSampling",
        "SelfNormalizedTIS",
        "SelfNormalizedPDIS",
        "DoublyRobust",
        "SelfNormalizedDR",
    ):
        start = time.process_time()
        value = getattr(discrete, name)().estimate_policy_value(**inputs)
        needs_q = name in ("DoublyRobust", "SelfNormalizedDR")
        yield f"SCOPE-RL {name}", float(value), time.process_time() - start + fitting * needs_q


if __name__ == "__main__":
    Path(sys.argv[2]).write_text(json.dumps(list(estimates(dict(np.load(sys.argv[1]))))))
