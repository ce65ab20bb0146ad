"""Cells as states and actions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.core.arrays import Floats, Ints, factorize
from surefoot.core.validation import SurefootError
from surefoot.data.schema import UNKNOWN_LABEL, Column, Label, States
from surefoot.ingest.parsing.cells import (
    EXACT_INTEGERS,
    FLAGS,
    Cells,
    number_in,
    quantity_in,
    spell,
)
from surefoot.ingest.sources.table import Use

MAX_ACTIONS = 1_000
BOOLEANS = {"false", "true"}


def column_for(name: str, parts: Sequence[Cells]) -> Column:
    """Numbers if every cell of every part is one, and otherwise the sorted labels."""
    if all(_is_numeric(part) and not part.worded for part in parts):
        return Column(name)
    labels = {label for part in parts for label in part.as_text()[0]} - {""}
    lowered = {label.lower() for label in labels}
    return Column(name, tuple(sorted(lowered if lowered <= BOOLEANS and not parts[0].worded else labels)))


def own_column(cells: Cells, like: Column) -> Column:
    """A column of the same kind as `like`, which also holds any labels that only `cells` have."""
    if like.labels is None:
        return like
    unknown = {label for label in cells.as_text()[0] if like.place_of(label) == UNKNOWN_LABEL}
    return Column(like.name, (*like.labels, *sorted(unknown)))


def action_use(actions: Sequence[Label]) -> Use:
    return Use.TEXT if any(isinstance(action, str) for action in actions) else Use.NUMBER


def use_of(column: Column) -> Use:
    return Use.NUMBER if column.labels is None else Use.TEXT


def code(cells: Cells, column: Column) -> NDArray[Any]:
    """The cells as values of `column`. Typed integers stay integers, which rank faster."""
    if column.labels is None:
        if cells.labels is None and cells.values.dtype.kind in "iu":
            return cells.values
        numbers = cells.numbers(_number_or_boolean_in)
        cells.refuse(np.isinf(numbers), "is not finite", "Leave the cell blank if the value is not known")
        return numbers
    labels, places = cells.as_text()
    return np.array([column.place_of(label) for label in labels], dtype=np.float64)[places]


def coded_states(parts: Sequence[Cells], columns: tuple[Column, ...], rows: int) -> States:
    """One state for each row, with no merging of equal ones."""
    values = np.empty((rows, len(columns)), order="F")
    for place, (cells, column) in enumerate(zip(parts, columns)):
        values[:, place] = code(cells, column)
    return States(columns, values)


def rank(values: NDArray[Any]) -> tuple[NDArray[Any], Ints]:
    """The distinct values in order with NaN last, and the place of each value among them."""
    whole = as_integers(values)
    if whole is None or len(whole) == 0:
        return np.unique(values, return_inverse=True)
    low = int(whole.min())
    distinct, places = factorize(whole.astype(np.int64, copy=False) - low if low else whole)
    return distinct.astype(np.int64, copy=False) + low, places


def as_integers(values: NDArray[Any]) -> Ints | None:
    """The values as integers, if every one is whole."""
    if values.dtype.kind != "f":
        return values if values.dtype.kind in "iu" else None
    with np.errstate(invalid="ignore"):
        whole = values.astype(np.int64)
    return whole if (whole == values).all() and (np.abs(values) < EXACT_INTEGERS).all() else None


def distinct_rows(columns: Sequence[NDArray[Any]], rows: int) -> tuple[Ints, Ints]:
    """One row for each distinct combination, in sorted order, and the combination of every row."""
    group: Ints = np.zeros(rows, dtype=np.int64)
    example: Ints = np.zeros(min(rows, 1), dtype=np.int64)
    for column in columns:
        if len(example) == rows:
            break
        # Once real-valued columns have told the states apart, the others need no sorting.
        if len(example) > rows // 4 and same(column[example][group], column).all():
            continue
        distinct, places = rank(column)
        kept, group = (distinct, places) if len(example) == 1 else factorize(group * len(distinct) + places)
        example = np.empty(len(kept), dtype=np.int64)
        example[group] = np.arange(rows, dtype=np.min_scalar_type(rows))
    return example, group


def distinct_states(
    columns: tuple[Column, ...], coded: Sequence[NDArray[Any]], rows: int = 1
) -> tuple[States, Ints]:
    """`rows` counts only where there are no columns, and so one state."""
    example, state = distinct_rows(coded, len(coded[0]) if columns else rows)
    values = np.empty((len(example), len(columns)))
    for place, column in enumerate(coded):
        values[:, place] = column[example] + 0.0
    return States(columns, values), state


def same(left: Floats, right: Floats) -> NDArray[np.bool_]:
    """Equality under which a blank equals a blank."""
    return (left == right) | ((left != left) & (right != right))


def code_actions(
    cells: Cells, table_name: str, labelled: bool
) -> tuple[tuple[Label, ...], Ints, Floats | None]:
    """The distinct actions in sorted order, and the place of each row's among them.

    Amounts that are too many to list come back as they are, with no actions until their levels are chosen.
    """
    column = column_for(cells.name, [cells])
    values = code(cells, column)
    cells.refuse(values != values, advice="Every row needs an action; give doing nothing a name such as none")
    distinct, action = rank(values)
    if len(distinct) > MAX_ACTIONS and column.labels is None and not labelled:
        return (), action, values.astype(np.float64)
    refuse_many_actions(table_name, cells.name, len(distinct))
    return tuple(_as_written(distinct.astype(np.float64), column).tolist()), action, None


def refuse_many_actions(table_name: str, column: str, actions: int) -> None:
    if actions > MAX_ACTIONS:
        raise SurefootError(
            f"{table_name}: {column} has {actions:,} different labels, and the limit is {MAX_ACTIONS:,} "
            "actions. Group them into fewer; or, if it is a dose, a price or another amount, give it as "
            "plain numbers and leave it out of --categorical"
        )


def match_actions(labels: Sequence[str], actions: Sequence[Label]) -> list[int]:
    """The place in `actions` that each spelling stands for, or -1."""
    if action_use(actions) is Use.TEXT:
        column = Column("", tuple(map(spell, actions)))
        return [int(np.nan_to_num(column.place_of(label), nan=UNKNOWN_LABEL)) for label in labels]
    by_number: dict[float | None, int] = {float(action): place for place, action in enumerate(actions)}
    return [by_number.get(_number_or_boolean_in(label), -1) for label in labels]


def as_columns(states: States) -> dict[str, NDArray[Any]]:
    """States as users wrote them: ints, floats, bools or strs. A blank is NaN among numbers, else None."""
    return {
        column.name: _as_written(values, column) for column, values in zip(states.columns, states.values.T)
    }


def _as_written(values: Floats, column: Column) -> NDArray[Any]:
    if column.labels is None:
        whole = as_integers(values)
        return values.copy() if whole is None else whole
    boolean = set(column.labels) <= BOOLEANS
    labels = [label == "true" if boolean else label for label in column.labels]
    written = np.array([*labels, None], dtype=object)[
        np.nan_to_num(values, nan=UNKNOWN_LABEL).astype(np.int64)
    ]
    return written.astype(np.bool_) if boolean and (values >= 0).all() else written


def _is_numeric(cells: Cells) -> bool:
    if cells.labels is None:
        return cells.values.dtype.kind in "iuf"
    return all(quantity_in(label) is not None for label in cells.labels)


def _number_or_boolean_in(text: str) -> float | None:
    return FLAGS[text.lower()] if text.lower() in BOOLEANS else number_in(text)
