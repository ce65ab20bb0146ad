"""A policy that people can read."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from surefoot.core.arrays import Floats, Ints
from surefoot.data.schema import Column, States
from surefoot.policy.base import Advantage, Policy, PolicyTable
from surefoot.policy.export.sql_cases import tree_sql
from surefoot.policy.fitted import FittedPolicy
from surefoot.policy.metadata import Arrays, Header, PolicyMetadata
from surefoot.policy.tree_nodes import (
    Branch,
    Leaf,
    Node,
    Path,
    from_lists,
    is_reachable,
    leaf_numbers,
    leaves_of,
    simplified,
)


@dataclass(frozen=True, eq=False, repr=False)
class TreePolicy(Policy):
    """A test on the column after the last state column is a test on the step."""

    kind = "tree"
    metadata: PolicyMetadata
    root: Node
    teacher: FittedPolicy | None = None
    """The policy that it summarises, which gives its support and its values."""
    nearby: Any = None
    """What gives the support in a format 1 file, which has no teacher."""

    @property
    def columns(self) -> tuple[Column, ...]:
        return (*self.metadata.columns, Column(self.metadata.step_column.name))

    @cached_property
    def n_stages(self) -> int:
        tests = (test for _, path in leaves_of(self.root) for test, _ in path)
        steps = [test.value or 0 for test in tests if test.column == len(self.metadata.columns)]
        return int(max(steps)) - self.metadata.step_column.first + 2 if steps else 1

    @property
    def n_value_stages(self) -> int:
        return max(self.n_stages, self.teacher.n_value_stages if self.teacher else 1)

    def text(self) -> str:
        """The rules, as nested if and else."""
        return "\n".join(self._lines(self.root, (), ""))

    def sql(self) -> str:
        """A CASE expression over the state columns that gives the same actions as `act`."""
        return tree_sql(self.root, self.columns, self.metadata, self.needed)

    def simplified(self) -> Self:
        return replace(self, root=simplified(self.root, self.columns, self.needed))

    def needed(self, leaf: Leaf, path: Path) -> tuple[int, ...]:
        """The leaf's ranking, as far as the first action that is never forbidden at the end of `path`."""
        for place, action in enumerate(leaf.ranking):
            if not any(is_reachable(path, self.columns, ban) for ban in self.metadata.bans[action]):
                return leaf.ranking[: place + 1]
        return leaf.ranking

    def decide(self, states: States, rule: Ints) -> PolicyTable:
        rankings = np.array([leaf.ranking for leaf, _ in leaves_of(self.root)])
        values = states.values if self.n_stages == 1 else with_steps(states, rule, self.metadata)
        leaf, allowed = leaf_numbers(self.root, self.columns, values), self.metadata.allowed(states)
        place = 0 if allowed is None else np.take_along_axis(allowed, rankings[leaf], axis=1).argmax(axis=1)
        return PolicyTable.certain(rankings[leaf, place], len(self.actions))

    def support(self, states: States, action: Ints) -> Floats | Ints:
        if self.teacher:
            return self.teacher.support(states, action)
        return self.nearby.support(states.values, action)

    def q_values(self, states: States, stage: Ints) -> Floats | None:
        return self.teacher.q_values(states, stage) if self.teacher else None

    def advantage(self, states: States, stage: Ints, action: Ints) -> Advantage | None:
        return self.teacher.advantage(states, stage, action) if self.teacher else None

    def pack(self) -> tuple[Header, Arrays]:
        from surefoot.policy.file.records import pack

        header, arrays = self.teacher.pack() if self.teacher else pack(self.nearby)
        return {"root": self.root, "teacher" if self.teacher else "nearby": header}, arrays

    @classmethod
    def unpack(cls, metadata: PolicyMetadata, header: Header, arrays: Arrays) -> Self:
        from surefoot.policy.file.records import unpack

        root = from_lists(header["root"], (*metadata.columns, Column("")), len(metadata.actions))
        if "nearby" in header:
            tree = cls(metadata, root, nearby=unpack(header["nearby"], arrays))
        else:
            tree = cls(metadata, root, FittedPolicy.unpack(metadata, header["teacher"], arrays))
        if not 1 <= tree.n_stages <= (tree.teacher.n_stages if tree.teacher else 1):
            raise ValueError("it asks about a step that it was not learned for")
        return tree

    def _lines(self, node: Node, path: Path, indent: str, word: str = "if") -> Iterator[str]:
        if isinstance(node, Leaf):
            ranked = (str(self.actions[action]) for action in self.needed(node, path))
            yield f"{indent}{self.metadata.roles.action} = " + ", or if forbidden ".join(ranked)
            return
        yield f"{indent}{word} {node.test.words(self.columns)}:"
        yield from self._lines(node.yes, (*path, (node.test, True)), indent + "    ")
        if isinstance(node.no, Branch):
            yield from self._lines(node.no, (*path, (node.test, False)), indent, "else if")
        else:
            yield f"{indent}else:"
            yield from self._lines(node.no, (*path, (node.test, False)), indent + "    ")


def with_steps(states: States, step: Ints, metadata: PolicyMetadata) -> Floats:
    """The values that a tree asks about: the state, and the step as the user counts it."""
    return np.column_stack([states.values, step + metadata.step_column.first])
