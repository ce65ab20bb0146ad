"""Each saved Q-function as a graph. Every formula here mirrors the `__call__` of its record."""

from functools import reduce
from typing import Any

import numpy as np

from surefoot.core.validation import SurefootError
from surefoot.policy.export.graph import HUGE, Value, apply, beside, choose, constant, last_at_most, row_of
from surefoot.regress.classes.linear import INTERCEPT, Basis, Ellipse, LinearFunction
from surefoot.regress.classes.network import Layers
from surefoot.regress.classes.sklearn import EachAction
from surefoot.regress.classes.stacked import Sum
from surefoot.regress.classes.tabular import NearestPrototype, TableFunction
from surefoot.regress.classes.trees import LeafAverage, Trees
from surefoot.regress.control.afterstates import AfterstateFunction, BoxPenalised, Dynamics
from surefoot.regress.series.behaviour import AmountSpread, Softmax
from surefoot.regress.series.channels import MAX_DEPARTURE, Channels
from surefoot.regress.series.function import Caution, Context, SeriesFunction
from surefoot.regress.series.terms import LabelEffect, Series, Terms


class Tracer:
    """Calls a record on a value. Stages share records, and what they share is worked out once."""

    def __init__(self) -> None:
        self._done: dict[tuple[Any, Value], tuple[Any, Value]] = {}

    def __call__(self, record: Any, x: Value) -> Value:
        # A record that came from a file is a copy of its twins, but their arrays are the very same.
        if (key := (_identity(record), x)) not in self._done:
            self._done[key] = record, self._trace(record, x)
        return self._done[key][1]

    def _trace(self, record: Any, x: Value) -> Value:
        match record:
            case Basis(directions, shifts):
                waves = [(_tanh(x @ directions + shifts) / 3).single()] if len(shifts) else []
                return beside([INTERCEPT, x, *waves])
            case LinearFunction(basis, weights, offset):
                return self(basis, x) @ weights + offset
            case Ellipse(basis, inverses, typical):
                phi = self(basis, x)
                return (
                    apply("Sqrt", beside([((phi @ own) * phi).sum() for own in inverses]).clip(0)) - typical
                )
            case Layers(weights, biases):
                for weight, bias in zip(weights[:-1], biases):
                    x = (x @ weight + bias).clip(0)
                return x @ weights[-1] + biases[-1]
            case Trees():
                return Value("Walk", len(record.roots), (x,), record)
            case LeafAverage(trees, table, offset):
                return _mean_over_trees(table, self(trees, x)) + offset
            case EachAction(functions):
                return beside([self(function, x) for function in functions])
            case Sum(first, second):
                return self(first, x) + self(second, x)
            case NearestPrototype(centres, table):
                return row_of(table, (x @ centres.T - (centres * centres).sum(axis=1) / 2).argmax())
            case TableFunction(keys, table):
                return row_of(
                    table, Value("Hash", 1, (beside([_bits(x[at]) for at in range(x.width)]),), keys)
                )
            case Dynamics(basis, weights):
                before = beside([x, 0])[np.tile(np.arange(x.width + 1), weights.shape[1])]
                return ((self(basis, x) @ weights.reshape(len(weights), -1)).single() + before).single()
            case AfterstateFunction(dynamics, value):
                return beside([self(value, after) for after in self._afterstates(dynamics, x)])
            case BoxPenalised(function, low, high, price):
                afters = self._afterstates(function.dynamics, x)
                outside = [apply("Max", low - after, after - high).clip(0).sum() for after in afters]
                return self(function, x) - price * beside(outside)
        return self._trace_series(record, x)

    def _trace_series(self, record: Any, x: Value) -> Value:
        match record:
            case Terms(column, shape):
                factors = [
                    choose(constant(slope != 0), x[own].clip(low, high) * slope + shift, 1)
                    for own, (low, high, slope, shift) in zip(column.T, shape.transpose(1, 2, 0))
                ]
                return reduce(Value.__mul__, factors, constant(np.ones(len(column))))
            case LabelEffect(column, table):
                labels = table.shape[1] - 1
                return row_of(table.T, apply("Floor", x[column] * labels + 0.5).clip(0, labels))
            case Series(index, terms, weights, labels):
                columns = beside([x, x @ index.T]) if len(index) else x
                total = self(terms, columns) @ weights.T if weights.size else constant(np.zeros(len(weights)))
                return reduce(Value.__add__, [self(effect, x) for effect in labels], total)
            case Softmax(logits):
                odds = apply("Exp", self(logits, x) - self(logits, x).max())
                return odds / odds.sum()
            case AmountSpread(place, table):
                at = self(place, x)[0].clip(0, table.shape[1] - 1)
                knot = apply("Floor", at).clip(high=table.shape[1] - 2)
                return row_of(table.T, knot) + (at - knot) * row_of(np.diff(table).T, knot)
            case Context(behaviour, summaries, _, cell):
                more = [self(behaviour, x) @ summaries.T] if len(summaries) else []
                return beside([x, *more, *([self(cell, x)] if cell else [])])
            case SeriesFunction(context, parts):
                columns = self(context, x)
                g = reduce(
                    Value.__add__, [self(part.series, columns) * self(part.gate, columns) for part in parts]
                )
                return _q(context.channels, g, self(context.behaviour, x))
            case Caution(behaviour, size, least):
                usual = self(behaviour, x)
                if isinstance(behaviour, AmountSpread):
                    below = usual @ np.tri(usual.width).T
                    ratio = (2 * apply("Min", below, 1 - below + usual)).clip(high=1)
                else:
                    ratio = usual / usual.max()
                return choose(usual < least, HUGE, size * (1 / apply("Sqrt", ratio.clip(1e-12)) - 1))
        raise SurefootError("this policy holds your own code, which cannot be exported")

    def _afterstates(self, dynamics: Dynamics, x: Value) -> list[Value]:
        after = self(dynamics, x)
        return [after[places] for places in np.arange(after.width).reshape(dynamics.weights.shape[1:])]


