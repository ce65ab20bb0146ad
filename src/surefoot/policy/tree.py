"""A policy that people can read."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from surefoot.core.arrays import Ints
from surefoot.data.schema import States
from surefoot.policy.base import Policy, PolicyTable
from surefoot.policy.export.sql import as_sql
from surefoot.policy.metadata import Arrays, Header, PolicyMetadata
from surefoot.policy.tree_nodes import Leaf, Node, from_lists, leaf_numbers, leaves_of

if TYPE_CHECKING:
    from surefoot.regress.chooser import Support


@dataclass(frozen=True, eq=False, repr=False)
class TreePolicy(Policy):
    kind = "tree"
    metadata: PolicyMetadata
    root: Node
    nearby: "Support"

    def text(self) -> str:
        """The rules, as nested if and else."""
        return "\n".join(self._lines(self.root, ""))

    def sql(self) -> str:
        """A CASE expression over the state columns that gives the same actions as `act`."""
        return as_sql(self.root, self.metadata)

    def decide(self, states: States, rule: Ints) -> PolicyTable:
        rankings = np.array([leaf.ranking for leaf, _ in leaves_of(self.root)])
        leaf, allowed = (
            leaf_numbers(self.root, self.metadata.columns, states.values),
            self.metadata.allowed(states),
        )
        place = 0 if allowed is None else np.take_along_axis(allowed, rankings[leaf], axis=1).argmax(axis=1)
        return PolicyTable.certain(rankings[leaf, place], len(self.actions))

    def support(self, states: States, action: Ints) -> Ints:
        return self.nearby.support(states.values, action)

    def pack(self) -> tuple[Header, Arrays]:
        from surefoot.policy.file.records import pack

        nearby, arrays = pack(self.nearby)
        return {"root": self.root, "nearby": nearby}, arrays

    @classmethod
    def unpack(cls, metadata: PolicyMetadata, header: Header, arrays: Arrays) -> Self:
        from surefoot.policy.file.records import unpack

        root = from_lists(header["root"], metadata.columns, len(metadata.actions))
        return cls(metadata, root, unpack(header["nearby"], arrays))

    def _lines(self, node: Node, indent: str) -> Iterator[str]:
        if isinstance(node, Leaf):
            banned = self.metadata.forbidden.actions if self.metadata.forbidden else ()
            ranked = [self.actions[action] for action in node.ranking]
            needed = next((place for place, action in enumerate(ranked) if action not in banned), len(ranked))
            yield f"{indent}{self.metadata.roles.action} = " + ", or if forbidden ".join(
                map(str, ranked[: needed + 1])
            )
            return
        yield f"{indent}if {node.test.words(self.metadata.columns)}:"
        yield from self._lines(node.yes, indent + "    ")
        yield f"{indent}else:"
        yield from self._lines(node.no, indent + "    ")
