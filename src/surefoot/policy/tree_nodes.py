"""A small decision tree on a log's own columns."""

from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np

from surefoot.core.arrays import Bools, Floats, Ints
from surefoot.data.conditions import BLANK, Condition, can_hold
from surefoot.data.schema import Column


class Test(NamedTuple):
    """A number is at most `value`, or a label is `value`; a blank passes if `blank` says so.

    With no `value`, only a blank passes.
    """

    column: int
    value: float | None
    blank: bool = False

    def condition(self, columns: tuple[Column, ...]) -> tuple[Condition, bool]:
        """A condition on the column's codes, and the outcome of it with which the test is passed."""
        column = columns[self.column]
        value = () if self.value is None else (repr(float(self.value)),)
        if value and column.labels is None:
            return Condition(column.name, ">" if self.blank else "<=", value), not self.blank
        return Condition(column.name, "=", value + (BLANK,) * bool(self.blank)), True

    def passes(self, columns: tuple[Column, ...], values: Floats) -> Bools:
        condition, outcome = self.condition(columns)
        return condition.holds(Column(condition.column), values[:, self.column]) == outcome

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


def is_reachable(path: Path, columns: tuple[Column, ...], also: tuple[Condition, ...] = ()) -> bool:
    """Whether any row at all could take that path, and `also` meet those conditions on codes."""
    asked = [(condition, True) for condition in also]
    for test, passed in path:
        condition, outcome = test.condition(columns)
        asked.append((condition, outcome == passed))
    return can_hold(asked, [Column(column.name) for column in columns])


def essential(path: Path, columns: tuple[Column, ...]) -> Path:
    """Without the tests that the others imply: of `age <= 60` and `age <= 40`, the second says all."""
    for test, passed in path:
        rest = tuple(part for part in path if part != (test, passed))
        path = path if is_reachable((*rest, (test, not passed)), columns) else rest
    return path


def simplified(
    node: Node, columns: tuple[Column, ...], advice: Callable[[Leaf, Path], Hashable], path: Path = ()
) -> Node:
    """The same `advice` for every possible row, with no question whose answer never changes it."""
    if isinstance(node, Leaf):
        return node
    paths = (*path, (node.test, True)), (*path, (node.test, False))
    sides = [simplified(side, columns, advice, own) for side, own in zip(node[1:], paths)]
    for kept, dropped, region in (sides[0], sides[1], paths[1]), (sides[1], sides[0], paths[0]):
        if not any(
            advice(one, both) != advice(other, both) and is_reachable(both, columns)
            for one, first in leaves_of(dropped, region)
            for other, both in leaves_of(kept, first)
        ):
            return kept
    return Branch(node.test, *sides)


def from_lists(parts: list[Any], columns: tuple[Column, ...], actions: int) -> Node:
    """A tree that went through JSON. Raises ValueError if it does not fit the columns and actions."""
    if len(parts) == 1:
        if sorted(parts[0]) != list(range(actions)):
            raise ValueError("a leaf does not rank the actions")
        return Leaf(tuple(parts[0]))
    test, yes, no = parts
    Test(*test).words(columns)
    return Branch(Test(*test), from_lists(yes, columns, actions), from_lists(no, columns, actions))
