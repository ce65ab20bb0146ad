"""Cases 59 and 62: files that change, workers that fork, signals, and a full scratch disk."""

import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest

import surefoot
from surefoot import SurefootError
from surefoot.ingest.sources.opening import open_table
from surefoot.ingest.sources.slices import slices_of
from surefoot.ingest.sources.table import Use
from surefoot.partition import store_for
from tests.partition.logs import visits
from tests.policy.keep import FOLDER

HOLDING_A_COPY = """
import time
from surefoot.partition.scratch import scratch_folder
(scratch_folder(time) / "rows").write_text("private")
print(flush=True)
time.sleep(60)
"""


def test_a_slice_is_not_read_again_from_a_file_that_has_changed(tmp_path):
    pd.DataFrame({"reward": [0, 0]}).to_parquet(path := tmp_path / "log.parquet")
    [part] = slices_of(open_table(path, {}), ["reward"], store_for(None, None))
    assert part.fetch([("reward", Use.NUMBER)])[0].values.tolist() == [0, 0]
    pd.DataFrame({"reward": [1, 9]}).to_parquet(path)
    with pytest.raises(SurefootError, match="has changed since it was first read"):
        part.fetch([("reward", Use.NUMBER)])


def total(log):
    return log.total(lambda part: part.reward.sum())


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_spilled_log_serves_other_processes(tmp_path, small_parts):
    (table := visits()).to_csv(tmp_path / "log.csv", index=False)
    log, expected = (
        surefoot.read(tmp_path / "log.csv", memory_limit="1MB"),
        pytest.approx(table["reward"].sum()),
    )

    def work():
        assert all(total(log) == expected for _ in range(30))

    workers = [multiprocessing.get_context("fork").Process(target=work) for _ in range(3)]
    for step in ("start", "join"):
        for worker in workers:
            getattr(worker, step)()
    assert [worker.exitcode for worker in workers] == [0] * 3
    assert total(log) == total(pickle.loads(pickle.dumps(log))) == expected


@pytest.mark.skipif(not hasattr(signal, "SIGHUP"), reason="needs POSIX signals")
@pytest.mark.parametrize("name", ["SIGHUP", "SIGKILL"])
def test_no_copy_outlives_the_process(name, tmp_path):
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(
        [sys.executable, "-c", HOLDING_A_COPY], env=environment, stdout=subprocess.PIPE
    ) as run:
        run.stdout.readline()
        assert list(tmp_path.glob("*/rows"))
        run.send_signal(getattr(signal, name))
    deadline = time.monotonic() + 20
    while list(tmp_path.iterdir()):
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_full_scratch_disk_is_named(tmp_path, full_disk, small_parts):
    visits().assign(pain="low", level=1).to_csv(path := tmp_path / "log.csv", index=False)
    policy = surefoot.load(FOLDER / "tabular-mixed.policy")
    for job in (lambda: surefoot.read(path, memory_limit="1MB"), lambda: surefoot.act(policy, path)):
        with (
            full_disk(),
            pytest.raises(SurefootError, match=r"^cannot spill to .*: File too large\. Free some room"),
        ):
            job()
    with full_disk(), pytest.raises(SurefootError, match=r"out\.parquet: cannot write: File too large$"):
        surefoot.act(policy, path, tmp_path / "out.parquet")
