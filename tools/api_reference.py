"""Write docs/reference/api.md from the docstrings: `python -m tools.api_reference`."""

import ast
import dataclasses
import inspect
import re
import textwrap
from functools import cached_property
from importlib import import_module
from itertools import pairwise
from pathlib import Path

PAGE = Path(__file__).parent.parent / "docs" / "reference" / "api.md"
MODULES = ["surefoot", *(f"surefoot.{name}" for name in ("mdp", "regress", "online", "envs", "theory"))]
# Classes that users are handed, and never import.
RESULTS = {"surefoot.api.results": ["Fit", "Evaluation", "Ranking"]}
# Of these classes only the named members are public; the rest serve the learners and estimators.
ONLY = {
    "Log": {"episodes", "rows", "actions"},
    "Policy": {"actions", "act", "advise", "probabilities", "values", "save", "export"},
    "Evaluation": {"verdict", "to_dict", "findings", "report"},
    "Fit": {"policy"},
    "Ranking": {"evaluations", "best", "to_dict", "report"},
}
WIDTH = 110
OPENING = """# Python API

This page is made from the docstrings by `python -m tools.api_reference`, so change those and not this.
[Commands and options](options.md) has the same keywords as the command line spells them.
"""


def page():
    parts, seen = [OPENING], set()
    for name in MODULES:
        module = import_module(name)
        parts += [f"## `{name}`", prose(module.__doc__)]
        members = [getattr(module, each) for each in sorted(module.__all__, key=str.lower)]
        if name == "surefoot":
            members += [getattr(import_module(home), each) for home in RESULTS for each in RESULTS[home]]
        for member in members:
            if (inspect.isfunction(member) or inspect.isclass(member)) and member not in seen:
                seen.add(member)
                parts += entry(member)
    return "\n\n".join(part.strip() for part in parts if part.strip()) + "\n"


def entry(member):
    name = member.__name__
    if inspect.isfunction(member):
        return [f"### `{name}`", block(call(name, member)), prose(member.__doc__)]
    tree = ast.parse(textwrap.dedent(inspect.getsource(member))).body[0]
    built = name not in ONLY and ("__init__" in vars(member) or hasattr(member, "_fields"))
    return [
        f"### `{name}`",
        block(call(name, member)) if built else "",
        prose(ast.get_docstring(tree)),
        "\n".join(
            f"- `{shown}`{': ' * bool(text)}{one_line(text)}" for shown, text in members_of(member, tree)
        ),
    ]


def members_of(kind, tree):
    """Each public field and method that has a docstring, or that `ONLY` names."""
    fields = {
        field.target.id: after.value.value
        for field, after in pairwise(tree.body)
        if isinstance(field, ast.AnnAssign)
        and isinstance(after, ast.Expr)
        and isinstance(after.value, ast.Constant)
    }
    only = ONLY.get(kind.__name__)
    declared = {each.name for each in dataclasses.fields(kind)} if dataclasses.is_dataclass(kind) else set()
    for name in sorted(only or {*fields, *vars(kind)}):
        member = inspect.getattr_static(kind, name, None)
        if name.startswith("_") or (member is None and name not in declared):
            continue
        if isinstance(member, property | cached_property):
            shown, text = name, member.__doc__
        elif inspect.isfunction(member) or isinstance(member, classmethod | staticmethod):
            shown, text = call(name, getattr(kind, name)), getattr(kind, name).__doc__
        else:
            shown, text = name, fields.get(name)
        if text or only:
            yield shown, text or ""


def call(name, function):
    """The signature without annotations, whose text differs between versions of Python and NumPy."""
    parameters = [
        each.replace(annotation=each.empty)
        for each in inspect.signature(function).parameters.values()
        if each.name != "self"
    ]
    return name + re.sub(r"<[^<>]*>", "...", str(inspect.Signature(parameters)))


def block(text):
    return (
        "```text\n" + textwrap.fill(text, WIDTH, subsequent_indent="    ", break_on_hyphens=False) + "\n```"
    )


def prose(docstring):
    """A docstring as Markdown, with its `Args:` as a list."""

    def as_list(section):
        items = re.findall(r"^    (\S[^:]*): (.*(?:\n {8}.*)*)", section[1], re.MULTILINE)
        return "".join(f"- `{name}`: {one_line(text)}\n" for name, text in items)

    text = inspect.cleandoc(docstring or "") + "\n"
    return escaped(re.sub(r"^Args:\n((?:    .*\n)+)", as_list, text, flags=re.MULTILINE))


def one_line(text):
    return escaped(" ".join(text.split()))


def escaped(text):
    """Outside code, the star of Q* would start italics."""
    return re.sub(r"(`[^`]*`|^    .*$)|(?<!\\)\*", lambda found: found[1] or r"\*", text, flags=re.MULTILINE)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
