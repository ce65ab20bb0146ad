"""ICU-Sepsis logs from small to larger than memory, as whole processes.

python -m benchmarks.scale.large start      help, the first demo, and 10,000 stays from CSV
python -m benchmarks.scale.large million    a million stays beside pandas, and `act`
python -m benchmarks.scale.large limit      200 million rows under --memory-limit 2GB; needs 10 GB of disk
python -m benchmarks.scale.large cluster    two workers, one of them killed or not, beside one machine
"""

import json
import shutil
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pandas as pd

import surefoot
from benchmarks.common import markdown, table_of
from benchmarks.processes import SUREFOOT, median_run, run
from surefoot.envs import icu_sepsis

FIRST_SEED = 100_000
PANDAS = """
import sys, time, pandas
table = pandas.read_parquet(sys.argv[1])
start = time.perf_counter()
table = table.sort_values(["episode", "step"])
table["next"] = table.groupby("episode")["state"].shift(-1, fill_value=-1)
table.groupby(["state", "action", "next"])["reward"].agg(["size", "sum"])
print(time.perf_counter() - start)
"""


def write_stays(path, episodes, number=0, shuffled=False):
    world, clinicians = icu_sepsis()
    table = pd.DataFrame(world.draw(clinicians, episodes, FIRST_SEED + number)).drop(columns="propensity")
    table["episode"] += number * episodes
    table = table.sample(frac=1, random_state=0) if shuffled else table
    table.to_csv(path, index=False) if path.suffix == ".csv" else table.to_parquet(path, index=False)


def apart(*jobs):
    """In other processes, as a child's peak memory starts from its parent's."""
    with ProcessPoolExecutor(2) as pool:
        for started in [pool.submit(write_stays, *job) for job in jobs]:
            started.result()


def start(folder):
    source = shutil.copytree(
        Path(surefoot.__file__).parent, folder / "surefoot", ignore=lambda *_: ["__pycache__"]
    )
    yield {
        "run": "the first `demo`, compiling",
        "seconds": f"{run([*SUREFOOT, 'demo'], source.parent).seconds:.2f}",
    }
    apart((folder / "stays.csv", 10_000))
    for name, words in {
        "`demo` again": ["demo"],
        "`--help`": ["--help"],
        "`fit`, 10,000 stays from CSV": ["fit", "stays.csv", "-o", "a.policy"],
    }.items():
        yield {"run": name, "seconds": f"{median_run([*SUREFOOT, *words], folder).seconds:.2f}"}


def million(folder):
    apart((folder / "sorted.parquet", 10**6), (folder / "shuffled.parquet", 10**6, 0, True))
    for order in ("sorted", "shuffled"):
        ours = median_run([*SUREFOOT, "fit", f"{order}.parquet", "-o", "a.policy", "--json"], folder)
        peer = median_run([sys.executable, "-c", PANDAS, f"{order}.parquet"], folder)
        yield _row(f"`fit`, {order} rows: {json.loads(ours.printed)['verdict']}", ours)
        yield _row(f"pandas, of which sorting and counting {float(peer.printed):.2f} s", peer)
    rows = json.loads(ours.printed)["rows"]
    for output in ("advice.parquet", "advice.csv"):
        acted = median_run([*SUREFOOT, "act", "a.policy", "sorted.parquet", "-o", output], folder, 3)
        yield _row(f"`act` to {output}: {rows / acted.seconds / 1e6:.1f} million rows a second", acted)
    policy, table = surefoot.load(folder / "a.policy"), pd.read_parquet(folder / "sorted.parquet")
    began = time.perf_counter()
    policy.advise(table)
    seconds = time.perf_counter() - began
    yield {
        "run": f"`policy.advise`: {rows / seconds / 1e6:.0f} million rows a second",
        "s": f"{seconds:.2f}",
        "MB": "",
    }


def limit(folder):
    (log := folder / "log").mkdir()
    apart(*((log / f"{number}.parquet", 500_000, number) for number in range(44)))
    limited, runs = ["--memory-limit", "2GB"], {}
    for name, words in {
        "fit": ["log", "-o", "a.policy", "--json"],
        "evaluate": ["a.policy", "log", "--json"],
        "inspect": ["log", "--json"],
        "act": ["a.policy", "log", "-o", "advice.parquet"],
    }.items():
        runs[name] = run([*SUREFOOT, name, *words, *limited], folder)
        yield _row(f"`{name}`", runs[name])
    found, (world, _) = json.loads(runs["fit"].printed), icu_sepsis()
    truth = world.value(table_of(surefoot.load(folder / "a.policy"), world))
    print(f"\n{found['rows']:,} rows: {found['verdict']}, {found['policy']}, truth {truth:.4f}")


def cluster(folder):
    from tests.partition.conftest import Cluster

    (log := folder / "log").mkdir()
    apart(*((log / f"{number}.parquet", 250_000, number) for number in range(8)))
    fit = [*SUREFOOT, "fit", "log", "--json", "-o"]
    alone = run([*fit, "alone.policy"], folder)
    yield {
        "run": "one machine",
        "s": f"{alone.seconds:.1f}",
        "same policy file": "",
        "guarantee": _bound(alone),
    }
    with ExitStack() as stack:
        workers, found = Cluster(folder, stack), alone
        for name in ("two workers, first run", "two workers", "one of them killed halfway"):
            if "killed" in name:
                threading.Timer(found.seconds / 2, workers.workers[0].kill).start()
            found = run([*fit, "b.policy", "--cluster", workers.address], folder)
            same = (folder / "b.policy").read_bytes() == (folder / "alone.policy").read_bytes()
            yield {
                "run": name,
                "s": f"{found.seconds:.1f}",
                "same": "yes" if same else "no",
                "guarantee": _bound(found),
            }


def _bound(found):
    return f"{json.loads(found.printed)['policy']['guarantee']:.9f}"


def _row(name, found):
    return {"run": name, "s": f"{found.seconds:.2f}", "peak MB": f"{found.megabytes:,.0f}"}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        parts = {part.__name__: part for part in (start, million, limit, cluster)}
        markdown(parts[sys.argv[1]](Path(scratch)))
