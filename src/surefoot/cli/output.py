"""What commands show and save: progress on standard error, results on standard output, files and reports."""

import json
import shlex
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from surefoot.core.files import Inputs, claiming
from surefoot.core.progress import listening

if TYPE_CHECKING:
    from surefoot.api.results import Reportable


@contextmanager
def progress_bar() -> Iterator[None]:
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Starting", total=None)

        def update(description: str, share_done: float | None) -> None:
            bar.tasks[0].total = None if share_done is None else 1
            bar.update(task, description=description, completed=share_done or 0)

        with listening(update):
            yield


def show(result: Any, as_json: bool) -> None:
    print(json.dumps(result.to_dict(), allow_nan=False) if as_json else result)


@contextmanager
def policy_output(given: Path | None, stem: str, inputs: Inputs) -> Iterator[Path]:
    """Where to save a policy: `given`, or a new name. It is checked now, and held until the block ends."""
    from surefoot.policy.file.archive import SUFFIX, check_policy_output

    with claiming(given, stem, SUFFIX, inputs) as path:
        check_policy_output(path)
        yield path


def stem_of(log: Path) -> str:
    return Path(log.name.removesuffix(".gz")).stem


def say(text: str, as_json: bool) -> None:
    """Beside JSON, standard output holds nothing else."""
    print(text, file=sys.stderr if as_json else sys.stdout)


def write_report(
    result: "Reportable", path: Path | None, words: Iterable[str], options: Iterable[str], as_json: bool
) -> None:
    """The command in it spells out what a settings file gave, so that it stands alone."""
    if path is None:
        return
    with progress_bar():
        result.report(path, command=shlex.join(["surefoot", *words, *options, "--report", path.name]))
    say(f"Saved the report as {path}.", as_json)
