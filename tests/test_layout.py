"""The source keeps to the layout of docs/reference/architecture.md."""

import ast
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

SOURCE = Path(__file__).parent.parent / "src" / "surefoot"
LAYERS = [
    {"cli"},
    {"api"},
    {"budget", "design", "explain", "report"},
    {"online"},
    {"learners", "ope", "theory"},
    {"diagnostics", "envs"},
    {"policy"},
    {"ingest"},
    {"data"},
    {"mdp", "regress", "partition"},
    {"core"},
]
DEPTH = {package: depth for depth, layer in enumerate(LAYERS) for package in layer}
MODULES = {
    ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_text(encoding="utf-8")
    )
    for path in SOURCE.glob("*/**/*.py")
}


def imported_by(module):
    """Late imports, and those made only for type checking, count too."""
    for node in ast.walk(MODULES[module]):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("surefoot."):
            home = node.module.removeprefix("surefoot.")
            yield from (name if (name := f"{home}.{alias.name}") in MODULES else home for alias in node.names)


def test_imports_only_go_down():
    upward = [
        f"{module} imports {other}"
        for module in MODULES
        for other in imported_by(module)
        for own, theirs in [(module.split(".")[0], other.split(".")[0])]
        if own != theirs and DEPTH[theirs] <= DEPTH[own]
    ]
    assert upward == []


def test_no_imports_form_a_circle():
    order = TopologicalSorter({module: set(imported_by(module)) for module in MODULES}).static_order()
    assert set(order) == set(MODULES)


def test_no_class_name_is_used_twice():
    names = Counter(
        node.name for tree in MODULES.values() for node in tree.body if isinstance(node, ast.ClassDef)
    )
    assert [name for name, uses in names.items() if uses > 1] == []
