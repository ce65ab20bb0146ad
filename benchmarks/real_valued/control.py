"""Default settings on the control logs: true score, CPU time, file size and the time of one decision.

python -m benchmarks.real_valued.control [TASK ...] [--without PART] [--first 2000] [--textbook [SECONDS]]
    [--d3rlpy PYTHON]

All episodes train, as they do for the policy that cross-fitting saves. --without switches off one of the
additions for control. Time is for reading the table and learning, with the kernels already compiled. The
references run on the first log of each task, and learn from all of it. PYTHON is that of an environment
with d3rlpy.
"""

import argparse
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np

import surefoot
from benchmarks.common import markdown
from benchmarks.real_valued.control_peers import run_d3rlpy, run_textbook
from benchmarks.real_valued.control_tasks import TASKS, state_names

DECISIONS = 2000
ABLATIONS = {
    "forest": ("selection.as_control", lambda *_: None),
    "afterstates": ("control.regression.AFTERSTATE_ERROR_SHARE", 0),
    "fence": ("control.regression.extrapolation_penalty", lambda policy, *_: policy),
    "drift": ("control.regression.add_lqr_penalty", lambda policy, *_: policy),
}


def fit(task, table, seed):
    start = time.process_time()
    log = surefoot.read(table, state=state_names(table))
    result = surefoot.fit(log, gamma=task.gamma, seed=seed, holdout=0)
    return result, time.process_time() - start


def measure(task, table, seed):
    result, seconds = fit(task, table, seed)
    with tempfile.TemporaryDirectory() as folder:
        result.policy.save(path := Path(folder) / "control.policy")
        policy, size = surefoot.load(path), path.stat().st_size
    score, value = task.score(policy.act)
    states = np.column_stack([table[name][:DECISIONS] for name in state_names(table)])
    start = time.process_time()
    for state in states:
        policy.act(state)
    return {
        "learner": result.training["function_class"] + ", drift curbed" * result.training["drift_curbed"],
        "score": f"{score:.3g}",
        "CPU s": f"{seconds:.1f}",
        "MB": f"{size / 1e6:.1f}",
        "µs": f"{(time.process_time() - start) / len(states) * 1e6:.0f}",
        "true value": f"{value:.3g}",
        "converged": result.training["converged"],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", help="the first letters of their names")
    parser.add_argument("--without", choices=list(ABLATIONS))
    parser.add_argument("--first", type=int, default=2000)
    parser.add_argument("--logs", type=int, default=3)
    parser.add_argument(
        "--textbook", metavar="SECONDS", type=float, nargs="?", const=np.inf, help="its time limit"
    )
    parser.add_argument("--d3rlpy", metavar="PYTHON")
    given = parser.parse_args()
    if given.without:
        name, stand_in = ABLATIONS[given.without]
        mock.patch(f"surefoot.regress.{name}", stand_in).start()
    fit(TASKS["hill-100"], TASKS["hill-100"].draw(0), 0)

    def rows():
        for name, task in TASKS.items():
            if not name.startswith(tuple(given.tasks) or ""):
                continue
            head = {"task": name, "goal": task.goal}
            for seed in range(given.first, given.first + given.logs):
                yield head | measure(task, task.draw(seed), seed)
            if given.d3rlpy:
                yield from (head | row for row in run_d3rlpy(task, task.draw(given.first), given.d3rlpy))
            if given.textbook:
                yield head | run_textbook(task, task.draw(given.first), given.textbook)

    markdown(rows())


if __name__ == "__main__":
    main()
