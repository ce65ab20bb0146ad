"""Trees and tables as one SQL CASE expression."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from surefoot.core.arrays import Floats, Ints
from surefoot.data.conditions import Conjunction
from surefoot.data.schema import Column
from surefoot.policy.export.sql_cells import double, holds, is_among, joined, literal, number_of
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
    # Where a column is asked about over and over, its cell is read once, in a subquery.
    once = len(metadata.columns) > 1 or (bool(metadata.columns) and policy.n_stages > 1)

    def cases(states: Ints, action: Ints, place: int) -> Cases | str:
        if place == len(metadata.columns):
            return literal(metadata.actions[action[states[0]]])
        alike: dict[Cases | str, list[float]] = defaultdict(list)
        order = states[np.argsort(values[states, place], kind="stable")]
        codes, firsts = np.unique(values[order, place], return_index=True)
        for code, own in zip(codes.tolist(), np.split(order, firsts[1:])):
            alike[cases(own, action, place + 1)].append(code)
        test = _is_coded_as if once else _is_one_of
        return (*((test(policy, place, np.array(own)), then) for then, own in alike.items()), ("", "NULL"))

    def stage(action: Ints) -> Cases | str:
        # Where nothing is forbidden, a rule that agrees with the usual action need not be listed.
        differs = (action != policy.usual_ranking[0]) | isinstance(usual, tuple)
        return (
            cases(listed, action, 0)
            if len(listed := np.flatnonzero((action != NO_RULE) & differs))
            else "NULL"
        )

    (*early, last), (name, first) = map(stage, policy.policy_table.index), metadata.step_column
    step = number_of(Column(name))
    by_step = [
        (f"{'_step' if once else step} = {first + at}", own) for at, own in enumerate(early) if own != last
    ]
    if (found := written((*by_step, ("", last)) if by_step else last)) == "NULL":
        return written(usual)
    if once:
        cells = [f"{_code(policy, place)} AS _v{place}" for place in range(len(metadata.columns))]
        listed = f",\n{INDENT}".join(cells + [f"{step} AS _step"] * bool(by_step))
        found = f"(SELECT {found} FROM (SELECT\n{INDENT}{listed}) AS coded)"
    return f"coalesce({found}, {written(usual)})"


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


def _code(policy: TabularPolicy, place: int) -> str:
    """A whole number itself, or else the place among the column's known values; NULL for a blank."""
    column, (known, _, _) = policy.metadata.columns[place], policy.spans[place]
    if _is_whole(policy, place):
        return number_of(column)
    tests = [(_is_one_of(policy, place, np.array([code])), str(at)) for at, code in enumerate(known)]
    return written(((is_among(column, [], True), "NULL"), *tests, ("", "-1")), INDENT)


def _is_coded_as(policy: TabularPolicy, place: int, codes: Floats) -> str:
    known = codes[~np.isnan(codes)]
    listed = known if _is_whole(policy, place) else np.searchsorted(policy.spans[place][0], known)
    tests = [f"_v{place} IN ({', '.join(double(float(code)) for code in listed)})"] * bool(len(known))
    return " OR ".join(tests + [f"_v{place} IS NULL"] * (len(known) < len(codes)))


def _is_whole(policy: TabularPolicy, place: int) -> bool:
    _, low, high = policy.spans[place]
    return policy.metadata.columns[place].labels is None and bool((low == high).all())


def _is_one_of(policy: TabularPolicy, place: int, codes: Floats) -> str:
    known, low, high = policy.spans[place]
    found = np.searchsorted(known, codes[~np.isnan(codes)])
    spans = list(zip(low[found].tolist(), high[found].tolist()))
    return is_among(policy.metadata.columns[place], spans, bool(np.isnan(codes).any()))
