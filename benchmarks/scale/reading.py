"""CPU time to read a table, beside that of another version of Surefoot.

python -m benchmarks.scale.reading OTHER_SRC
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import markdown

TIMER = """
import json, sys, time, surefoot
def best(path, options):
    times = []
    for _ in range(4):
        start = time.process_time()
        surefoot.read(path, **options)
        times.append(time.process_time() - start)
    return min(times)
print(json.dumps([best(*job) for job in json.loads(sys.argv[1])]))
"""


def tables(rows):
    rng, episode, step = np.random.default_rng(0), *np.divmod(np.arange(rows), 10)
    acts = {"action": rng.integers(4, size=rows), "reward": rng.normal(size=rows).round(4)}
    plain = pd.DataFrame({"episode": episode, "step": step, "state": rng.integers(100, size=rows)} | acts)
    unused = {
        "date": pd.Timestamp("2024-01-01") + pd.to_timedelta(episode // 300 + step, unit="D"),
        "region": np.array(["north", "south", "east"])[episode % 3],
        "age": rng.integers(18, 80, size=rows)[episode],
        "score": rng.normal(size=rows),
    }
    yield "Episodes", plain, {}
    yield "Episodes, four unused columns", plain.assign(**unused), {}
    yield (
        "Single decisions",
        pd.DataFrame({"state": rng.normal(size=rows).round(4)} | acts),
        {"one_step": True},
    )


def seconds(source, jobs):
    environment = os.environ | {"PYTHONPATH": str(source)}
    done = subprocess.run(
        [sys.executable, "-c", TIMER, json.dumps(jobs)], env=environment, capture_output=True, check=True
    )
    return json.loads(done.stdout)


def main():
    names, jobs = [], []
    with tempfile.TemporaryDirectory() as folder:
        for rows in (10_000, 1_000_000):
            for name, table, options in tables(rows):
                for form in ("csv", "parquet"):
                    getattr(table, f"to_{form}")(path := f"{folder}/{len(jobs)}.{form}", index=False)
                    names.append({"Table": name, "Rows": f"{rows:,}", "Format": form})
                    jobs.append([path, options])
        ours = Path(__file__).parents[2] / "src"
        other, own = np.min(
            [[seconds(source, jobs) for source in (sys.argv[1], ours)] for _ in range(2)], axis=0
        )
    markdown(
        name
        | {"Other, ms": round(1e3 * before), "This, ms": round(1e3 * after), "Ratio": f"{after / before:.2f}"}
        for name, before, after in zip(names, other, own)
    )


if __name__ == "__main__":
    main()
