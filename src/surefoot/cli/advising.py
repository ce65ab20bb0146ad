"""The commands that use a saved policy."""

import sys
from contextlib import nullcontext
from pathlib import Path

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
    """
    with progress_bar() if output else nullcontext():
        acted = surefoot.act(
            policy,
            rows,
            output,
            seed=seed,
            propensity=with_propensity,
            protect=[given.settings],
            **given.reading,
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
