"""Parts in the memory of Dask workers. Each is the result of a task, so a lost one is worked out again."""

import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import PackageNotFoundError, version
from operator import getitem
from typing import Any

from surefoot.core.validation import SurefootError
from surefoot.partition.packing import pack, unpack
from surefoot.partition.store import Budget, Kept, Result, Store

try:
    import cloudpickle
    from distributed import Client, Future, KilledWorker
except ImportError as error:
    raise SurefootError("--cluster needs Dask: install Surefoot with its dask extra") from error

PATIENCE = 10
"""Seconds to wait for the scheduler, and for a first worker."""


class ClusterStore(Store):
    local = False

    def __init__(self, budget: Budget, cluster: Any) -> None:
        super().__init__(budget)
        self.client = cluster if isinstance(cluster, Client) else self._connect(cluster)
        try:
            self.client.wait_for_workers(1, timeout=PATIENCE)
        except TimeoutError:
            raise SurefootError("the cluster has no workers; start one with: dask worker ADDRESS") from None
        for worker, found in self.client.run(version, "surefoot", on_error="return").items():
            if isinstance(found, str | PackageNotFoundError) and found != version("surefoot"):
                raise SurefootError(f"the worker at {worker} needs Surefoot {version('surefoot')} installed")
        self.at_once = sum(self.client.nthreads().values())

    def map(self, work: Callable[[Any], Result], items: Sequence[Any]) -> Iterator[Result]:
        futures = self._submit(_do, work, items)[::-1]
        with _explaining():
            while futures:
                yield _fetch(futures.pop().result())

    def keep(self, work: Callable[[Any], Any], items: Sequence[Any]) -> list[Kept]:
        return self._submit(_do, work, items)

    def deal(
        self, work: Callable[[Any], Sequence[Any]], items: Sequence[Any], hands: int
    ) -> list[list[Kept]]:
        cut = self._submit(_cut, work, items)
        return [self.client.map(getitem, cut, [hand] * len(cut)) for hand in range(hands)]

    def _submit(self, task: Callable[..., Any], work: Callable[..., Any], items: Sequence[Any]) -> list[Kept]:
        # The work travels once, however many items there are.
        shared = self.client.submit(bytes, cloudpickle.dumps(work), pure=False)
        return [self.client.submit(task, shared, _wrap(item), pure=False) for item in items]

    def _connect(self, address: Any) -> Client:
        if not (isinstance(address, str) and address.strip()):
            raise SurefootError(f"--cluster must be a Dask client, or a scheduler's address, not {address!r}")
        try:
            client = Client(address, timeout=PATIENCE, set_as_default=False)
        except (OSError, ValueError) as error:
            raise SurefootError(f"--cluster: no Dask scheduler answers at {address}") from error
        weakref.finalize(self, client.close)
        return client


def _wrap(item: Any) -> Any:
    """As bytes, which Dask neither looks into nor misjudges the size of."""
    if isinstance(item, list):
        return [_wrap(each) for each in item]
    return item if isinstance(item, Future) else cloudpickle.dumps(item)


def _fetch(item: Any) -> Any:
    return [_fetch(each) for each in item] if isinstance(item, list) else unpack(item)


def _do(work: bytes, item: Any) -> bytes:
    return pack(unpack(work)(_fetch(item)))


def _cut(work: bytes, item: Any) -> list[bytes]:
    return [pack(piece) for piece in unpack(work)(_fetch(item))]


@contextmanager
def _explaining() -> Iterator[None]:
    from concurrent.futures import CancelledError

    try:
        yield
    except KilledWorker as error:
        raise SurefootError(
            "workers keep dying; if for lack of memory, pass a lower --memory-limit"
        ) from error
    except CancelledError as error:
        raise SurefootError("the cluster's scheduler was lost, or cancelled the work") from error
