"""A computation on each row, written down and not run, from which both ONNX and SQL are made.

A value is a few doubles, or truths, for each row. Operations have their ONNX names. None makes a NaN or an
infinity, since SQL has no portable form of either.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from surefoot.core.arrays import Floats

HUGE = 1e300
"""Stands in for infinity."""
_SERIALS = count()


@dataclass(frozen=True, eq=False)
class Value:
    op: str
    width: int
    inputs: tuple["Value", ...] = ()
    given: Any = None
    """What the operation needs besides its inputs: a column, a table, some trees."""
    serial: int = field(default_factory=lambda: next(_SERIALS))

    __array_ufunc__ = None  # so that NumPy leaves `array * value` to the methods below

    def __getitem__(self, places: Any) -> "Value":
        places = np.atleast_1d(np.arange(self.width)[places])
        return Value("Take", len(places), (self,), places)

    def __matmul__(self, matrix: Floats) -> "Value":
        matrix = np.asarray(matrix, dtype=np.float64).reshape(self.width, -1)
        return Value("MatMul", matrix.shape[1], (self,), matrix)

    def __add__(self, other: "Operand") -> "Value":
        return apply("Add", self, other)

    def __sub__(self, other: "Operand") -> "Value":
        return apply("Sub", self, other)

    def __rsub__(self, other: "Operand") -> "Value":
        return apply("Sub", other, self)

    def __mul__(self, other: "Operand") -> "Value":
        return apply("Mul", self, other)

    def __truediv__(self, other: "Operand") -> "Value":
        return apply("Div", self, other)

    def __rtruediv__(self, other: "Operand") -> "Value":
        return apply("Div", other, self)

    def __lt__(self, other: "Operand") -> "Value":
        return apply("Less", self, other)

    def __le__(self, other: "Operand") -> "Value":
        return apply("LessOrEqual", self, other)

    def __gt__(self, other: "Operand") -> "Value":
        return apply("Less", other, self)

    def __ge__(self, other: "Operand") -> "Value":
        return apply("LessOrEqual", other, self)

    def __and__(self, other: "Value") -> "Value":
        return apply("And", self, other)

    def __or__(self, other: "Value") -> "Value":
        return apply("Or", self, other)

    def __invert__(self) -> "Value":
        return apply("Not", self)

    __radd__, __rmul__ = __add__, __mul__

    def equals(self, other: "Operand") -> "Value":
        return apply("Equal", self, other)

    def clip(self, low: "Operand" = -HUGE, high: "Operand" = HUGE) -> "Value":
        return apply("Min", apply("Max", self, low), high)

    def sum(self) -> "Value":
        return self @ np.ones(self.width)

    def max(self) -> "Value":
        return Value("ReduceMax", 1, (self,))

    def argmax(self) -> "Value":
        """The first, if several tie."""
        return Value("ArgMax", 1, (self,))

    def single(self) -> "Value":
        """Rounded as float32 would hold it."""
        return apply("Single", self)


Operand = Value | ArrayLike


def constant(numbers: Operand) -> Value:
    if isinstance(numbers, Value):
        return numbers
    array = np.atleast_1d(np.asarray(numbers))
    return Value(
        "Constant", len(array), (), array if array.dtype == bool else array.astype(float).clip(-HUGE, HUGE)
    )


def apply(op: str, *operands: Operand) -> Value:
    """Place by place. An operand of width 1 serves every place."""
    inputs = tuple(map(constant, operands))
    return Value(op, np.broadcast_shapes(*(own.width for own in inputs))[0], inputs)


def choose(test: Value, yes: Operand, no: Operand) -> Value:
    return apply("Where", test, yes, no)


def beside(parts: Sequence[Operand]) -> Value:
    inputs = tuple(own for own in map(constant, parts) if own.width)
    return Value("Concat", sum(own.width for own in inputs), inputs) if inputs else constant([])


def row_of(table: ArrayLike, index: Value) -> Value:
    """`table[index]`, for an index of width 1 that is known to be in range."""
    rows = np.asarray(table, dtype=np.float64).clip(-HUGE, HUGE)
    rows = rows.reshape(len(rows), -1)
    return Value("Gather", rows.shape[1], (index,), rows)


def last_at_most(ordered: Floats, wanted: Value) -> Value:
    """By bisection, the last place in `ordered` that holds no more than `wanted`; or 0."""
    bits = (len(ordered) - 1).bit_length()
    padded, place = np.append(ordered, np.full(2**bits - len(ordered), np.inf)), constant(0)
    for bit in reversed(range(bits)):
        further = place + 2**bit
        place = choose(row_of(padded, further) <= wanted.clip(high=HUGE / 2), further, place)
    return place


def in_order(*results: Value) -> list[Value]:
    """All that the results rest on, each after its inputs."""
    found, waiting = set(results), list(results)
    while waiting:
        new = set(waiting.pop().inputs) - found
        found |= new
        waiting += new
    return sorted(found, key=lambda value: value.serial)
