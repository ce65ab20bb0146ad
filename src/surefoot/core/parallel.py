"""Running work on several threads. NumPy, DuckDB and our kernels all release the GIL.

Kernels take a range of rows, so one compiled copy serves one thread or many. Numba's
own `prange` would compile each kernel twice, and its OpenMP layer kills a process that forks.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext
from contextvars import copy_context
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_THREADS = 8
"""Of jobs side by side, each of which holds a partition in memory."""
EDGES_PER_THREAD = 150_000


def thread_limit() -> int:
    """NUMBA_NUM_THREADS, or the cores that this process may use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return int(os.environ.get("NUMBA_NUM_THREADS", cores))


THREADS = min(thread_limit(), MAX_THREADS)


def in_threads(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int = THREADS
) -> Iterator[Result]:
    """`map`, which runs only a few items ahead, so that results never pile up."""
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[Result]] = deque()
        for item in items:
            running.append(pool.submit(copy_context().run, work, item))
            if len(running) > threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def fit_in_threads(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int = THREADS
) -> list[Result]:
    """`in_threads` for linear algebra. BLAS's own threads would fight ours, and triple the time."""
    with _one_blas_thread() if threads > 1 else nullcontext():
        return list(in_threads(work, items, threads))


_blas_lock, _blas_limit, _blas_users = threading.Lock(), ExitStack(), 0


@contextmanager
def _one_blas_thread() -> Iterator[None]:
    """The limit holds for the whole process, so the first user sets it and the last lifts it."""
    from threadpoolctl import threadpool_limits

    global _blas_users
    with _blas_lock:
        if not _blas_users:
            _blas_limit.enter_context(threadpool_limits(1, "blas"))
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            if not _blas_users:
                _blas_limit.close()


@contextmanager
def meanwhile(job: Callable[[], Result], worth_it: bool = True) -> Iterator[Callable[[], Result]]:
    """Start a job beside the block, and yield what waits for its result. A small job just runs when asked."""
    if not worth_it or THREADS == 1:
        yield job
        return
    with ThreadPoolExecutor(1) as pool:
        yield pool.submit(job).result


def over_rows(kernel: Callable[..., Result], rows: int, edges: int, *arguments: Any) -> list[Result]:
    """The results of `kernel(first, stop, *arguments)` on ranges that cover `rows`."""
    if edges < 2 * EDGES_PER_THREAD or (parts := min(edges // EDGES_PER_THREAD, thread_limit())) < 2:
        return [kernel(0, rows, *arguments)]
    cuts = [rows * part // parts for part in range(parts + 1)]
    others = [_pool().submit(kernel, first, stop, *arguments) for first, stop in pairwise(cuts[1:])]
    return [kernel(0, cuts[1], *arguments), *(other.result() for other in others)]


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_limit() - 1, "surefoot")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a child has none of its parent's threads
