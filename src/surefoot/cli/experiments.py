"""The commands that plan and gather new data."""

import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cyclopts import Parameter

import surefoot
from surefoot.cli.options import Columns, Format, Json, Options, Output, Planning, SettingsFile, Value
from surefoot.cli.output import progress_bar, say, show, stem_of, unused_name
from surefoot.core.files import check_output, journal_of


@Parameter(name="*", group="Exploring")
@dataclass(frozen=True)
class Exploring(Options):
    gamma: float | None = None
    """What a reward one step later is worth; 0.99 unless given."""
    horizon: int | None = None
    """How many steps count. The policy then depends on the step."""
    seed: int | None = None
    """Settles the draws; 0 unless given."""
    epsilon: float | None = None
    """The chance of a uniformly random action; about one an episode unless given."""
    reward_range: tuple[float, float] | None = None
    """The least and the most that one reward can be."""
    function_class: str | None = None
    """For Hy-Q: any that fit takes. Otherwise a forest, or prototypes where they fit as well."""


@Parameter(name="*", group="Exploring")
@dataclass(frozen=True)
class Simulating(Options):
    check: int | None = None
    """How many more episodes measure the final policy; none unless given."""
    bonus: Literal["hoeffding", "bernstein"] | None = None
    """For UCB-VI; bernstein unless given."""
    constants: Literal["practical", "theory"] | None = None
    """For UCB-VI; theory needs --reward-range."""
    delta: float | None = None
    """The chance that a claim may be wrong; 0.05 unless given."""


def collect(
    log: str,
    /,
    *,
    output: Output = None,
    table: Path | None = None,
    as_json: Json = False,
    settings: SettingsFile = None,
    columns: Columns = Columns(),
    value: Value = Value(),
    planning: Planning = Planning(),
    form: Format = Format(),
) -> None:
    """Say which data to gather next and how much, and save a policy that gathers it.

    Parameters
    ----------
    log
        A CSV, TSV, Parquet, JSON Lines or xlsx file, or a pattern in quotes.
    output
        Where to save the logging policy. Otherwise it is named after the log, and replaces nothing.
    table
        Also write every state and action to try, and how often, to this file.
    """
    with progress_bar():
        from surefoot.ingest.writing import write_rows

        read = surefoot.read(log, **columns.given(), **form.given())
        output = output or unused_name(f"{stem_of(read.sources[0])}-logging")
        check_output(output, [*read.sources, settings])
        plan = surefoot.collect(read, **value.given(), **planning.given())
        if gathering := any(plan.arms.values()):
            plan.policy.save(output)
            if table and len((pairs := plan.table())["state"]):
                planned = {"planned_rows": pairs.pop("planned_rows")}
                write_rows(pairs, planned, table, [*read.sources, settings, output])
    show(plan, as_json)
    if gathering:
        say(f"\nSaved the logging policy as {output}.", as_json)


def improve(
    env_id: str,
    /,
    *,
    episodes: int = 1000,
    log: str | None = None,
    output: Output = None,
    save: Path | None = None,
    as_json: Json = False,
    settings: SettingsFile = None,
    exploring: Exploring = Exploring(),
    simulating: Simulating = Simulating(),
    columns: Columns = Columns(),
    form: Format = Format(),
) -> None:
    """Learn by trying in a Gymnasium environment, starting from a log if there is one.

    Parameters
    ----------
    env_id
        Such as FrozenLake-v1, or your_module:YourEnv-v0.
    episodes
        How many to gather, counting those of a run that is resumed; 1000 unless given.
    log
        Earlier decisions in the same environment.
    output
        Where to save the policy. Otherwise it is named after the environment, and replaces nothing.
    save
        Where to save the gathered log, likewise. If improve wrote that file before, it carries on.
    """
    with progress_bar():
        earlier = None if log is None else surefoot.read(log, **columns.given(), **form.given())
        stem = re.sub(r"[^\w.-]+", "-", env_id)
        save, output = save or unused_name(stem, ".csv"), output or unused_name(stem, ".policy")
        _check_outputs(output, save, [*(earlier.sources if earlier else ()), settings])
        try:
            result = surefoot.improve(
                env_id, earlier, episodes, save=save, **exploring.given(), **simulating.given()
            )
        except KeyboardInterrupt:
            if journal_of(save).exists():
                print(
                    f"Stopped. {save} keeps what was gathered, and the same command carries on.",
                    file=sys.stderr,
                )
            raise
        result.policy.save(output)
    show(result, as_json)
    print(
        f"\nSaved the policy as {output}, and the log as {save}.", file=sys.stderr if as_json else sys.stdout
    )


def explore(
    log: str,
    /,
    *batches: str,
    episodes: int = 100,
    output: Output = None,
    save: Path | None = None,
    as_json: Json = False,
    settings: SettingsFile = None,
    exploring: Exploring = Exploring(),
    columns: Columns = Columns(),
    form: Format = Format(),
) -> None:
    """Hand out an exploring policy for the next batch of a real experiment.

    Parameters
    ----------
    log
        The decisions from before the experiment.
    batches
        The rows of each batch so far, oldest first, with the log's columns.
    episodes
        How many the next batch will have; 100 unless given.
    output
        Where to save the policy. Otherwise it is named after the log, and replaces nothing.
    save
        Also write the log and the batches as one log, for fit.
    """
    with progress_bar():
        logs = [surefoot.read(each, **columns.given(), **form.given()) for each in (log, *batches)]
        output = output or unused_name(f"{stem_of(logs[0].sources[0])}-exploring")
        _check_outputs(output, save, [*(source for each in logs for source in each.sources), settings])
        experiment = surefoot.explore(*logs, episodes=episodes, **exploring.given())
        experiment.policy.save(output)
        if save:
            experiment.save_log(save)
    show(experiment, as_json)
    saved = f"\nSaved the exploring policy as {output}" + (f", and all the rows as {save}." if save else ".")
    say(saved, as_json)


def _check_outputs(policy: Path, log: Path | None, inputs: list[Path | None]) -> None:
    check_output(policy, inputs)
    if log:
        check_output(log, inputs)
        if policy.resolve() in (log.resolve(), journal_of(log).resolve()):
            raise surefoot.SurefootError(
                f"{policy} cannot hold both the policy and the log; name another output"
            )
