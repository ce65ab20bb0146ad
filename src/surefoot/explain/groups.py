"""Dividing decisions into a few groups by a small tree, and saying in words who is in each."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from surefoot.core.arrays import Bools, Floats, Ints
from surefoot.data.schema import Column, States
from surefoot.explain.decisions import Decisions
from surefoot.learners.policy_tree import grow_rules
from surefoot.policy.tree_nodes import Branch, Leaf, Node, Path, Test, leaves_of

DEPTH = 3
"""A reader holds no more than three conditions in mind."""
GROWN_ON = 4_000
"""Decisions that place the thresholds. More would move them by less than they are rounded."""
SMALLEST_GROUP = 10
PER_EXCEPTION = 50
"""A tree makes no group of under 1% of its rows, so it sees at most this many for each exception."""
ROUNDING = 0.02
"""The share of a group that may change sides so that its threshold is a round number."""
LEVELS = 9
"""A tree of actions fits a number by choosing among this many of its values."""
PRICE = 0.04
"""Each further group must remove this share of the error that a single group leaves."""
NOISE_PRICE = 20.0
"""The best of some hundreds of useless cuts removes about this many rows' worth of a noisy number's error."""
SETTLED, MIN_GAP = 0.7, 0.3
"""Practice follows the advice where it agrees this often, and this much more often than elsewhere."""


@dataclass(frozen=True, eq=False)
class Groups:
    decisions: Decisions
    paths: list[Path]
    """The tests that each group's decisions pass or fail. Every possible case is in just one group."""
    min_ids: int

    @cached_property
    def member(self) -> Ints:
        """The group of each decision."""
        return np.argmax([_passing(self.decisions, path) for path in self.paths], axis=0)

    def places(self, states: States, n_stages: int) -> Ints:
        """(stages, states): the group of every case in the log."""
        columns, places = self.decisions.columns, np.zeros((n_stages, len(states)), dtype=np.int8)
        at_step = np.broadcast_to(self.decisions.steps[:, None], (len(self.decisions.steps), len(columns)))
        for number, path in enumerate(self.paths):
            inside = np.ones(places.shape, dtype=np.bool_)
            for test, passed in path:
                if test.column < len(states.columns):
                    inside &= test.passes(columns, states.values) == passed
                else:
                    inside &= (test.passes(columns, at_step) == passed)[:, None]
            places[inside] = number
        return places

    def describe(self, number: int) -> str:
        """One condition for each column that the group's path tests; empty if the group is everybody."""
        path, size = self.paths[number], np.count_nonzero(self.member == number)
        for column in dict.fromkeys(test.column for test, _ in path):
            others = tuple(step for step in path if step[0].column != column)
            if _passing(self.decisions, others).sum() == size:  # the other columns imply it
                path = others
        tested = dict.fromkeys(test.column for test, _ in path)
        said = [self._condition(tuple(step for step in path if step[0].column == each)) for each in tested]
        return ", and ".join(said)

    def _condition(self, path: Path) -> str:
        columns, values = self.decisions.columns, self.decisions.values
        place = path[0][0].column
        rows = _passing(self.decisions, path)
        column, inside = columns[place], values[rows, place]
        known = np.unique(inside[~np.isnan(inside)])
        cuts = [(test.value, passed) for test, passed in path if test.value is not None]
        if not len(known):
            return f"{column.name} is blank"
        if len(known) == 1 and not self.decisions.is_open_ended(place, known[0]):
            words = f"{column.name} is {column.show(known[0])}"
        elif not cuts:
            return f"{column.name} is not blank"
        elif column.labels is None:
            words = _between(column, cuts)
        elif len(known) <= len(cuts) + 1 and all(
            self.decisions.ids(values[:, place] == value) >= self.min_ids for value in known
        ):
            words = f"{column.name} is {_either(map(column.show, known), 'or')}"
        else:
            others = [column.show(value) for value, _ in cuts]
            words = f"{column.name} is {'neither' if others[1:] else 'not'} {_either(others, 'nor')}"
        return words + " (or blank)" * bool(np.isnan(inside).any())


def _either(labels: Iterable[str], joint: str) -> str:
    """Among several, a label of more than one word is quoted, as it may hold an "or" of its own."""
    listed = list(labels)
    return f" {joint} ".join(f'"{each}"' if " " in each and listed[1:] else each for each in listed)


def _passing(decisions: Decisions, path: Path) -> Bools:
    rows = np.ones(len(decisions), dtype=np.bool_)
    for test, passed in path:
        rows &= test.passes(decisions.columns, decisions.values) == passed
    return rows


def _rounded(test: Test, columns: tuple[Column, ...], values: Floats) -> Test:
    """With as few digits as leave nearly all of these decisions on their side."""
    if test.value is None or columns[test.column].labels is not None:
        return test
    found = values[:, test.column]
    if not (found > np.floor(found)).any():
        return test._replace(value=float(np.floor(test.value)))
    below = np.count_nonzero(found <= test.value)
    slack = ROUNDING * min(below, np.count_nonzero(found > test.value))
    rounded = (float(f"{test.value:.{digits}e}") for digits in range(17))
    return test._replace(value=next(x for x in rounded if abs(np.count_nonzero(found <= x) - below) <= slack))


def _between(column: Column, cuts: list[tuple[float, bool]]) -> str:
    above = sorted(value for value, passed in cuts if not passed)
    below = sorted(value for value, passed in cuts if passed)
    if not below:
        return f"{column.name} > {column.show(above[-1])}"
    start = f"{column.show(above[-1])} < " if above else ""
    return f"{start}{column.name} ≤ {column.show(below[0])}"


