"""`solve` against the best method of QuantEcon and of mdpsolver.

    python -m benchmarks.planning.planners [KIND ...]

Every method of each peer races on the smallest model of a kind, and those within half as much again of that
peer's best go on to the next size. Times are in milliseconds, and leave out building and compiling. Ours is
checked against a Bellman residual computed by SciPy. Peers are taken at their word.
"""

import sys
import time
import warnings

import numpy as np
from numba import njit

import surefoot
from benchmarks.planning.models import arrays
from benchmarks.planning.peers import TOLERANCE, MdpSolver, QuantEcon, best_time
from surefoot.core.parallel import over_rows, thread_limit
from surefoot.mdp.bellman import backup, dot
from surefoot.mdp.solvers.sweeps import Sweeper

SPARSE = [(1_000, 10, 10), (100_000, 10, 10), (1_000_000, 4, 5)]
SIZES = {
    "scattered": SPARSE,
    "banded": SPARSE,
    "ring": SPARSE,
    "dense": [(1_000, 10, 1_000), (2_000, 4, 2_000)],
}
SETTINGS = [(0.9, None), (0.99, None), (0.999, None), (1.0, 50)]
SEED = 20_270
PATIENCE, MIN_LIMIT = 3, 1.2
"""A peer is given three times our own time, and at least that many seconds."""
KEEP_WITHIN = 1.5


def check(transitions, rewards, solution):
    """MacQueen's bounds on V* − values, or the first stage's equation, with none of Surefoot's code."""
    after = solution.values if solution.stage_values is None else solution.stage_values[1]
    future = (transitions @ after).reshape(rewards.shape)
    residual = np.abs((rewards + solution.gamma * future).max(axis=1) - solution.values).max()
    error = residual / (1 - solution.gamma) if solution.stage_values is None else residual
    if error > TOLERANCE:
        raise RuntimeError(f"the solution is wrong by up to {error}")


def race(peer, setting, ours, entrants):
    """The peer's best time and its cell in the table. `entrants` is narrowed for the next size."""
    methods, times = peer.methods(*setting), {}
    limit = max(PATIENCE * ours, MIN_LIMIT)
    names = entrants.get((peer.name, setting), list(methods))
    for name in names:
        if seconds := best_time(methods[name], limit):
            times[name], limit = seconds, min(limit, KEEP_WITHIN * seconds + 0.1)
    if not times:
        entrants[peer.name, setting] = names[:1]
        return (limit, f"> {milliseconds(limit)}") if names else (np.inf, "–")
    best = min(times, key=times.get)
    entrants[peer.name, setting] = [
        n for n in sorted(times, key=times.get) if times[n] <= KEEP_WITHIN * times[best]
    ]
    return times[best], f"{milliseconds(times[best])} ({best})"


def milliseconds(seconds):
    return f"{1e3 * seconds:,.0f}" if seconds >= 0.01 else f"{1e3 * seconds:.2f}"


def compare(kind):
    entrants = {}
    for size in SIZES[kind]:
        transitions, rewards = arrays(kind, *size, seed=SEED)
        mdp, peers = (
            surefoot.MDP(transitions, rewards),
            [peer(transitions, rewards) for peer in (QuantEcon, MdpSolver)],
        )
        for gamma, horizon in SETTINGS:

            def run(mdp=mdp, gamma=gamma, horizon=horizon):
                return surefoot.solve(mdp, gamma, horizon=horizon, tolerance=TOLERANCE)

            check(transitions, rewards, run())
            ours = best_time(lambda: run)
            results = [race(peer, (gamma, horizon), ours, entrants) for peer in peers]
            seconds, cell = min(results)
            speedup = f"{'> ' * cell.startswith('>')}{seconds / ours:.1f}"
            setting = f"H = {horizon}" if horizon else f"γ = {gamma}"
            cells = kind, " × ".join(f"{n:,}" for n in size), setting, milliseconds(ours)
            print("|", " | ".join([*cells, *(cell for _, cell in results), speedup]), "|", flush=True)


def warm_quantecon():
    for kind in "ring", "dense":
        peer = QuantEcon(*arrays(kind, 20))
        for setting in (0.9, None), (1.0, 3):
            for prepare in peer.methods(*setting).values():
                prepare()()


@njit(nogil=True)
def _read(first, stop, left, right):
    return dot(left, first, right, first, stop - first)


def fastest(run):
    def once():
        start = time.perf_counter()
        run()
        return time.perf_counter() - start

    return min(once() for _ in range(5))


def bandwidth():
    """Bytes that a sweep must touch, each counted once, against a threaded product of two 400 MB arrays."""
    left, right = np.ones((2, 50_000_000))
    peak = 2 * left.nbytes / fastest(lambda: over_rows(_read, len(left), len(left), left, right))
    print(f"\nMemory streams at {peak / 1e9:.0f} GB/s on {thread_limit()} threads.\n")
    print("| Model, 1,000,000 × 4 × 5 | Backup of every pair | Sweep along a policy |\n|---|---|---|")
    for kind in "scattered", "banded", "ring":
        model = surefoot.MDP(*arrays(kind, *SPARSE[-1], seed=SEED)).models[0]
        sweeper = Sweeper(model, 0.99)
        every = 12 * model.transitions.nnz + 28 * model.pairs + 32 * model.states
        chosen = 12 * int((sweeper.chosen.stop - sweeper.chosen.first).sum()) + 32 * model.states
        rates = (
            every / fastest(lambda m=model, s=sweeper: backup(m, s.values, 0.99)),
            chosen / fastest(sweeper.follow),
        )
        print(f"| {kind} |", " | ".join(f"{rate / 1e9:.0f} GB/s, {rate / peak:.0%}" for rate in rates), "|")


def main(kinds):
    warnings.filterwarnings("ignore", module="quantecon|scipy")
    warm_quantecon()
    print("| Model | S × A × successors | Setting | Surefoot | QuantEcon | mdpsolver | Times faster |")
    print("|---|---|---|--:|--:|--:|--:|")
    for kind in kinds or SIZES:
        compare(kind)
    if not kinds:
        bandwidth()


if __name__ == "__main__":
    main(sys.argv[1:])
