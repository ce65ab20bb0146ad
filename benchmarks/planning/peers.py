"""QuantEcon and mdpsolver behind one interface, and a stopwatch that can cut them short."""

import gc
import multiprocessing
import signal
import time
from functools import partial
from itertools import pairwise

import mdpsolver
import numpy as np
from quantecon.markov import DiscreteDP, backward_induction
from scipy.sparse import issparse
from threadpoolctl import threadpool_limits

TOLERANCE = 1e-6
REPEATS = 5
ENOUGH_SECONDS = 0.4


def best_time(prepare, limit=0):
    """The best of two to five runs of `prepare()()` in a forked process, or None if it takes over `limit`."""
    receiver, sender = multiprocessing.Pipe(duplex=False)

    def runs():
        began = time.perf_counter()
        for repeat in range(REPEATS):
            run = prepare()
            signal.setitimer(signal.ITIMER_REAL, limit)  # its default action ends this process, even in C
            start = time.perf_counter()
            run()
            sender.send(time.perf_counter() - start)
            signal.setitimer(signal.ITIMER_REAL, 0)
            if repeat and time.perf_counter() - began > ENOUGH_SECONDS:
                break

    child = multiprocessing.get_context("fork").Process(target=runs)
    child.start()
    child.join()
    if child.exitcode not in (0, -signal.SIGALRM):
        raise RuntimeError(f"a timed run failed with exit code {child.exitcode}")
    times = []
    while receiver.poll():
        times.append(receiver.recv())
    return min(times, default=None)


class QuantEcon:
    name = "QuantEcon"

    def __init__(self, transitions, rewards):
        if issparse(transitions):
            pair = np.indices(rewards.shape).reshape(2, -1)
            self.problem = DiscreteDP(rewards.ravel(), transitions, 0.5, *pair)
        else:
            self.problem = DiscreteDP(rewards, transitions, 0.5)
        self.dense = not issparse(transitions)

    def methods(self, gamma, horizon):
        self.problem.beta = gamma
        solve = partial(self.problem.solve, epsilon=TOLERANCE, max_iter=10**7)
        runs = {method: partial(solve, method) for method in ("mpi", "pi", "vi")}
        if horizon:
            runs = {"backward": partial(backward_induction, self.problem, horizon)}

        def prepare(run, threads):
            threadpool_limits(threads, "blas")
            return run

        # BLAS threads help a dense model on a quiet machine, and stall on a busy one.
        return {
            name + suffix: partial(prepare, run, threads)
            for name, run in runs.items()
            for suffix, threads in [("", None), (", 1 thread", 1)][: 1 + self.dense]
        }


class MdpSolver:
    name = "mdpsolver"

    def __init__(self, transitions, rewards):
        gc.disable()  # millions of lists
        self.lists = {"rewards": rewards.tolist()}
        if issparse(transitions):
            bounds, actions = transitions.indptr.tolist(), rewards.shape[1]
            for name, column in ("tranMatProbs", transitions.data), ("tranMatColumns", transitions.indices):
                flat = column.tolist()
                rows = [flat[first:stop] for first, stop in pairwise(bounds)]
                self.lists[name] = [rows[first : first + actions] for first in range(0, len(rows), actions)]
        else:
            self.lists["tranMatWithZeros"] = transitions.tolist()
        gc.freeze()
        gc.enable()

    def methods(self, gamma, horizon):
        def prepare(**options):
            model = mdpsolver.model()  # a new one each time, or it would start from its last answer
            model.mdp(discount=gamma, **self.lists)
            return partial(model.solve, tolerance=TOLERANCE, makeFinalCheck=False, **options)

        options = {
            "mpi-10": {"algorithm": "mpi", "parIterLim": 10},
            "mpi-10, 1 thread": {"algorithm": "mpi", "parIterLim": 10, "parallel": False},
            "mpi, 1 thread": {"algorithm": "mpi", "parallel": False},
            "mpi": {"algorithm": "mpi"},
            "mpi-gs": {"algorithm": "mpi", "update": "gs"},
            "pi": {"algorithm": "pi"},
            "vi": {"algorithm": "vi"},
        }
        return {} if horizon else {name: partial(prepare, **chosen) for name, chosen in options.items()}
