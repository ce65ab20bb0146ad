"""A backup that skips the pairs that cannot be best (Hastings' action elimination), with the same result.

If no value that a pair can reach rose by more than x since Q(s, a) was computed, Q(s, a) rose by at most
γx. Each patch of neighbouring states sums those rises in its `increase`, and each pair keeps a `ceiling`:
its last Q less the increase at the time. A pair whose ceiling plus the present increase is below the Q of
the state's choice is skipped.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

from surefoot.core.arrays import Floats, Ints
from surefoot.core.jit import kernel
from surefoot.core.parallel import over_rows
from surefoot.mdp.bellman import NO_PAIR, q_value
from surefoot.mdp.model import PATCH, Model

AHEAD = np.uint64(12)
"""How many rows ahead to ask memory for. The processor cannot foresee a walk that skips rows."""
NO_NANS = {"nnan", "nsz"}
"""Models are checked, so `min` and `max` can be single instructions."""

BLOCK_PAIRS = 4096
NEARBY_PATCHES = 32
"""A patch that reaches more than this takes the greatest rise of all."""
ONE, UNSIGNED_PATCH = np.uint64(1), np.uint64(PATCH)


class CsrRows(NamedTuple):
    """Row i pays `reward[i]`, and moves along edges `first[i]` to `stop[i]`."""

    reward: Floats
    first: Ints
    stop: Ints
    successor: Any
    """The edges' states, or None in a dense model."""
    probability: Floats

    @classmethod
    def of(cls, model: Model) -> "CsrRows":
        moves = model.transitions
        successor = None if model.dense else moves.indices
        return cls(model.reward, moves.indptr[:-1], moves.indptr[1:], successor, moves.data)

    def picked(self, choice: Ints, slots: Ints) -> "CsrRows":
        """Row `choice[s]` for each state, copied side by side so that a sweep reads memory in order.

        Dense rows are long enough to be read where they lie.
        """
        edges = int(slots[-1])
        chosen = CsrRows(np.zeros(len(choice)), slots[:-1].copy(), slots[:-1].copy(), None, self.probability)
        if self.successor is not None:
            chosen = chosen._replace(
                successor=np.empty(edges, self.successor.dtype), probability=np.empty(edges)
            )
        over_rows(_adopt_all, len(choice), edges, self, chosen, choice)
        return chosen


@njit(inline="always")
def row_q(rows: CsrRows, row: int, values: Floats, gamma: float) -> float:
    first, stop = rows.first[row], rows.stop[row]
    return q_value(rows.reward[row], first, stop, rows.successor, rows.probability, values, gamma)


@njit(inline="always")
def adopt(pairs: CsrRows, pair: int, chosen: CsrRows, state: int) -> None:
    """Make `pair` the row that `chosen` holds for `state`."""
    chosen.reward[state] = pairs.reward[pair]
    edges = pairs.first[pair], pairs.stop[pair], pairs.successor, pairs.probability
    chosen.first[state], chosen.stop[state] = _copy(
        *edges, chosen.first[state], chosen.successor, chosen.probability
    )


@njit(inline="always")
def fetch(rows: CsrRows, row: int, later_row: int) -> None:
    """Ask for the edges of `row`, and for where to find those of `later_row`."""
    _prefetch(rows.first, later_row)
    _prefetch(rows.reward, later_row)
    first, last = rows.first[row], rows.stop[row] - 1
    _prefetch(rows.probability, first)
    _prefetch(rows.probability, last)
    _prefetch(rows.successor, first)
    _prefetch(rows.successor, last)


@kernel(forceinline=True)
def _copy(
    first: int,
    stop: int,
    successor: Ints | None,
    probability: Floats,
    slot: int,
    to_successor: Ints,
    to_probability: Floats,
) -> tuple[int, int]:
    if successor is None:
        return first, stop
    for edge in range(np.uint64(stop - first)):
        source, target = np.uint64(first) + edge, np.uint64(slot) + edge
        to_successor[target], to_probability[target] = successor[source], probability[source]
    return slot, slot + stop - first


@kernel(nogil=True)
def _adopt_all(first: int, stop: int, pairs: CsrRows, chosen: CsrRows, choice: Ints) -> None:
    last = np.uint64(stop - 1)
    for state in range(np.uint64(first), np.uint64(stop)):
        if choice[state] != NO_PAIR:
            soon, later = choice[min(state + AHEAD, last)], choice[min(state + AHEAD + AHEAD, last)]
            fetch(pairs, soon, later)
            adopt(pairs, choice[state], chosen, state)


