"""How Numba kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

from surefoot.core.arrays import splitmix64

Function = TypeVar("Function", bound=Callable[..., Any])

splitmix64_word = njit(inline="always")(splitmix64)
"""`splitmix64`, for one word inside a kernel."""


def kernel(**options: Any) -> Callable[[Function], Function]:
    """Cached beside the source, or in the user's cache folder. If neither can be written, it still runs."""

    def compiled(function: Function) -> Function:
        try:
            return cast(Function, njit(cache=True, **options)(function))
        except RuntimeError:
            return cast(Function, njit(**options)(function))

    return compiled
