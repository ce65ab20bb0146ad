"""The references for the control logs. As a script it is the d3rlpy side, in its own environment."""

import json
import pickle
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.real_valued.control_tasks import state_names

D3RLPY_STEPS = 15_000
ITERATIONS, TREES = 100, 50


def states_of(table):
    return np.column_stack([table[name] for name in state_names(table)]).astype(np.float32)


def last_rows(table):
    return np.diff(table["episode"], append=-1) != 0


def run_textbook(task, table, most_seconds):
    """A new forest for each action at each iteration, with the settings of MushroomRL's example."""
    from sklearn.ensemble import ExtraTreesRegressor

    states, ended = states_of(table), table["terminal"]
    by_action = [
        np.flatnonzero((table["action"] == action) & (ended | ~last_rows(table)))
        for action in np.unique(table["action"])
    ]
    start, v = time.process_time(), np.zeros(len(states))
    for done in range(ITERATIONS):
        if time.process_time() - start > most_seconds:
            return {
                "learner": f"textbook FQI, stopped at iteration {done}",
                "score": "",
                "CPU s": f"over {most_seconds:g}",
            }
        y = table["reward"] + task.gamma * np.roll(v, -1) * ~ended
        forests = [
            ExtraTreesRegressor(TREES, min_samples_split=5, min_samples_leaf=2, random_state=0).fit(
                states[rows], y[rows]
            )
            for rows in by_action
        ]
        v = np.max([forest.predict(states) for forest in forests], axis=0)
    seconds = time.process_time() - start
    score = task.score(lambda x: np.argmax([forest.predict(x) for forest in forests], axis=0))[0]
    return {"learner": "textbook FQI", "score": f"{score:.3g}", "CPU s": f"{seconds:.1f}"}


def run_d3rlpy(task, table, python):
    with tempfile.TemporaryDirectory() as folder:
        given, found = Path(folder) / "given.pickle", Path(folder) / "found.json"
        given.write_bytes(pickle.dumps((task, {name: column.tolist() for name, column in table.items()})))
        subprocess.run([python, "-m", __name__, given, found], check=True, stdout=subprocess.DEVNULL)
        return json.loads(found.read_text())


def d3rlpy_rows(task, table):
    import d3rlpy
    import torch

    torch.set_num_threads(1)
    ended = table["terminal"]
    dataset = d3rlpy.dataset.MDPDataset(
        states_of(table), table["action"], table["reward"], ended, last_rows(table) & ~ended
    )
    for name, config in (("CQL", d3rlpy.algos.DiscreteCQLConfig), ("BCQ", d3rlpy.algos.DiscreteBCQConfig)):
        d3rlpy.seed(0)
        # Its default of 8,000 steps between target updates would allow just one in the whole run.
        learner = config(gamma=task.gamma, learning_rate=1e-3, target_update_interval=100).create()
        quiet = {"show_progress": False, "logger_adapter": d3rlpy.logging.NoopAdapterFactory()}
        start = time.process_time()
        learner.fit(dataset, n_steps=D3RLPY_STEPS, n_steps_per_epoch=D3RLPY_STEPS, **quiet)
        seconds = time.process_time() - start
        score = task.score(lambda x, learner=learner: learner.predict(x.astype(np.float32)))[0]
        yield {"learner": f"d3rlpy {name}", "score": f"{score:.3g}", "CPU s": f"{seconds:.1f}"}


if __name__ == "__main__":
    task, columns = pickle.loads(Path(sys.argv[1]).read_bytes())
    rows = d3rlpy_rows(task, {name: np.array(column) for name, column in columns.items()})
    Path(sys.argv[2]).write_text(json.dumps(list(rows)))
