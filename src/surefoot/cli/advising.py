"""The commands that use a saved policy."""

import sys
import warnings
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import surefoot
from surefoot.cli.arguments import Given, Output, takes
from surefoot.cli.options import FORMAT, SCALE
from surefoot.cli.output import progress_bar


@takes(FORMAT, SCALE)
def act(
    policy: Path,
    rows: str,
    /,
    *,
    output: Output = None,
    seed: int | None = None,
    with_propensity: bool = False,
    values: bool = False,
    given: Given,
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
    values
        Also add each action's value, and the advice's advantage over what is usually done.
    """
    from surefoot.ingest.inference_rows import UnknownLabelWarning

    loaded = surefoot.load(policy)
    with progress_bar() if output else nullcontext(), warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always", UnknownLabelWarning)
        acted = surefoot.act(
            loaded,
            rows,
            output,
            seed=seed,
            propensity=with_propensity,
            values=values,
            protect=[policy, given.settings],
            **given.reading,
        )
    remarks = [f"Warning: {warning.message}." for warning in raised]
    if acted.unsupported:
        remarks.append(
            f"Warning: {acted.unsupported:,} of {acted.rows:,} rows have support 0, so their advice is a "
            "guess. Their states are new, or were too rare to keep."
        )
    for remark in [*_verdict_of(loaded.metadata.verdict or {}), *remarks]:
        print("".join(c if c.isprintable() else "?" for c in remark), file=sys.stderr)


def _verdict_of(record: dict[str, Any]) -> list[str]:
    if not (verdict := record.get("verdict")):
        return []
    said = f"This policy's verdict was: {verdict}."
    match record.get("gain"):
        case {
            "estimate": float() | int() as gain,
            "low": float() | int() as low,
            "high": float() | int() as high,
        }:
            said += f" Its gain over the logged practice was {gain:+.3g}, from {low:+.3g} to {high:+.3g}."
    return [said + " It has not been shown to be better." * (verdict == "unproven")]


def export(policy: Path, /, *, output: Annotated[Path, Parameter(name=["--output", "-o"])]) -> None:
    """Write a policy as ONNX or SQL, to run without Surefoot.

    Parameters
    ----------
    policy
        A file that fit saved.
    output
        A name that ends in .onnx or .sql.
    """
    surefoot.export(policy, output)
    print(f"Saved the policy as {output}.")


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
        if tree.metadata.method == "tree":
            raise surefoot.SurefootError(
                f"{policy} mixes two trees to keep to its budget; fit prints them both"
            )
        raise surefoot.SurefootError(f"{policy} is not a tree; fit one with --method tree")
    print(tree.sql() if sql else rules_text(tree.text()))
