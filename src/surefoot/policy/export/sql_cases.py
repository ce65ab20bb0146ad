"""Trees and tables as one SQL CASE expression."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from surefoot.core.arrays import Floats, Ints
from surefoot.data.conditions import Conjunction
from surefoot.data.schema import Column
from surefoot.policy.export.sql_cells import holds, is_among, joined, literal, number_of
from surefoot.policy.metadata import PolicyMetadata
from surefoot.policy.tabular import NO_RULE, TabularPolicy
from surefoot.policy.tree_nodes import Leaf, Node, Path

INDENT = "  "
Cases = tuple[tuple[str, "Cases | str"], ...]
"""Pairs of a test and what follows if it is the first to pass. The last has no test, and is the ELSE."""


def tree_sql(
    root: Node,
    columns: tuple[Column, ...],
    metadata: PolicyMetadata,
    needed: Callable[[Leaf, Path], Sequence[int]],
) -> str:
    """`needed` gives as much of a leaf's ranking as forbidden actions may call for."""

    def cases(node: Node, path: Path) -> Cases | str:
        if isinstance(node, Leaf):
            return first_allowed(needed(node, path), metadata)
        condition, outcome = node.test.condition(columns)
        test = "NOT " * (not outcome) + holds(condition, columns[node.test.column])
        return (test, cases(node.yes, (*path, (node.test, True)))), (
            "",
            cases(node.no, (*path, (node.test, False))),
        )

    return written(cases(root, ()))


def table_sql(policy: TabularPolicy) -> str:
    """One column after another is asked about, and values that lead to the same advice are asked at once."""
    metadata, values = policy.metadata, policy.states.values
    usual = first_allowed(policy.usual_ranking, metadata)

    def cases(states: Ints, action: Ints, place: int) -> Cases | str:
        if place == len(metadata.columns):
            return literal(metadata.actions[action[states[0]]])
        alike: dict[Cases | str, list[float]] = defaultdict(list)
        order = states[np.argsort(values[states, place], kind="stable")]
        codes, firsts = np.unique(values[order, place], return_index=True)
        for code, own in zip(codes.tolist(), np.split(order, firsts[1:])):
            alike[cases(own, action, place + 1)].append(code)
        return (
            *((_is_one_of(policy, place, np.array(own)), then) for then, own in alike.items()),
            ("", "NULL"),
        )

    def stage(action: Ints) -> Cases | str:
        # Where nothing is forbidden, a rule that agrees with the usual action need not be listed.
        listed = np.flatnonzero(
            (action != NO_RULE) & ((action != policy.usual_ranking[0]) | isinstance(usual, tuple))
        )
        return cases(listed, action, 0) if len(listed) else "NULL"

    *early, last = map(stage, policy.policy_table.index)
    found = by_step(early, last, metadata)
    return written(usual) if found == "NULL" else f"coalesce({written(found)}, {written(usual)})"


def by_step(early: Sequence[Cases | str], last: Cases | str, metadata: PolicyMetadata) -> Cases | str:
    name, first = metadata.step_column
    step = number_of(Column(name))
    tests = [(f"{step} = {first + number}", then) for number, then in enumerate(early) if then != last]
    return (*tests, ("", last)) if tests else last


def first_allowed(ranking: Sequence[int], metadata: PolicyMetadata) -> Cases | str:
    """NULL if all are forbidden. A ranking that is cut short ends in an action known to be allowed."""
    cases: list[tuple[str, Cases | str]] = []
    for place, action in enumerate(ranking, 1):
        label = literal(metadata.actions[action])
        if not metadata.bans[action] or place == len(ranking) < len(metadata.actions):
            return (*cases, ("", label)) if cases else label
        cases.append((f"NOT ({is_forbidden(metadata.bans[action], metadata)})", label))
    return (*cases, ("", "NULL"))


def is_forbidden(bans: Sequence[Conjunction], metadata: PolicyMetadata) -> str:
    columns = {column.name: column for column in metadata.columns}
    tests = [" AND ".join(holds(part, columns[part.column]) for part in ban) or "TRUE" for ban in bans]
    return joined("OR", tests) or "FALSE"


def written(cases: Cases | str, indent: str = "") -> str:
    if isinstance(cases, str):
        return cases
    *tests, (_, otherwise) = cases
    while isinstance(otherwise, tuple):
        *more, (_, otherwise) = otherwise
        tests += more
    inner = indent + INDENT
    lines = [f"{inner}WHEN {test} THEN {written(then, inner)}" for test, then in tests]
    return "\n".join(["CASE", *lines, *[f"{inner}ELSE {otherwise}"] * (otherwise != "NULL"), f"{indent}END"])


def _is_one_of(policy: TabularPolicy, place: int, codes: Floats) -> str:
    known, low, high = policy.spans[place]
    found = np.searchsorted(known, codes[~np.isnan(codes)])
    spans = list(zip(low[found].tolist(), high[found].tolist()))
    return is_among(policy.metadata.columns[place], spans, bool(np.isnan(codes).any()))
