"""A policy as an ONNX model, in operators that every runtime of opset 20 has."""

import json
from itertools import count
from typing import Any

import numpy as np

from surefoot.core.validation import SurefootError
from surefoot.data.schema import Column
from surefoot.policy.base import Policy
from surefoot.policy.export.decisions import decision_of
from surefoot.policy.export.graph import Value, choose, in_order
from surefoot.policy.export.patterns import blank_pattern, code_patterns

try:
    from onnx import TensorProto, helper, numpy_helper
except ImportError as error:
    raise SurefootError("writing ONNX needs its library: install Surefoot with its onnx extra") from error

OPSETS = {"": 20, "ai.onnx.ml": 2}
"""Regular expressions came with 20."""
IR_VERSION = 9
MAX_BYTES = 2**31 - 2**20
"""Protocol buffers end at 2 GB."""
DOUBLE, FLOAT, WHOLE, WORD = TensorProto.DOUBLE, TensorProto.FLOAT, TensorProto.INT64, TensorProto.UINT64


def as_onnx(policy: Policy) -> bytes:
    """Each state column is an input, one cell a row: doubles, with NaN for a blank, or text."""
    action, probabilities, columns = decision_of(policy)
    taken = {column.name for column in columns}
    advice, chances, draw = (_free(name, taken) for name in ("recommended_action", "probabilities", "draw"))
    if action is None:
        columns = [*columns, Column(draw)]
        running = probabilities @ np.tri(probabilities.width).T
        action = choose(running <= Value("Code", 1, (), columns[-1]) * running[-1], 1, 0).sum()
    writer = _Writer(columns)
    for value in in_order(action, probabilities):
        writer.write(value)
    labels = _labels(policy)
    places = writer.node("Reshape", writer.whole(writer.each_row(action)), writer.held([-1]))
    writer.nodes.append(helper.make_node("Gather", [writer.held(labels), places], [advice]))
    writer.nodes.append(helper.make_node("Identity", [writer.each_row(probabilities)], [chances]))
    if sum(tensor.ByteSize() for tensor in writer.tensors) > MAX_BYTES:
        raise SurefootError("this policy is larger than the 2 GB that an ONNX file can hold")

    described = helper.make_tensor_value_info
    graph = helper.make_graph(
        writer.nodes,
        "policy",
        [described(c.name, DOUBLE if c.labels is None else TensorProto.STRING, ["rows"]) for c in columns],
        [
            described(advice, helper.np_dtype_to_tensor_dtype(labels.dtype), ["rows"]),
            described(chances, DOUBLE, ["rows", len(policy.actions)]),
        ],
        writer.tensors,
    )
    opsets = [helper.make_opsetid(*opset) for opset in OPSETS.items()]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION, producer_name="surefoot")
    facts = {"actions": policy.actions, "verdict": policy.metadata.verdict}
    helper.set_model_props(model, {name: json.dumps(fact) for name, fact in facts.items()})
    return model.SerializeToString()


def _labels(policy: Policy) -> np.ndarray:
    """The actions, and last what stands for none."""
    nothing = {"O": "", "f": np.nan, "b": False}.get(policy.labels.dtype.kind, np.iinfo(np.int64).min)
    return np.array([*policy.actions, nothing], dtype=policy.labels.dtype)


def _free(name: str, taken: set[str]) -> str:
    return _free(name + "_", taken) if name in taken else name


