"""Loops along each episode's rows. Episode e is rows `offsets[e]` to `offsets[e + 1]`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.core.arrays import Floats, Hashes, Ints
from surefoot.core.jit import kernel, splitmix64_word


@kernel(nogil=True)
def running_sums(offsets: Ints, values: NDArray[Any], sums: NDArray[Any]) -> None:
    for episode in range(len(offsets) - 1):
        sums[offsets[episode]] = values[offsets[episode]]
        for row in range(offsets[episode] + 1, offsets[episode + 1]):
            sums[row] = sums[row - 1] + values[row]


@kernel(nogil=True)
def running_products(offsets: Ints, values: Floats, cap: float) -> None:
    """In place, and never above `cap`."""
    for episode in range(len(offsets) - 1):
        product = 1.0
        for row in range(offsets[episode], offsets[episode + 1]):
            values[row] = product = min(product * values[row], cap)


@kernel(nogil=True)
def rows_elsewhere(offsets: Ints, group: Ints, size: Floats, elsewhere: Floats) -> None:
    """For each row, the `size` of its group less the rows of its own episode. `size` is scratch."""
    for episode in range(len(offsets) - 1):
        for row in range(offsets[episode], offsets[episode + 1]):
            size[group[row]] -= 1
        for row in range(offsets[episode], offsets[episode + 1]):
            elsewhere[row] = size[group[row]]
        for row in range(offsets[episode], offsets[episode + 1]):
            size[group[row]] += 1


@kernel(nogil=True)
def running_hashes(
    offsets: Ints,
    state: Ints,
    action: Ints,
    reward: Hashes,
    state_words: Hashes,
    action_words: Hashes,
    hashes: Hashes,
) -> None:
    """For each row, a hash of its episode up to and including it. Policy files hold the results."""
    for episode in range(len(offsets) - 1):
        total = np.uint64(0)
        for row in range(offsets[episode], offsets[episode + 1]):
            word = (state_words[state[row]] ^ action_words[action[row]]) + np.uint64(row - offsets[episode])
            total += splitmix64_word(splitmix64_word(word) ^ reward[row])  # type: ignore[assignment]
            hashes[row] = total
