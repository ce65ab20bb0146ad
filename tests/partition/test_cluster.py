import json
import os

import numpy as np
import pandas as pd
import pytest

import surefoot
from surefoot import SurefootError
from surefoot.cli import main
from surefoot.core.progress import listening
from tests.partition.logs import assert_same, assert_same_fit, save_in_files, visits


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Shuffled, so that most episodes span files."""
    return save_in_files(visits(12_000, clock=12), tmp_path_factory.mktemp("log"))


def tasks_run(cluster):
    return cluster.client.run(lambda dask_worker: dask_worker.state.executed_count)


def test_two_workers_give_the_same_as_one_machine(cluster, folder, tmp_path):
    before = tasks_run(cluster)
    log = surefoot.read(folder, cluster=cluster.client)
    found = surefoot.fit(log, all_estimators=True)
    assert all(count > before[worker] for worker, count in tasks_run(cluster).items())
    assert_same_fit(found, surefoot.fit(folder, all_estimators=True), tmp_path)
    assert_same(*(surefoot.evaluate(found.policy, each).to_dict() for each in (log, folder)))


def test_the_commands(cluster, folder, tmp_path, capsys):
    policy, printed = str(tmp_path / "p.policy"), []
    for place, where in enumerate([[], ["--cluster", cluster.address]]):
        assert main(["compare", str(folder), "spibb", "shrinkage", "-o", policy, "--json", *where]) == 0
        printed.append(json.loads(capsys.readouterr().out))
        assert main(["act", policy, str(folder), "-o", str(tmp_path / f"{place}.csv"), *where]) == 0
    assert_same(*printed)
    best = printed[0]["ranking"][0]
    assert_same(best["policy"], surefoot.fit(folder, best["name"], delta=0.025).to_dict()["policy"])
    assert best["settings"]["delta"] == 0.05
    assert (tmp_path / "0.csv").read_bytes() == (tmp_path / "1.csv").read_bytes()


def test_fits_of_a_log_in_memory_run_on_the_workers(cluster):
    random = np.random.default_rng(0)
    table = {"state": random.random(600), "action": random.integers(0, 2, 600)}
    log = surefoot.read(table | {"reward": table["state"] * table["action"]}, one_step=True)
    ways = {name: {"function_class": name} for name in ("linear", "random-features")}
    before = sum(tasks_run(cluster).values())
    assert_same(*(surefoot.compare(log, ways, cluster=where).to_dict() for where in (cluster.client, None)))
    assert sum(tasks_run(cluster).values()) >= before + 2


def test_bad_input_is_explained(cluster, folder, tmp_path):
    table = pd.read_parquet(folder)
    table.loc[7, "reward"] = np.inf
    with pytest.raises(SurefootError, match=r'0.parquet, row 8: reward "inf" is not a number'):
        surefoot.read(save_in_files(table, tmp_path / "bad"), cluster=cluster.client)
    table[:10].to_csv(tmp_path / "log.csv")
    with pytest.raises(SurefootError, match="`cluster` reads Parquet files"):
        surefoot.read(tmp_path / "log.csv", cluster=cluster.client)


@pytest.mark.parametrize("during", ["Reading", "Judging"])
def test_a_worker_killed_midway_changes_nothing(during, cluster, folder, tmp_path):
    tasks, killed = [], []

    def kill(task, share_done):
        tasks.append(task.split()[0])
        if tasks[-1] == during and "Sorting" in tasks and not killed:
            # The worker that holds most, so that the most is lost.
            held = cluster.client.run(lambda dask_worker: (len(dask_worker.data), os.getpid()))
            killed.extend(worker for worker in cluster.workers if worker.pid == max(held.values())[1])
            cluster.workers.remove(killed[0])
            killed[0].kill()

    if len(cluster.workers) < 2:
        cluster.workers.append(cluster.add_worker())
        cluster.wait_for(2)
    with listening(kill):
        found = surefoot.fit(folder, cluster=cluster.client)
    cluster.wait_for(1)
    assert_same_fit(found, surefoot.fit(folder), tmp_path)
