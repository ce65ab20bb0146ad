"""The commands that plan and gather new data."""

import re
import sys
from contextlib import ExitStack
from pathlib import Path

import surefoot
from surefoot.cli.arguments import Given, Json, LogFile, Output, takes
from surefoot.cli.options import (
    COLUMNS,
    EXPLORING,
    FORMAT,
    PLANNING,
    SIMULATING,
    VALUE,
)
from surefoot.cli.output import policy_output, progress_bar, say, show, stem_of
from surefoot.core.files import check_output, claiming, journal_of


@takes(COLUMNS, VALUE, PLANNING, FORMAT)
def collect(
    log: LogFile,
    /,
    *,
    output: Output = None,
    table: Path | None = None,
    as_json: Json = False,
    given: Given,
) -> None:
    """Say which data to gather next and how much, and save a policy that gathers it.

    Parameters
    ----------
    output
        Where to save the logging policy. Otherwise it is named after the log, and replaces nothing.
    table
        Also write every state and action to try, and how often, to this file.
    """
    with progress_bar(), ExitStack() as held:
        from surefoot.ingest.writing import write_rows

        read = surefoot.read(log, **given.reading)
        inputs = [*read.sources, given.settings]
        output = held.enter_context(policy_output(output, f"{stem_of(read.sources[0])}-logging", inputs))
        if table:
            check_output(table, inputs)
        plan = surefoot.collect(read, **given.rest)
        if table and plan.design.pairs is None:
            raise surefoot.SurefootError(f"--table lists states, but those of {read.name} do not recur")
        if gathering := any(plan.arms.values()):
            plan.policy.save(output)
            if table and len((pairs := plan.table())["state"]):
                planned = {"planned_rows": pairs.pop("planned_rows")}
                write_rows(pairs, planned, table, [*read.sources, given.settings, output])
    show(plan, as_json)
    if gathering:
        say(f"\nSaved the logging policy as {output}.", as_json)


@takes(EXPLORING, SIMULATING, COLUMNS, FORMAT)
def improve(
    env_id: str,
    /,
    *,
    episodes: int = 1000,
    log: str | None = None,
    output: Output = None,
    save: Path | None = None,
    as_json: Json = False,
    given: Given,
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
    with progress_bar(), ExitStack() as held:
        earlier = None if log is None else surefoot.read(log, **given.reading)
        stem = re.sub(r"[^\w.-]+", "-", env_id)
        inputs = [*(earlier.sources if earlier else ()), given.settings]
        _refuse_one_name(output, save)
        save = held.enter_context(claiming(save, stem, ".csv", inputs))
        output = held.enter_context(policy_output(output, stem, inputs))
        try:
            result = surefoot.improve(env_id, earlier, episodes, save=save, **given.rest)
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


@takes(EXPLORING, COLUMNS, FORMAT)
def explore(
    log: str,
    /,
    *batches: str,
    episodes: int = 100,
    output: Output = None,
    save: Path | None = None,
    as_json: Json = False,
    given: Given,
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
    with progress_bar(), ExitStack() as held:
        logs = [surefoot.read(each, **given.reading) for each in (log, *batches)]
        inputs = [*(source for each in logs for source in each.sources), given.settings]
        _refuse_one_name(output, save)
        output = held.enter_context(policy_output(output, f"{stem_of(logs[0].sources[0])}-exploring", inputs))
        if save:
            held.enter_context(claiming(save, inputs=inputs))
        experiment = surefoot.explore(*logs, episodes=episodes, **given.rest)
        experiment.policy.save(output)
        if save:
            experiment.save_log(save)
    show(experiment, as_json)
    saved = f"\nSaved the exploring policy as {output}" + (f", and all the rows as {save}." if save else ".")
    say(saved, as_json)


def _refuse_one_name(policy: Path | None, log: Path | None) -> None:
    if policy and log and policy.resolve() in (log.resolve(), journal_of(log).resolve()):
        raise surefoot.SurefootError(f"{policy} cannot hold both the policy and the log; name another output")
