"""The commands that learn from a log, evaluate on one, or use a saved policy."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import surefoot
from surefoot.cli.options import Columns, Format, Json, Judging, Learning, Output, Scale, SettingsFile, Value
from surefoot.cli.output import ReportFile, progress_bar, say, show, stem_of, unused_name, write_report
from surefoot.core.files import check_output, check_report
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


def fit(
    log: str,
    /,
    *,
    output: Output = None,
    report: ReportFile = None,
    as_json: Json = False,
    settings: SettingsFile = None,
    columns: Columns = Columns(),
    value: Value = Value(),
    learning: Learning = Learning(),
    judging: Judging = Judging(),
    form: Format = Format(),
    scale: Scale = Scale(),
) -> None:
    """Learn a policy from a log, say what it is worth, and save it.

    Parameters
    ----------
    log
        A CSV, TSV, Parquet, JSON Lines or xlsx file, or a pattern in quotes.
    output
        Where to save the policy. Otherwise it gets the log's name, here, and replaces nothing.
    """
    with progress_bar():
        table = _read(log, columns, form, scale)
        output = output or unused_name(stem_of(table.sources[0]))
        check_output(output, [*table.sources, settings])
        if report:
            check_report(report, [*table.sources, settings], [output])
        result = surefoot.fit(table, **value.given(), **learning.given(), **judging.given())
        result.policy.save(output)
    show(result, as_json)
    say(f"\nSaved the policy as {output}.", as_json)
    write_report(result, report, ["fit", log], [columns, value, learning, judging, form, scale], as_json)


def evaluate(
    *files: str,
    report: ReportFile = None,
    as_json: Json = False,
    settings: SettingsFile = None,
    columns: Columns = Columns(),
    value: Value = Value(),
    judging: Judging = Judging(),
    form: Format = Format(),
    scale: Scale = Scale(),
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
        log = read_as_before(files[-1], policies.values(), **columns.given(), **form.given(), **scale.given())
        if report:
            check_report(report, [*files, *log.sources, settings])
        ranking = surefoot.rank(policies, log, **value.given(), **judging.given())
    result = ranking if len(policies) > 1 else ranking.evaluations[files[0]]
    show(result, as_json)
    write_report(result, report, ["evaluate", *files], [columns, value, judging, form, scale], as_json)


def compare(
    log: str,
    /,
    *methods: str,
    output: Output = None,
    as_json: Json = False,
    settings: SettingsFile = None,
    columns: Columns = Columns(),
    value: Value = Value(),
    learning: Learning = Learning(),
    judging: Judging = Judging(),
    form: Format = Format(),
    scale: Scale = Scale(),
) -> None:
    """Fit with several methods, rank them, and save the best policy.

    Parameters
    ----------
    log
        A CSV, TSV, Parquet, JSON Lines or xlsx file, or a pattern in quotes.
    methods
        Such as: shrinkage spibb pevi. On a cluster they run side by side.
    output
        Where to save the best policy. Otherwise it gets the log's name, here, and replaces nothing.
    """
    with progress_bar():
        table = _read(log, columns, form, scale)
        output = output or unused_name(stem_of(table.sources[0]))
        check_output(output, [*table.sources, settings])
        options = value.given() | learning.given() | judging.given() | scale.given()
        ranking = surefoot.compare(table, methods, **options)
        ranking.best.policy.save(output)
    show(ranking, as_json)
    say(f"\nSaved the first policy as {output}.", as_json)


def inspect(
    log: str,
    /,
    *,
    as_json: Json = False,
    settings: SettingsFile = None,
    columns: Columns = Columns(),
    value: Value = Value(),
    form: Format = Format(),
    scale: Scale = Scale(),
) -> None:
    """Show a log's episodes, coverage and checks, with no learning.

    Parameters
    ----------
    log
        A CSV, TSV, Parquet, JSON Lines or xlsx file, or a pattern in quotes.
    """
    with progress_bar():
        table = _read(log, columns, form, scale)
        result = surefoot.inspect(table, **value.given())
    show(result, as_json)


def _read(log: str, columns: Columns, form: Format, scale: Scale) -> "Dataset":
    with warming_up():
        return surefoot.read(log, **columns.given(), **form.given(), **scale.given())


def act(
    policy: Path,
    rows: str,
    /,
    *,
    output: Output = None,
    seed: int | None = None,
    with_propensity: bool = False,
    settings: SettingsFile = None,
    form: Format = Format(),
    scale: Scale = Scale(),
) -> None:
    """Add `recommended_action` and `support` to a table.

    Parameters
    ----------
    policy
        A file that fit saved.
    rows
        A table with the policy's state columns.
    output
        Where to write it; standard output unless given.
    seed
        For the draws of a policy that mixes actions.
    with_propensity
        Also add the chance that each advised action had.
    """
    with progress_bar() if output else nullcontext():
        acted = surefoot.act(
            policy,
            rows,
            output,
            seed=seed,
            propensity=with_propensity,
            protect=[settings],
            **form.given(),
            **scale.given(),
        )
    if acted.unsupported:
        warning = f"{acted.unsupported:,} of {acted.rows:,} rows have support 0, so their advice is a guess"
        print(f"Warning: {warning}. Their states are new, or spelt in a new way.", file=sys.stderr)


def rules(policy: Path, /, *, sql: bool = False) -> None:
    """Print the rules of a policy from `fit --method tree`.

    Parameters
    ----------
    policy
        A file that fit saved.
    sql
        Print a CASE expression that gives the same actions.
    """
    from surefoot.policy import TreePolicy
    from surefoot.report.summary import rules_text

    if not isinstance(tree := surefoot.load(policy), TreePolicy):
        raise surefoot.SurefootError(f"{policy} is not a tree; fit one with --method tree")
    print(tree.sql() if sql else rules_text(tree.text()))
