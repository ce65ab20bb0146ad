import socket
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest
from distributed import Client

from surefoot.partition import store as budget

HOST = "127.0.0.1"


@pytest.fixture
def small_parts(monkeypatch):
    """A limit of 1MB then makes parts of a few thousand rows."""
    monkeypatch.setattr(budget, "MIN_ROWS", 3000)


class Cluster:
    """A real scheduler and worker processes, started as the manual says."""

    def __init__(self, folder, stack):
        self.folder, self.stack = folder, stack
        with socket.create_server((HOST, 0)) as free:
            port = free.getsockname()[1]
        self.address = f"tcp://{HOST}:{port}"
        self.dask("scheduler", "--port", str(port), "--dashboard-address", f"{HOST}:0", "--no-dashboard")
        self.workers = [self.add_worker() for _ in range(2)]
        self.client = stack.enter_context(Client(self.address, timeout=60, set_as_default=False))
        self.wait_for(2)

    def add_worker(self):
        alone = "--nthreads", "1", "--no-nanny", "--no-dashboard", "--dashboard-address", f"{HOST}:0"
        return self.dask("worker", self.address, *alone, "--local-directory", str(self.folder))

    def wait_for(self, workers):
        deadline = time.monotonic() + 60
        while len(self.client.nthreads()) != workers:
            assert time.monotonic() < deadline
            time.sleep(0.05)

    def dask(self, *words):
        command = [sys.executable, "-m", "dask", *words, "--host", HOST]
        process = self.stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
        self.stack.callback(process.kill)
        return process


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with ExitStack() as stack:
        yield Cluster(tmp_path_factory.mktemp("workers"), stack)
