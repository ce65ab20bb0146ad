"""How often the checks fail on real-valued states, where they should not and where they should.

python -m benchmarks.checks.real_valued shaping|later [--seeds 100 25 3]
"""

import argparse
import time
from collections import Counter

import numpy as np

from benchmarks.checks import later_worlds, worlds
from benchmarks.common import markdown
from surefoot.diagnostics.checks import check_log
from surefoot.diagnostics.time_structure import infer_time_structure

SIZES = (150, 2000, 100_000)


def checked(world, episodes, seed):
    """The checks, and the CPU seconds that they took for each 10,000 rows."""
    log = world(np.random.default_rng([seed, episodes]), episodes)
    timing, start = infer_time_structure(log, 1.0, None), time.process_time()
    return check_log(log, timing, seed), (time.process_time() - start) * 10_000 / log.rows


def row(name, world, counts, first):
    found, failures = {"world": name}, []
    for episodes, count in zip(SIZES, counts):
        runs = [checked(world, episodes, seed) for seed in range(first, first + count)]
        failed = [[check for check in checks.values() if check.failed] for checks, _ in runs]
        found[f"{episodes:,} episodes"] = f"{sum(map(bool, failed))} of {len(runs)}"
        failures += [f"{check.cause} ({check.breaks})" for some in failed for check in some]
        if episodes == 2000:
            seconds = np.median([seconds for _, seconds in runs])
    causes = ", ".join(f"{count} {cause}" for cause, count in Counter(failures).most_common())
    return found | {"cause (what it breaks)": causes, "CPU s for 10,000 rows": f"{seconds:.2f}"}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", choices=["shaping", "later"])
    parser.add_argument("--seeds", type=int, nargs=3, default=[100, 25, 3], help="for each size of log")
    parser.add_argument("--first", type=int, default=100_000)
    given = parser.parse_args()
    kinds = worlds if given.kinds == "shaping" else later_worlds
    markdown(row(name, world, given.seeds, given.first) for name, world in kinds.CLEAN.items())
    print()
    fewer = [count // 3 for count in given.seeds[:2]]
    markdown(row(name, world, fewer, given.first) for name, world in kinds.BROKEN.items())