def _typed_prefetch(_: Any, array: Any, index: Any) -> Any:
    """A hint that `array[index]` will be read. It never faults, wherever it points."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        if isinstance(array, types.Array):
            start = context.make_array(array)(context, builder, arguments[0]).data
            address = builder.bitcast(builder.gep(start, [arguments[1]]), cgutils.voidptr_t)
            kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
            hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
            builder.call(hint, [address, *map(cgutils.int32_t, (0, 3, 1))])  # read, keep close, data

    return types.void(array, types.intp), emit


_prefetch: Any = intrinsic(_typed_prefetch)


class EliminationState(NamedTuple):
    pairs: CsrRows
    first_pair: Ints
    max_pairs: int
    choice: Ints
    ceiling: Floats
    """Of each pair, and −∞ for a chosen one."""
    upper_bound: Floats
    """The highest ceiling in each state."""
    increase: Floats

    @classmethod
    def after_rewards(cls, model: Model, choice: Ints) -> "EliminationState":
        """Where things stand when V = 0, so that Q = r."""
        ceiling, acting = model.reward.copy(), choice != NO_PAIR
        ceiling[choice[acting]] = -np.inf
        upper_bound, increase = np.where(acting, np.inf, -np.inf), np.zeros(len(model.reach))
        return cls(
            CsrRows.of(model), model.first_pair, model.max_pairs, choice, ceiling, upper_bound, increase
        )


@kernel(nogil=True, fastmath=NO_NANS)
def add_increase(
    values: Floats, before: Floats, reach: Ints, least: float, most: float, increase: Floats
) -> float:
    """Account for the move from `before`, which becomes `values`. Returns the largest size of an increase.

    `least` and `most` are γ times the least and greatest probability of going on.
    """
    rises, greatest, largest = np.empty(len(increase)), -np.inf, 0.0
    for patch in range(len(increase)):
        rise = -np.inf
        for state in range(np.uint64(patch * PATCH), np.uint64(min((patch + 1) * PATCH, len(values)))):
            rise, before[state] = max(rise, values[state] - before[state]), values[state]
        rises[patch], greatest = rise, max(greatest, rise)
    for patch in range(len(increase)):
        rise, first, last = greatest, reach[patch, 0], reach[patch, 1]
        if last - first < NEARBY_PATCHES:
            rise = rises[first]
            for other in range(np.uint64(first), np.uint64(last + 1)):
                rise = max(rise, rises[other])
        total = increase[patch] + max(rise * least, rise * most)
        increase[patch] = total + 2.3e-16 * abs(total)  # rounded up, or rounding would eat small rises
        largest = max(largest, abs(total))
    return largest


@kernel(nogil=True, fastmath=NO_NANS)
def improve(
    first: int,
    stop: int,
    chosen: CsrRows,
    old: Floats,
    gamma: float,
    new: Floats,
    elimination: EliminationState,
) -> tuple[float, float, int]:
    """new ← T(old). Returns the least and greatest change, and how many choices changed.

    Block by block, the pairs that may win are listed and then tried, which spares the processor its guesses.
    """
    pairs, first_pair, max_pairs, choice, ceiling, upper_bound, increase = elimination
    block = max(BLOCK_PAIRS // max_pairs, 1)
    contested, held = np.empty(block + 1, np.uint64), np.empty(block, np.int64)
    challenger, owner = (
        np.empty(block * max_pairs + 1, np.uint64),
        np.empty(block * max_pairs + 1, np.uint64),
    )
    low, high, switched = np.inf, -np.inf, 0
    for begin in range(first, stop, block):
        states = range(np.uint64(begin), np.uint64(min(begin + block, stop)))
        contests = challengers = np.uint64(0)
        for state in states:
            new[state] = value = row_q(chosen, state, old, gamma)
            contested[contests] = state
            contests += np.uint64(upper_bound[state] >= value - increase[state // UNSIGNED_PATCH])

        for place in range(contests):
            state = contested[place]
            held[place], bar, highest = choice[state], new[state] - increase[state // UNSIGNED_PATCH], -np.inf
            for pair in range(np.uint64(first_pair[state]), np.uint64(first_pair[state + ONE])):
                challenger[challengers], owner[challengers] = pair, state
                challengers += np.uint64(ceiling[pair] >= bar)
                highest = max(highest, ceiling[pair] if ceiling[pair] < bar else -np.inf)
            upper_bound[state] = highest

        for place in range(challengers):
            last = challengers - ONE
            fetch(pairs, challenger[min(place + AHEAD, last)], challenger[min(place + AHEAD + AHEAD, last)])
            pair, state = challenger[place], owner[place]
            q, top, best = row_q(pairs, pair, old, gamma), new[state], np.uint64(choice[state])
            winner, loser = (pair, best) if (q > top) | ((q == top) & (pair < best)) else (best, pair)
            ceiling[winner], ceiling[loser] = -np.inf, min(q, top) - increase[state // UNSIGNED_PATCH]
            new[state], choice[state], upper_bound[state] = (
                max(q, top),
                winner,
                max(upper_bound[state], ceiling[loser]),
            )

        for place in range(contests):
            state = contested[place]
            if choice[state] != held[place]:
                adopt(pairs, choice[state], chosen, state)
                switched += 1

        for state in states:
            low, high = min(low, new[state] - old[state]), max(high, new[state] - old[state])
    return low, high, switched
