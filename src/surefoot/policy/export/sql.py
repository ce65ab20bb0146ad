"""A tree as one SQL CASE expression, which is written here and never run."""

import math

from surefoot.data.schema import Column, Label
from surefoot.policy.metadata import PolicyMetadata
from surefoot.policy.tree_nodes import Leaf, Node, Test

INDENT = "  "


def as_sql(node: Node, metadata: PolicyMetadata, indent: str = "") -> str:
    """A test on NULL is never true, so blanks fall to ELSE unless the test names them."""
    if isinstance(node, Leaf):
        return _first_allowed(node.ranking, metadata)
    inner = indent + INDENT
    return (
        f"CASE\n{inner}WHEN {_condition(node.test, metadata.columns)} "
        f"THEN {as_sql(node.yes, metadata, inner)}\n"
        f"{inner}ELSE {as_sql(node.no, metadata, inner)}\n{indent}END"
    )


def _condition(test: Test, columns: tuple[Column, ...]) -> str:
    column = columns[test.column]
    blank = f"{_name(column)} IS NULL"
    if column.labels is not None and not _is_boolean(column):
        blank = f"({blank} OR {_name(column)} = '')"
    if test.value is None:
        return blank
    compared = _comparison(column, "<=" if column.labels is None else "=", test.value)
    return f"{compared} OR {blank}" if test.blank else compared


def _first_allowed(ranking: tuple[int, ...], metadata: PolicyMetadata) -> str:
    if not ranking:
        return "NULL"
    action, bans = metadata.actions[ranking[0]], []
    if rules := metadata.forbidden:
        for pattern, banned in zip(rules.where.values.tolist(), rules.actions):
            if banned == action:
                named = [
                    (c, value) for c, value in zip(rules.where.columns, pattern) if not math.isnan(value)
                ]
                bans.append(" AND ".join(_comparison(c, "=", value) for c, value in named) or "1 = 1")
    if not bans:
        return _literal(action)
    otherwise = _first_allowed(ranking[1:], metadata)
    return f"CASE WHEN ({') OR ('.join(bans)}) THEN {otherwise} ELSE {_literal(action)} END"


def _comparison(column: Column, sign: str, value: float) -> str:
    if column.labels is None:
        whole = value.is_integer() and abs(value) < 1e15
        return f"{_name(column)} {sign} {_literal(int(value) if whole else value)}"
    label = column.show(value)
    return f"{_name(column)} {sign} {_literal(label == 'true' if _is_boolean(column) else label)}"


def _is_boolean(column: Column) -> bool:
    return bool(column.labels) and set(column.labels or ()) <= {"false", "true"}


def _name(column: Column) -> str:
    return '"' + column.name.replace('"', '""') + '"'


def _literal(value: Label) -> str:
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    return str(value).upper() if isinstance(value, bool) else repr(value)