def _identity(part: Any) -> Any:
    if isinstance(part, tuple):
        return tuple(map(_identity, part))
    if names := getattr(part, "__match_args__", None):
        return type(part), *(_identity(getattr(part, name)) for name in names)
    return repr(part) if isinstance(part, int | float | None) else id(part)


def _q(channels: Channels, g: Value, usual: Value) -> Value:
    mixed, q = g @ channels.mixing, g @ channels.table
    if channels.mixing[:, 2].any():
        q = q + mixed[2] * (usual - (usual * usual).sum())
    if channels.levels.any():
        d = (channels.levels - usual @ channels.levels).clip(-MAX_DEPARTURE, MAX_DEPARTURE)
        q = q + (d * (mixed[0] + mixed[1] * d) - mixed[1])
    return q


def _mean_over_trees(table: np.ndarray, leaves: Value) -> Value:
    """Actions that tie but for rounding are common in a forest, so the sums round just as the kernel's do."""
    rounds = table.dtype == np.float32 and not (table == np.floor(table)).all()
    first = row_of(table, leaves[0])
    total = first
    for tree in range(1, leaves.width):
        total = total + Value("Gather", first.width, (leaves[tree],), first.given)
        total = total.single() if rounds else total
    return total / leaves.width


def _tanh(x: Value) -> Value:
    return 1 - 2 / (apply("Exp", 2 * x.clip(-40, 40)) + 1)


def _bits(x: Value) -> Value:
    """The 32 bits of a float32, as a number."""
    size, powers = apply("Abs", x), 2.0 ** np.arange(-126, 128)
    exponent = last_at_most(powers, size)
    return choose(x < 0, 2**31, 0) + (exponent + size / row_of(powers, exponent)) * 2**23
