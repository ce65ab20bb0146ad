"""Any policy as a graph, from the cells of a row to its action."""

from functools import reduce
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from surefoot.core.validation import SurefootError
from surefoot.data.conditions import BLANK, Condition
from surefoot.data.schema import Column
from surefoot.policy.base import Policy
from surefoot.policy.budgeted import MixedPolicy, PricedPolicy
from surefoot.policy.export.graph import HUGE, Value, apply, beside, choose, constant, last_at_most, row_of
from surefoot.policy.fitted import EpsilonGreedyPolicy, FittedPolicy
from surefoot.policy.metadata import PolicyMetadata
from surefoot.policy.tabular import NO_RULE, TabularPolicy
from surefoot.policy.tree import TreePolicy
from surefoot.policy.tree_nodes import Leaf, Node

if TYPE_CHECKING:
    from surefoot.regress.encoding import Encoding


class Decision(NamedTuple):
    action: Value | None
    """Its number, unless the policy mixes actions. It is one past the last where all are forbidden."""
    probabilities: Value
    columns: list[Column]
    """Those that it reads."""


def decision_of(policy: Policy) -> Decision:
    row, actions = _Row(policy.metadata, policy.n_stages), len(policy.actions)
    mixes = None
    if isinstance(policy, TabularPolicy):
        action = _looked_up(policy, row)
        mixes = row_of(policy.policy_table.table, action) if is_mixing(policy) else None
    elif isinstance(policy, MixedPolicy):
        action = _chosen(policy.cheap, row)
        if policy.share:
            dear = choose(_chosen(policy.dear, row).equals(np.arange(actions)), policy.share, 0)
            mixes = dear + choose(action.equals(np.arange(actions)), 1 - policy.share, 0)
    elif isinstance(policy, EpsilonGreedyPolicy):
        action, anything = _scores(policy.greedy, row).argmax(), choose(row.allowed, 1, 0)
        greedy = choose(action.equals(np.arange(actions)), 1 - policy.epsilon, 0)
        mixes = greedy + policy.epsilon * (anything / anything.sum().clip(1))
    else:
        action = _chosen(policy, row)
    stuck = choose(row.allowed, 1, 0).max() < 1 if policy.metadata.forbidden else constant(False)
    if mixes is not None:
        return Decision(None, choose(stuck, 0, mixes), row.columns)
    action = choose(stuck, actions, action)
    return Decision(action, choose(action.equals(np.arange(actions)), 1, 0), row.columns)


def is_mixing(policy: Policy) -> bool:
    if isinstance(policy, TabularPolicy):
        return bool(policy.policy_table.index.max(initial=0) >= len(policy.actions))
    return isinstance(policy, EpsilonGreedyPolicy) or (isinstance(policy, MixedPolicy) and policy.share > 0)


class _Row:
    """A cell's `code` is its number or its label's place. That of a blank, or of an unknown label, is −1."""

    def __init__(self, metadata: PolicyMetadata, stages: int) -> None:
        name, first = metadata.step_column
        self.columns = list(metadata.columns)
        if stages > 1 and Column(name) not in self.columns:
            if name in (column.name for column in self.columns):
                raise SurefootError(
                    f'"{name}" is both the step and a column of labels, which cannot be exported'
                )
            self.columns.append(Column(name))
        self.code = {column.name: Value("Code", 1, (), column) for column in self.columns}
        self.blank = {column.name: Value("Blank", 1, (), column) for column in self.columns}
        self.stage = (self.code[name] - first).clip(0, stages - 1) if stages > 1 else constant(0)
        always, never = constant(True), constant(False)
        bans = [[reduce(Value.__and__, map(self.holds, ban), always) for ban in its] for its in metadata.bans]
        self.allowed = beside([~reduce(Value.__or__, its, never) for its in bans])

    def holds(self, condition: Condition) -> Value:
        code, blank = self.code[condition.column], self.blank[condition.column]
        if condition.sign not in ("=", "!="):
            compare = {"<": code.__lt__, "<=": code.__le__, ">": code.__gt__, ">=": code.__ge__}
            return compare[condition.sign](condition.threshold) & ~blank
        within = [(code >= low) & (code <= high) & ~blank for low, high in condition.spans]
        equal = reduce(Value.__or__, within, blank if BLANK in condition.values else constant(False))
        return equal if condition.sign == "=" else ~equal

    def best(self, scores: Value) -> Value:
        return choose(self.allowed, scores, -HUGE).argmax()


def _chosen(policy: Policy, row: _Row) -> Value:
    """The action of a policy that computes one for certain."""
    if isinstance(policy, TreePolicy):
        return row.best(_ranks(policy.root, policy.columns, row))
    if isinstance(policy, FittedPolicy):
        return _scores(policy, row).argmax()
    if isinstance(policy, PricedPolicy):
        return (_scores(policy.rewards, row) - policy.price * _costs(policy, row)).argmax()
    raise SurefootError("this policy is your own code, which cannot be exported")