class _Writer:
    """A value is (rows, width); or (1, width), if it is the same on every row."""

    def __init__(self, columns: list[Column]) -> None:
        self.nodes: list[Any] = []
        self.tensors: list[Any] = []
        taken = {column.name for column in columns}
        self._fresh = (name for number in count() if (name := f"v{number}") not in taken)
        self._names: dict[Any, str] = {}
        self._varies: set[Value] = set()
        rows = self.node("Shape", columns[0].name) if columns else self.held([1])
        self._shape = self.node("Concat", rows, self.held([1]), axis=0)

    def node(self, op: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(op, inputs, [name := next(self._fresh)], **attributes))
        return name

    def held(self, array: Any) -> str:
        array = np.asarray(array)
        key = array.dtype.str, array.shape, tuple(array) if array.dtype == object else array.tobytes()
        if key not in self._names:
            self._names[key] = next(self._fresh)
            self.tensors.append(numpy_helper.from_array(array, self._names[key]))
        return self._names[key]

    def whole(self, name: str) -> str:
        return self.node("Cast", name, to=WHOLE)

    def each_row(self, value: Value) -> str:
        return (
            self._names[value]
            if value in self._varies
            else self.node("Expand", self._names[value], self._shape)
        )

    def write(self, value: Value) -> None:
        if value.op in ("Code", "Blank") or self._varies.intersection(value.inputs):
            self._varies.add(value)
        self._names[value] = self._operation(value, [self._names[own] for own in value.inputs])

    def _operation(self, value: Value, inputs: list[str]) -> str:
        node, held = self.node, self.held
        match value.op:
            case "Constant":
                return held(value.given[None])
            case "Code" | "Blank":
                return node("Unsqueeze", self._cells(value.op, value.given), held([1]))
            case "Take":
                return node("Gather", inputs[0], held(value.given), axis=1)
            case "Concat":
                return node(
                    "Concat", *(map(self.each_row, value.inputs) if value in self._varies else inputs), axis=1
                )
            case "MatMul":
                return node("MatMul", inputs[0], held(value.given))
            case "ReduceMax":
                return node("ReduceMax", inputs[0], held([1]))
            case "ArgMax":
                return node("Cast", node("ArgMax", inputs[0], axis=1), to=DOUBLE)
            case "Gather":
                return node("GatherND", held(value.given), self.whole(inputs[0]))
            case "Single":
                # A runtime may drop a cast there and back, but not one with a float32 operation between.
                narrow = node("Cast", inputs[0], to=FLOAT)
                return node("Cast", node("Max", narrow, held(np.float32(-np.inf))), to=DOUBLE)
            case "Walk":
                return self._walk(value.given, inputs[0])
            case "Hash":
                return self._place_of_hash(value.given, inputs[0], value.inputs[0].width)
        return node(value.op, *inputs)

    def _cells(self, op: str, column: Column) -> str:
        node, held, name = self.node, self.held, column.name
        if column.labels is None:
            return (
                node("IsNaN", name) if op == "Blank" else node("Where", node("IsNaN", name), held(-1.0), name)
            )
        if op == "Blank":
            return node("RegexFullMatch", name, pattern=blank_pattern(column))
        code = held(-1.0)
        for pattern, amount in code_patterns(column):
            matched = node("Cast", node("RegexFullMatch", name, pattern=pattern), to=DOUBLE)
            code = node("Add", code, node("Mul", matched, held(float(amount))))
        return code if column.labels else node("Expand", code, node("Shape", name))

    def _walk(self, trees: Any, x: str) -> str:
        """All trees go down one level at a time. A leaf leads to itself."""
        node, held, inner = self.node, self.held, trees.column >= 0
        column = held(np.where(inner, trees.column, 0).astype(np.int64))
        threshold = held(np.where(inner, trees.threshold, np.inf).astype(np.float64))
        child = held(np.where(inner, trees.child, np.arange(len(inner))).astype(np.int64))
        rows = node("Concat", node("Shape", x, end=1), held([1]), axis=0)
        at, level = node("Expand", held(trees.roots.astype(np.int64)[None]), rows), trees.roots
        while len(level := level[inner[level]]):
            cells = node("GatherElements", x, node("Gather", column, at), axis=1)
            right = self.whole(node("Greater", cells, node("Gather", threshold, at)))
            at, level = (
                node("Add", node("Gather", child, at), right),
                np.union1d(*(trees.child[level] + [[0], [1]])),
            )
        return node("Gather", held(trees.child.astype(np.float64)), at)

    def _place_of_hash(self, keys: np.ndarray, bits: str, width: int) -> str:
        """SplitMix64 over the columns. Signed sums and products wrap alike, and more runtimes have them."""
        node, held, bits = self.node, self.held, self.whole(bits)

        def signed(word: int) -> str:
            return held(np.array(word, dtype=np.uint64).view(np.int64))

        def folded(words: str, by: int) -> str:
            shifted = node("BitShift", node("Cast", words, to=WORD), held(np.uint64(by)), direction="RIGHT")
            return node("BitwiseXor", words, self.whole(shifted))

        words = signed(0)
        for place in range(width):
            words = node("BitwiseXor", words, node("Gather", bits, held([place]), axis=1))
            words = node("Add", words, signed(0x9E3779B97F4A7C15))
            words = node("Mul", folded(words, 30), signed(0xBF58476D1CE4E5B9))
            words = folded(node("Mul", folded(words, 27), signed(0x94D049BB133111EB)), 31)
        known = {"keys_int64s": keys.view(np.int64).tolist(), "values_int64s": range(len(keys))}
        found = node("LabelEncoder", words, domain="ai.onnx.ml", default_int64=len(keys), **known)
        return node("Cast", found, to=DOUBLE)
