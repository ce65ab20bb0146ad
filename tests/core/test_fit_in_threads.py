import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

from surefoot.core.parallel import fit_in_threads


def blas_threads(_=None):
    np.ones((2, 2)) @ np.ones((2, 2))
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_blas_has_one_thread_inside_nested_fits_and_gets_its_own_back():
    with threadpool_limits(2, "blas"):
        before = blas_threads()
        inside = fit_in_threads(lambda _: fit_in_threads(blas_threads, range(3), 2), range(3), 2)
        assert all(threads <= {1} for each in inside for threads in each)
        assert blas_threads() == before
