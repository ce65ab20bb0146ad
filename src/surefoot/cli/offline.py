"""The commands that learn from a log, or evaluate on one."""

import gc
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import surefoot
from surefoot.cli.arguments import Given, Json, LogFile, Output, ReportFile, takes
from surefoot.cli.options import (
    COLUMNS,
    EVALUATING,
    FORMAT,
    JUDGING,
    LEARNING,
    SCALE,
    VALUE,
)
from surefoot.cli.output import policy_output, progress_bar, say, show, stem_of, write_report
from surefoot.core.files import check_report
from surefoot.core.parallel import meanwhile

if TYPE_CHECKING:
    from surefoot.data.log import Dataset


@contextmanager
def warming_up() -> Iterator[None]:
    # What is imported lives to the end, so looking through it for garbage is wasted.
    gc.disable()
    try:
        import_module("surefoot.ingest.read")  # first, so that two threads never import the same module
        import_module("duckdb")
        with meanwhile(_load_the_estimators):
            yield
    finally:
        gc.enable()


def _load_the_estimators() -> None:
    import numpy as np

    import_module("surefoot.api.fit")
    # Numba sets itself up on first use.
    import_module("surefoot.ope.bounds.betting").lower_bound(np.ones(1), 0.5)


def demo(
    *,
    episodes: int = 20_000,
    seed: int = 0,
    save_log: Path | None = None,
    report: ReportFile = None,
    as_json: Json = False,
) -> None:
    """Run the main job on a simulated log, and show the truth beside the claims.

    Parameters
    ----------
    episodes
        How many customers to simulate.
    seed
        Another number gives another log.
    save_log
        Also write the log to this file, to try the other commands on.
    """
    with progress_bar():
        from surefoot.ingest.writing import write_rows

        if report:
            check_report(report)
        result = surefoot.demo(episodes, seed)
        if save_log:
            table = dict(result.table)
            write_rows(table, {"terminal": table.pop("terminal")}, save_log)
    show(result, as_json)
    write_report(result, report, ["demo", "--episodes", str(episodes), "--seed", str(seed)], [], as_json)


@takes(COLUMNS, VALUE, LEARNING, JUDGING, FORMAT, SCALE)
def fit(
    log: LogFile,
    /,
    *,
    output: Output = None,
    report: ReportFile = None,
    as_json: Json = False,
    given: Given,
) -> None:
    """Learn a policy from a log, say what it is worth, and save it.

    Parameters
    ----------
    output
        Where to save the policy. Otherwise it gets the log's name, here, and replaces nothing.
    """
    with progress_bar(), ExitStack() as held:
        table = _read(log, given)
        inputs = [*table.sources, given.settings]
        output = held.enter_context(policy_output(output, stem_of(table.sources[0]), inputs))
        if report:
            check_report(report, inputs, [output])
        result = surefoot.fit(table, **given.rest)
        result.policy.save(output)
    show(result, as_json)
    say(f"\nSaved the policy as {output}.", as_json)
    write_report(result, report, ["fit", log], given.words(), as_json)


@takes(COLUMNS, VALUE, JUDGING, EVALUATING, FORMAT, SCALE)
def evaluate(
    *files: str,
    report: ReportFile = None,
    as_json: Json = False,
    given: Given,
) -> None:
    """Judge a policy on a log, or rank several.

    Parameters
    ----------
    files
        Saved policies or tables of rules, and then the log. It is read as a saved policy's own log was.
    """
    if len(files) < 2 or len(set(files[:-1])) < len(files) - 1:
        raise surefoot.SurefootError("name each policy once, and then the log: surefoot evaluate POLICY LOG")
    with progress_bar():
        from surefoot.api.evaluate import open_candidate, read_as_before

        policies = {name: open_candidate(name) for name in files[:-1]}
        log = read_as_before(files[-1], policies.values(), **given.reading)
        if report:
            check_report(report, [*files, *log.sources, given.settings])
        ranking = surefoot.rank(policies, log, **given.rest)
    result = ranking if len(policies) > 1 else ranking.evaluations[files[0]]
    show(result, as_json)
    write_report(result, report, ["evaluate", *files], given.words(), as_json)


@takes(COLUMNS, VALUE, LEARNING, JUDGING, FORMAT, SCALE)
def compare(
    log: LogFile,
    /,
    *methods: str,
    output: Output = None,
    as_json: Json = False,
    given: Given,
) -> None:
    """Fit with several methods, rank them, and save the best policy.

    Parameters
    ----------
    methods
        Such as: shrinkage spibb pevi. On a cluster they run side by side.
    output
        Where to save the best policy. Otherwise it gets the log's name, here, and replaces nothing.
    """
    with progress_bar(), ExitStack() as held:
        table = _read(log, given)
        inputs = [*table.sources, given.settings]
        output = held.enter_context(policy_output(output, stem_of(table.sources[0]), inputs))
        options = given.rest | given.among(SCALE)
        ranking = surefoot.compare(table, methods, **options)
        ranking.best.policy.save(output)
    show(ranking, as_json)
    say(f"\nSaved the first policy as {output}.", as_json)


@takes(COLUMNS, VALUE, FORMAT, SCALE)
def inspect(
    log: LogFile,
    /,
    *,
    as_json: Json = False,
    given: Given,
) -> None:
    """Show a log's episodes, coverage and checks, with no learning."""
    with progress_bar():
        table = _read(log, given)
        result = surefoot.inspect(table, **given.rest)
    show(result, as_json)


def _read(log: str, given: Given) -> "Dataset":
    with warming_up():
        return surefoot.read(log, **given.reading)
