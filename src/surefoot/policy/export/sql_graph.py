"""A graph as one SQL expression: a subquery that works out a row's numbers in a few rounds."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count
from string import Formatter
from typing import Any

import numpy as np

from surefoot.core.validation import SurefootError
from surefoot.data.schema import Column, Label
from surefoot.policy.export.graph import HUGE, Value, in_order
from surefoot.policy.export.sql_cells import double, has_label, literal, number_of, text_of

MAX_NESTING, MAX_OPERANDS, MAX_COLUMNS, MAX_ROUNDS = 6, 100, 1900, 60
"""Within SQLite's limits on its parser's stack, an expression's depth and a query's columns."""
MAX_TERMS = 150_000
"""DuckDB would take minutes to plan more."""
TEMPLATES = {
    "Add": "({0} + {1})",
    "Sub": "({0} - {1})",
    "Mul": "({0} * {1})",
    "Div": "({0} / {1})",
    "Less": "({0} < {1})",
    "LessOrEqual": "({0} <= {1})",
    "Equal": "({0} = {1})",
    "And": "({0} AND {1})",
    "Or": "({0} OR {1})",
    "Not": "(NOT {0})",
    "Where": "CASE WHEN {0} THEN {1} ELSE {2} END",
    "Min": "CASE WHEN {0} < {1} THEN {0} ELSE {1} END",
    "Max": "CASE WHEN {0} > {1} THEN {0} ELSE {1} END",
    "Abs": "abs({0})",
    "Exp": "exp({0})",
    "Log": "ln({0})",
    "Sqrt": "sqrt({0})",
    "Floor": "floor({0})",
    # Veltkamp's splitting keeps 24 bits, and SQLite has no float32 to cast to.
    "Single": "({0} * 536870913e0 - ({0} * 536870913e0 - {0}))",
}
NEUTRAL = {"Add": 0.0, "Mul": 1.0, "And": True, "Or": False, "Min": HUGE, "Max": -HUGE}
ABSORBING = {"Mul": 0.0, "And": False, "Or": True}
_SERIALS = count()


@dataclass(frozen=True, eq=False)
class _Term:
    template: str
    operands: tuple["Scalar", ...] = ()
    serial: int = field(default_factory=lambda: next(_SERIALS))


Scalar = _Term | float | bool


def graph_sql(action: Value, labels: Sequence[Label]) -> str:
    scalars: dict[Value, list[Scalar]] = {}
    texts: dict[Column, _Term] = {}
    first = next(_SERIALS)
    for value in in_order(action):
        scalars[value] = _scalars(value, [scalars[own] for own in value.inputs], texts)
        if next(_SERIALS) - first > MAX_TERMS:
            raise _too_large()
    whens = " ".join(f"WHEN {place} THEN {_plain(literal(label))}" for place, label in enumerate(labels))
    return _query(_Term(f"CASE {{0}} {whens} END", (scalars[action][0],)))


def _scalars(value: Value, inputs: list[list[Scalar]], texts: dict[Column, _Term]) -> list[Scalar]:
    match value.op:
        case "Constant":
            return value.given.tolist()
        case "Code" | "Blank":
            return [_cell(value.op, value.given, texts)]
        case "Take":
            return [inputs[0][place] for place in value.given]
        case "Concat":
            return [scalar for own in inputs for scalar in own]
        case "MatMul":
            return [
                _sum([_apply("Mul", *pair) for pair in zip(inputs[0], own)]) for own in value.given.T.tolist()
            ]
        case "ReduceMax":
            return [_most(inputs[0])]
        case "ArgMax":
            whens = " ".join(f"WHEN {{{place + 1}}} THEN {place}e0" for place in range(len(inputs[0])))
            return [_Term(f"CASE {{0}} {whens} END", (_most(inputs[0]), *inputs[0]))]
        case "Gather":
            return [_look_up(own, inputs[0][0]) for own in value.given.T]
        case "Walk":
            return [_walk(value.given, root, inputs[0]) for root in value.given.roots]
        case "Hash":
            raise SurefootError("this policy finds its states by a hash, which SQL cannot; export it as ONNX")
    return [_apply(value.op, *(own[place % len(own)] for own in inputs)) for place in range(value.width)]


def _apply(op: str, *operands: Scalar) -> Scalar:
    """What constants settle is left out."""
    if op == "Where" and not isinstance(operands[0], _Term):
        return operands[1] if operands[0] else operands[2]
    if op == "Not" and not isinstance(operands[0], _Term):
        return not operands[0]
    for one, other in (operands, operands[::-1]) if op in NEUTRAL else ():
        if one == NEUTRAL[op] or other == ABSORBING.get(op):
            return other
    return _Term(TEMPLATES[op], operands)


def _sum(parts: list[Scalar]) -> Scalar:
    parts = [part for part in parts if part != 0.0]
    if len(parts) > MAX_OPERANDS:
        return _apply("Add", _sum(parts[: len(parts) // 2]), _sum(parts[len(parts) // 2 :]))
    if len(parts) < 2:
        return parts[0] if parts else 0.0
    return _Term("(" + " + ".join(f"{{{place}}}" for place in range(len(parts))) + ")", tuple(parts))


def _most(parts: list[Scalar]) -> Scalar:
    half = len(parts) // 2
    return _apply("Max", _most(parts[:half]), _most(parts[half:])) if half else parts[0]


def _look_up(table: np.ndarray, index: Scalar) -> Scalar:
    if not isinstance(index, _Term):
        return float(table[int(index)])
    # A leaf of one tree is one of a few rows.
    places = index.leaves if isinstance(index, _Leaf) else range(len(table))
    whens = " ".join(f"WHEN {place} THEN {_written(float(table[place]))}" for place in places)
    return _Term(f"CASE {{0}} {whens} END", (index,))


@dataclass(frozen=True, eq=False)
class _Leaf(_Term):
    leaves: tuple[int, ...] = ()


def _walk(trees: Any, node: int, x: list[Scalar]) -> _Leaf | float:
    if trees.column[node] < 0:
        return float(trees.child[node])
    sides = [_walk(trees, int(trees.child[node]) + right, x) for right in (1, 0)]
    leaves = tuple(
        leaf for side in sides for leaf in (side.leaves if isinstance(side, _Leaf) else [int(side)])
    )
    # Halfway to the next float32, so that a literal's last digit decides nothing.
    low = np.float32(trees.threshold[node])
    middle = (float(low) + float(np.nextafter(low, np.float32(np.inf)))) / 2
    template = "CASE WHEN {0} > {1} THEN {2} ELSE {3} END"
    return _Leaf(template, (x[trees.column[node]], middle, *sides), leaves=leaves)


def _cell(op: str, column: Column, texts: dict[Column, _Term]) -> Scalar:
    if column not in texts:
        texts[column] = _Term(_plain(number_of(column) if column.labels is None else text_of(column)))
    if column.labels is None:
        return _Term("({0} IS NULL)" if op == "Blank" else "coalesce({0}, -1e0)", (texts[column],))

    def test(places: set[int]) -> str:
        return _plain(has_label(column, places, not places, "\0")).replace("\0", "{0}")

    whens = " ".join(f"WHEN {test({place})} THEN {place}e0" for place in range(len(column.labels)))
    if op == "Code" and not whens:
        return -1.0
    return _Term(test(set()) if op == "Blank" else f"CASE {whens} ELSE -1e0 END", (texts[column],))


def _query(result: _Term) -> str:
    """A term is given a name if it is a cell, is used twice or lies deep. Each round names those it can."""
    uses, waiting = Counter([result]), [result]
    while waiting:
        term = waiting.pop()
        for _, place, _, _ in Formatter().parse(term.template):
            if place and isinstance(operand := term.operands[int(place)], _Term):
                waiting += [operand] * (operand not in uses)
                uses[operand] += 1
    text: dict[_Term, str] = {}
    depth: dict[_Term, int] = {}
    needs: dict[_Term, set[str]] = {}
    made: dict[str, tuple[int, str]] = {}
    last_used: dict[str, int] = {}
    for term in sorted(uses, key=lambda term: term.serial):
        inner = [own for own in term.operands if isinstance(own, _Term) and own in uses]
        text[term] = term.template.format(
            *(text.get(own) if isinstance(own, _Term) else _written(own) for own in term.operands)
        )
        depth[term] = 1 + max((depth[own] for own in inner), default=0)
        needs[term] = {name for own in inner for name in needs[own]}
        if uses[term] > 1 or depth[term] >= MAX_NESTING or not term.operands or term is result:
            turn = 1 + max((made[name][0] for name in needs[term]), default=0)
            last_used |= {name: max(last_used.get(name, 0), turn) for name in needs[term]}
            made[name := f"_v{len(made)}"] = turn, text[term]
            text[term], depth[term], needs[term] = name, 0, {name}
    rounds, advice = made.pop(text[result])
    if rounds > MAX_ROUNDS:
        raise _too_large()
    return _rounds(made, last_used, rounds, advice)


def _rounds(made: dict[str, tuple[int, str]], last_used: dict[str, int], rounds: int, advice: str) -> str:
    steps = []
    for turn in range(1, rounds):
        kept = [name for name, (own, _) in made.items() if own < turn < last_used[name]]
        new = [f"{sql} AS {name}" for name, (own, sql) in made.items() if own == turn]
        if len(kept) + len(new) > MAX_COLUMNS:
            raise _too_large()
        # DISTINCT stops SQLite from putting each definition back wherever its name is used.
        listed = ",\n    ".join([", ".join(kept)] * bool(kept) + new)
        steps.append(f"round{turn} AS (SELECT DISTINCT\n    {listed}{f' FROM round{turn - 1}' * (turn > 1)})")
    if not steps:
        return advice
    return "(WITH\n  " + ",\n  ".join(steps) + f"\nSELECT {advice} FROM round{rounds - 1})"


def _written(number: float | bool) -> str:
    if isinstance(number, bool):
        return literal(number)
    text = double(number)
    return (
        (f"({text})" if number < 0 else text) if "e" in text else f"({text}e0)" if number < 0 else f"{text}e0"
    )


def _plain(sql: str) -> str:
    """As part of a template."""
    return sql.replace("{", "{{").replace("}", "}}")


def _too_large() -> SurefootError:
    return SurefootError(
        "this policy is too large for SQLite and DuckDB to run. Export it as ONNX, or fit a few rules with "
        "--method=tree"
    )
