"""Fitted functions as JSON and plain arrays, so that loading one runs no code from the file."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.core.validation import SurefootError
from surefoot.regress.chooser import Chooser, Support
from surefoot.regress.classes.linear import Basis, Ellipse, LinearFunction
from surefoot.regress.classes.network import Layers
from surefoot.regress.classes.sklearn import EachAction
from surefoot.regress.classes.stacked import Sum
from surefoot.regress.classes.tabular import NearestPrototype, TableFunction
from surefoot.regress.classes.trees import LeafAverage, Trees
from surefoot.regress.control.afterstates import AfterstateFunction, BoxPenalised, Dynamics
from surefoot.regress.encoding import Encoding
from surefoot.regress.fitted_q import StageFunction
from surefoot.regress.fqi import Greedy
from surefoot.regress.series.behaviour import AmountSpread, Softmax
from surefoot.regress.series.channels import Channels
from surefoot.regress.series.function import Caution, Context, Part, SeriesFunction
from surefoot.regress.series.solver import SeriesError
from surefoot.regress.series.terms import LabelEffect, Series, Terms
from surefoot.regress.support import LocalCounts

# The format, apart from the source: each stored name, its class, and the names that its fields are stored
# under, in the class's order. Classes and fields may be renamed freely, but these strings may not.
RECORDS: dict[str, tuple[Any, str]] = {
    "AfterstateFunction": (AfterstateFunction, "dynamics value"),
    "AmountSpread": (AmountSpread, "place table"),
    "Basis": (Basis, "directions shifts"),
    "Caution": (Caution, "behaviour size least"),
    "Channels": (Channels, "table mixing levels"),
    "Chooser": (Chooser, "nearby greedy stand_ins clock"),
    "Context": (Context, "behaviour summaries channels cell"),
    "Coverage": (LocalCounts, "counts low high"),
    "Dynamics": (Dynamics, "basis weights"),
    "EachAction": (EachAction, "functions"),
    "Ellipse": (Ellipse, "basis inverses typical"),
    "Encoding": (Encoding, "numbers centre spread flag_column flag_value ranked ranks text seen had_blanks"),
    "Fenced": (BoxPenalised, "function low high price"),
    "Greedy": (Greedy, "stages coverage width pessimism drift"),
    "LabelEffect": (LabelEffect, "column table"),
    "Layers": (Layers, "weights biases"),
    "LeafAverage": (LeafAverage, "trees table offset"),
    "LinearFunction": (LinearFunction, "basis weights offset"),
    "Nearby": (Support, "encoding coverage"),
    "NearestPrototype": (NearestPrototype, "centres table"),
    "Part": (Part, "series error gate"),
    "Series": (Series, "index terms weights labels"),
    "SeriesError": (SeriesError, "term channel covariance labels unseen"),
    "SeriesFunction": (SeriesFunction, "context parts"),
    "Softmax": (Softmax, "logits"),
    "Stage": (StageFunction, "function noise steps_left"),
    "Sum": (Sum, "first second"),
    "TableFunction": (TableFunction, "keys table"),
    "Terms": (Terms, "column shape"),
    "Trees": (Trees, "roots column threshold child"),
}
_STORED_NAMES = {record: name for name, (record, _) in RECORDS.items()}


def pack(record: object) -> tuple[Any, dict[str, NDArray[Any]]]:
    """A description that JSON can hold, and the arrays that it names. A shared array is stored once."""
    arrays: dict[str, NDArray[Any]] = {}
    names: dict[int, str] = {}

    def describe(part: Any) -> Any:
        if isinstance(part, np.ndarray):
            name = names.setdefault(id(part), f"array_{len(names)}")
            arrays[name] = part
            return name
        if isinstance(part, tuple):
            return [describe(item) for item in part]
        if part is None or isinstance(part, int | float):
            return part
        if (kind := _STORED_NAMES.get(type(part))) is None:
            raise SurefootError("this policy holds your own code, and a policy file holds only arrays")
        stored = _fields_of(kind).items()
        return {"record": kind, **{name: describe(getattr(part, field)) for name, field in stored}}

    return describe(record), arrays


def unpack(description: Any, arrays: Mapping[str, NDArray[Any]]) -> Any:
    """The reverse of `pack`. A malformed description raises KeyError, TypeError or ValueError."""
    if isinstance(description, str):
        return arrays[description]
    if isinstance(description, list):
        return tuple(unpack(item, arrays) for item in description)
    if isinstance(description, dict):
        kind, stored = description["record"], _fields_of(description["record"])
        parts = {stored[name]: unpack(part, arrays) for name, part in description.items() if name != "record"}
        return RECORDS[kind][0](**parts)
    return description


def _fields_of(kind: str) -> dict[str, str]:
    """The field that each stored name stands for."""
    record, stored = RECORDS[kind]
    return {name: field.name for name, field in zip(stored.split(), fields(record), strict=True)}
