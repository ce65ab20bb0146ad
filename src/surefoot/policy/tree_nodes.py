"""A small decision tree on a log's own columns."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from surefoot.core.arrays import Bools, Floats, Ints
from surefoot.data.schema import Column


class Test(NamedTuple):
    """A number is at most `value`, or a label is `value`; a blank passes if `blank` says so.

    With no `value`, only a blank passes.
    """

    column: int
    value: float | None
    blank: bool = False

    def passes(self, columns: tuple[Column, ...], values: Floats) -> Bools:
        found = values[:, self.column]
        blanks = np.isnan(found) & self.blank
        if self.value is None:
            return blanks
        return blanks | (found <= self.value if columns[self.column].labels is None else found == self.value)

    def words(self, columns: tuple[Column, ...], passed: bool = True) -> str:
        column = columns[self.column]
        if self.value is None:
            return f"{column.name} is {'' if passed else 'not '}blank"
        signs = ("<=", ">") if column.labels is None else ("is", "is not")
        return f"{column.name} {signs[not passed]} {column.show(self.value)}" + " or blank" * (
            self.blank and passed
        )


class Leaf(NamedTuple):
    ranking: tuple[int, ...]
    """The actions from best to worst. The first that is allowed is taken."""


class Branch(NamedTuple):
    test: Test
    yes: "Branch | Leaf"
    no: "Branch | Leaf"


Node = Branch | Leaf
Path = tuple[tuple[Test, bool], ...]


def leaves_of(node: Node, path: Path = ()) -> Iterator[tuple[Leaf, Path]]:
    """Each leaf, with the tests that lead to it and their outcomes."""
    if isinstance(node, Leaf):
        yield node, path
    else:
        yield from leaves_of(node.yes, (*path, (node.test, True)))
        yield from leaves_of(node.no, (*path, (node.test, False)))


def leaf_numbers(node: Node, columns: tuple[Column, ...], values: Floats) -> Ints:
    """The leaf that each state reaches, in the order of `leaves_of`."""
    numbers = np.zeros(len(values), dtype=np.int64)
    for number, (_, path) in enumerate(leaves_of(node)):
        numbers[np.all([test.passes(columns, values) == passed for test, passed in path], axis=0)] = number
    return numbers


def from_lists(parts: list[Any], columns: tuple[Column, ...], actions: int) -> Node:
    """A tree that went through JSON. Raises ValueError if it does not fit the columns and actions."""
    if len(parts) == 1:
        if sorted(parts[0]) != list(range(actions)):
            raise ValueError("a leaf does not rank the actions")
        return Leaf(tuple(parts[0]))
    test, yes, no = parts
    Test(*test).words(columns)
    return Branch(Test(*test), from_lists(yes, columns, actions), from_lists(no, columns, actions))
