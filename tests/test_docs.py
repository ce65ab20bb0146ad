"""Every snippet in the docs runs: a page's blocks in order, in an empty folder.

A TOML block starts with a comment that names its file.
"""

import re
import shlex
from importlib import import_module
from operator import attrgetter
from pathlib import Path

import pytest

import surefoot
from surefoot.cli import main
from surefoot.cli.app import app
from tools import api_reference, worked_example

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
BLOCK = re.compile(r"^```(python|sh|toml)\n(.*?)^```", re.MULTILINE | re.DOTALL)
LINK = re.compile(r'(?:\]\(|src=")(?!https?:)([^)"#]*)#?([\w-]*)')
SOURCE = re.compile(r"`((?:\w+/)+\w+\.py)(?::([\w.]+))?`")


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def text_of(page):
    return page.read_text(encoding="utf-8")


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", text_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [page for page in PAGES if page != worked_example.PAGE], ids=name_of)
def test_snippets_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, code in BLOCK.findall(text_of(page)):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        elif language == "toml":
            Path(re.match(r"# (\S+\.toml)\n", code)[1]).write_text(code, encoding="utf-8")
        else:
            for line in code.replace("\\\n", " ").splitlines():
                if line.startswith("surefoot "):
                    assert main(shlex.split(line, comments=True)[1:]) == 0, line


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    links = [(page.parent / name if name else page, part) for name, part in LINK.findall(text_of(page))]
    assert [path.name for path, _ in links if not path.exists()] == []
    assert [f"{path.name}#{part}" for path, part in links if part and part not in anchors_of(path)] == []


def test_every_page_is_in_a_table_of_contents():
    contents = [page for page in PAGES if page.name == "README.md"]
    listed = {(page.parent / name).resolve() for page in contents for name, _ in LINK.findall(text_of(page))}
    assert [name_of(page) for page in PAGES[1:] if page.resolve() not in listed] == []


def test_the_reference_names_every_command_option_and_function():
    commands = [name for name in app if not name.startswith("-")]
    arguments = [
        argument
        for name in commands
        for argument in app[name].assemble_argument_collection(default_parameter=app.default_parameter)
        if argument.show
    ]
    options = [name for argument in arguments for name in argument.names if re.match("-(?!-no-)", name)]
    named = re.findall(r"`([\w-]+)", text_of(DOCS / "reference" / "options.md"))
    assert "--gamma" in options
    assert {*commands, *options, *surefoot.__all__} - set(named) == set()


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_named_files_and_functions_exist(page):
    for file, name in SOURCE.findall(text_of(page)):
        assert (ROOT / file).exists() or (ROOT / "src" / "surefoot" / file).exists(), file
        if name:
            module = import_module("surefoot." + file.removesuffix(".py").replace("/", "."))
            assert attrgetter(name)(module).__module__ == module.__name__, f"{name} is defined elsewhere"


def test_the_lectures_table_names_a_function_in_every_row():
    rows = re.findall(r"^\| (?!In the lecture).*", text_of(DOCS / "reference" / "lectures.md"), re.MULTILINE)
    assert len(rows) > 30
    assert [row for row in rows if not SOURCE.search(row)[2]] == []


def test_the_api_page_is_current():
    assert text_of(api_reference.PAGE) == api_reference.page(), "run: python -m tools.api_reference"


def test_the_worked_example_finds_what_its_page_says():
    pytest.importorskip("causaldata")
    page, verdicts = worked_example.page(), re.compile(r"^[A-Z]+:|does as well", re.MULTILINE)
    assert verdicts.findall(page) == verdicts.findall(text_of(worked_example.PAGE))
    values = dict(re.findall(r"^  (all quit|nobody quits) +\w+ +([\d.]+)", page, re.MULTILINE))
    assert float(values["all quit"]) - float(values["nobody quits"]) == pytest.approx(3.5, abs=0.5)