def _costs(policy: PricedPolicy, row: _Row) -> Value:
    """As `expected_costs`."""
    from surefoot.policy.export.functions import Tracer

    if not isinstance(policy.costs, FittedPolicy):
        return constant(policy.costs)
    chooser = policy.costs.chooser
    x = _features(chooser.nearby.encoding, policy.metadata.columns, row)
    return -1 * Tracer()(chooser.greedy.stages[0].function, x)


def _ranks(node: Node, columns: tuple[Column, ...], row: _Row) -> Value:
    if isinstance(node, Leaf):
        return constant(-np.argsort(node.ranking))
    condition, outcome = node.test.condition(columns)
    yes, no = (_ranks(side, columns, row) for side in node[1:])
    return choose(row.holds(condition), *((yes, no) if outcome else (no, yes)))


def _looked_up(policy: TabularPolicy, row: _Row) -> Value:
    """The row of the policy's table. Column by column, the states that agree so far are numbered."""
    usual = row.best(constant(-np.argsort(policy.usual_ranking)))
    if not len(policy.states):
        return usual
    group, groups, found = constant(0), np.zeros(len(policy.states), dtype=np.int64), constant(True)
    for column, cells, (known, low, high) in zip(policy.states.columns, policy.states.values.T, policy.spans):
        code, blank = row.code[column.name], row.blank[column.name]
        place = last_at_most(low, code) if len(known) else constant(0)
        ends = row_of(np.column_stack([np.append(low, np.inf), np.append(high, -np.inf)]), place)
        key = group * (len(known) + 1) + choose(blank, len(known), place)
        keys, groups = np.unique(
            groups * (len(known) + 1) + np.searchsorted(known, cells), return_inverse=True
        )
        group = last_at_most(keys, key)
        found = found & (blank | ((ends[0] <= code) & (code <= ends[1]))) & row_of(keys, group).equals(key)
    index = policy.policy_table.index[:, np.argsort(groups)]
    rule = row_of(index.ravel(), row.stage * index.shape[1] + group)
    return choose(found & ~rule.equals(NO_RULE), rule, usual)


def _scores(policy: FittedPolicy, row: _Row) -> Value:
    """As `Chooser.scores` and `Greedy.scores`."""
    from surefoot.policy.export.functions import Tracer
    from surefoot.regress.fitted_q import nearest_stage
    from surefoot.regress.kernels import MIN_SUPPORT

    chooser, greedy, trace = policy.chooser, policy.chooser.greedy, Tracer()
    x = _features(chooser.nearby.encoding, policy.metadata.columns, row)
    if chooser.clock is not None:
        x = beside([x, row_of(4 * chooser.stage_of_step / chooser.clock - 2, row.stage).single()])

    counts = trace(greedy.coverage.counts, x)
    if greedy.width is None:
        most = counts.max()
        common = apply("Max", most - 2 * apply("Sqrt", most), 0.75 * most)
        width = 1 / apply("Sqrt", apply("Min", counts, common) + 1) - 1 / apply("Sqrt", common + 1)
    else:
        unlikely = (width := trace(greedy.width, x)) >= HUGE
        counts, width = (
            choose(unlikely, MIN_SUPPORT * counts / (counts + 1), counts),
            choose(unlikely, 0, width),
        )
    counts = choose(row.allowed, counts, -1)
    barred = counts < counts.max().clip(high=MIN_SUPPORT)

    lefts = len(chooser.stage_of_step) - chooser.stage_of_step
    used = np.array([greedy.stages.index(nearest_stage(greedy.stages, left)) for left in lefts.tolist()])
    own, scores = row_of(used, row.stage), None
    for number in np.unique(used).tolist():
        stage = greedy.stages[number]
        lowered = trace(stage.function, x) - greedy.pessimism * stage.noise * width
        scores = lowered if scores is None else choose(own.equals(number), lowered, scores)
    assert scores is not None
    return choose(barred, -HUGE, scores if greedy.drift is None else scores - trace(greedy.drift, x))


def _features(encoding: "Encoding", columns: tuple[Column, ...], row: _Row) -> Value:
    from surefoot.regress.kernels import LINEAR_WITHIN

    codes, blanks = (beside([cells[column.name] for column in columns]) for cells in (row.code, row.blank))
    parts = []
    if len(encoding.numbers):
        z = ((codes[encoding.numbers] - encoding.centre) / encoding.spread).clip()
        logarithm = apply("Log", (apply("Abs", z) - (LINEAR_WITHIN - 1)).clip(1))
        squashed = z.clip(-LINEAR_WITHIN, LINEAR_WITHIN) + choose(z < 0, -1, 1) * logarithm
        parts.append(choose(blanks[encoding.numbers], 0, squashed).single())
    for column, value in zip(encoding.flag_column, encoding.flag_value):
        parts.append(choose(blanks[column] if np.isnan(value) else codes[column].equals(value), 1, 0))
    for column, ranks in zip(encoding.ranked, encoding.ranks):
        last = len(ranks) - 1
        parts.append(
            row_of(ranks.astype(np.float32), choose(codes[column] < 0, last, codes[column].clip(high=last)))
        )
    return beside(parts or [0])