def groups_by_action(decisions: Decisions, min_ids: int) -> Groups:
    """Groups that each get mostly one action."""
    votes = decisions.target
    groups = _grown(
        decisions, votes, votes, lambda rows: rows.sum() - votes[rows].sum(axis=0).max(), PRICE, min_ids
    )
    actions = {path: int(votes[_passing(decisions, path)].sum(axis=0).argmax()) for path in groups.paths}
    return replace(groups, paths=_joined(actions))


def _joined(actions: dict[Path, int]) -> list[Path]:
    """Two groups with one action become one if a single test tells them apart, wherever in the tree it is."""
    for one, other in combinations(actions, 2):
        differing = set(one) ^ set(other)
        if actions[one] == actions[other] and len(differing) == 2 and len(dict(differing)) == 1:
            both = tuple(step for step in one if step in other)
            return _joined(
                {both if path == one else path: actions[path] for path in actions if path != other}
            )
    return list(actions)


def sharpened(groups: Groups) -> Groups:
    """With each group cut once more, if that sets apart a part where practice already follows the advice."""
    decisions, agreement = groups.decisions, groups.decisions.agreement
    columns, values, scores = decisions.columns, decisions.values, np.outer(agreement - SETTLED, [0, 1])

    def parts(path: Path) -> list[Path]:
        rows = _passing(decisions, path)
        first = np.flatnonzero(rows)[:GROWN_ON]
        branch = _tree(decisions, first, scores, agreement[:, None], 1, max(SMALLEST_GROUP, len(first) // 5))
        if isinstance(branch, Leaf):
            return [path]
        test = _rounded(branch.test, columns, values[rows])
        halves = [(*path, (test, passed)) for passed in (True, False)]
        sides = [_passing(decisions, half) for half in halves]
        gap = abs(agreement[sides[0]].mean() - agreement[sides[1]].mean())
        noise = agreement[rows].var() * sum(1 / side.sum() for side in sides)
        clear = gap >= MIN_GAP and gap**2 > NOISE_PRICE * noise
        return halves if clear and min(map(decisions.ids, sides)) >= groups.min_ids else [path]

    return replace(groups, paths=[part for path in groups.paths for part in parts(path)])


def groups_by_number(
    decisions: Decisions, number: Floats, min_ids: int, among: Bools | None = None
) -> Groups:
    """Groups within which `number` varies little, grown on the decisions `among`."""
    spread = number.std()
    scaled = (number - number.mean()) / spread if spread > 1e-9 * np.abs(number).max() else 0 * number
    levels = np.linspace(np.quantile(scaled, 0.01), np.quantile(scaled, 0.99), LEVELS)
    price = max(PRICE / 2, NOISE_PRICE / len(decisions))

    def error(rows: Bools) -> float:
        return float(rows.sum() * scaled[rows].var()) if rows.any() else 0.0

    return _grown(
        decisions, -((scaled[:, None] - levels) ** 2), scaled[:, None], error, price, min_ids, among
    )


def _grown(
    decisions: Decisions,
    scores: Floats,
    target: Floats,
    error: Callable[[Bools], float],
    price: float,
    min_ids: int,
    among: Bools | None = None,
) -> Groups:
    """Grow a tree and prune it, by cost-complexity and until every group has `min_ids` different ids."""
    columns, values = decisions.columns, decisions.values
    among = np.ones(len(decisions), dtype=np.bool_) if among is None else among
    first, cost = _for_growing(target, among), price * error(among)

    def pruned(node: Node, rows: Bools) -> tuple[Node, float]:
        leaf = Leaf(()), error(rows)
        if isinstance(node, Leaf):
            return leaf
        test = _rounded(node.test, columns, values[rows])
        passed = test.passes(columns, values)
        for side, other in ((passed, node.no), (~passed, node.yes)):
            if decisions.ids(rows & side) < min_ids:
                return pruned(other, rows)
        (yes, one), (no, two) = pruned(node.yes, rows & passed), pruned(node.no, rows & ~passed)
        return (Branch(test, yes, no), one + two + cost) if one + two + cost < leaf[1] else leaf

    root = _tree(decisions, first, scores, target, DEPTH, SMALLEST_GROUP)
    return Groups(decisions, [path for _, path in leaves_of(pruned(root, among)[0])], min_ids)


def _for_growing(target: Floats, among: Bools) -> Ints:
    """Where nearly all get one answer, the others are all kept, or they would be too few to fill a group."""
    rows = np.flatnonzero(among)
    odd = (target[rows] != np.median(target[rows], axis=0)).any(axis=1)
    if 0 < odd.sum() * PER_EXCEPTION < len(rows):
        return np.concatenate([rows[odd], rows[~odd][: odd.sum() * PER_EXCEPTION]])
    return rows[:GROWN_ON]


def _tree(decisions: Decisions, rows: Ints, scores: Floats, target: Floats, depth: int, least: int) -> Node:
    """The tree whose leaves collect most of `scores`, on the columns that bear most on `target`."""
    kept = decisions.candidates(target, rows)

    def renumbered(node: Node) -> Node:
        if isinstance(node, Leaf):
            return node
        return Branch(node.test._replace(column=kept[node.test.column]), *map(renumbered, node[1:]))

    columns, values = tuple(decisions.columns[place] for place in kept), decisions.values[rows[:, None], kept]
    return renumbered(grow_rules(columns, values, scores[rows], depth, least))
