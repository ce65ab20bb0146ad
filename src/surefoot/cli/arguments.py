"""How a command takes the options of `options.py`, and the arguments that several commands have."""

import csv
import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from surefoot.cli.options import READING, Option, Options
from surefoot.core.validation import SurefootError

Command = Callable[..., None]

LogFile = Annotated[
    str, Parameter(help="A CSV, TSV, Parquet, JSON Lines or xlsx file, or a pattern in quotes.")
]
Output = Annotated[Path | None, Parameter(alias="-o")]
Json = Annotated[bool, Parameter(name="--json", help="Print one JSON object.")]
ReportFile = Annotated[Path | None, Parameter(help="Also write a report, as one HTML file.")]
SettingsFile = Annotated[
    Path | None,
    Parameter(help='A TOML file of the options below, with lines such as state = ["age", "pain"].'),
]


@dataclass(frozen=True)
class Given:
    """The options that the user set, on the command line or in the `settings` file."""

    values: dict[Option, Any]
    settings: Path | None = None

    @property
    def reading(self) -> dict[str, Any]:
        """The keywords for `read`."""
        return self.among(READING)

    @property
    def rest(self) -> dict[str, Any]:
        """The keywords for the command's own function."""
        return self.among(tuple(option for option in self.values if option not in READING))

    def among(self, options: Options) -> dict[str, Any]:
        # An empty --state is far more often an unset shell variable than a log with no state.
        if any(option.name == "state" and not any(_split(value)) for option, value in self.values.items()):
            raise SurefootError("--state names no column. For a log with no state, pass --state none")
        return {
            option.name: _split(value) if option.several else value
            for option, value in self.values.items()
            if option in options
        }

    def words(self) -> Iterator[str]:
        """The options as they would be typed, with no need of the settings file."""
        for option, value in self.values.items():
            if isinstance(value, bool):
                yield option.flag if value else "--no-" + option.flag.removeprefix("--")
            elif isinstance(value, tuple):
                yield from (option.flag, *map(str, value))
            elif str(value).startswith("-"):
                yield f"{option.flag}={value}"
            else:
                yield from (option.flag, str(value))


def _split(text: str) -> list[str]:
    """Split at commas, except inside double quotes."""
    rows = csv.reader(text.splitlines(), skipinitialspace=True)
    return [part.strip() for row in rows for part in row] or [""]


def takes(*groups: Options) -> Callable[[Command], Command]:
    """Give a command these options and `--settings`. It receives them as its keyword `given`."""
    options = [option for group in groups for option in group]

    def decorate(function: Command) -> Command:
        def command(*files: Any, settings: Path | None = None, **keywords: Any) -> None:
            values = {option: keywords.pop(option.name, None) for option in options}
            given = Given({option: value for option, value in values.items() if value is not None}, settings)
            function(*files, given=given, **keywords)

        own = [each for each in inspect.signature(function).parameters.values() if each.name != "given"]
        parameters = [*own, _keyword("settings", SettingsFile), *map(_parameter, options)]
        command.__name__, command.__doc__ = function.__name__, function.__doc__
        command.__annotations__ = {each.name: each.annotation for each in parameters}
        command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        return command

    return decorate


def _parameter(option: Option) -> inspect.Parameter:
    # A flag has a negative form, so that the command line can undo a settings file.
    negative = "--no-" + option.flag.removeprefix("--") if option.kind is bool else ()
    described = Parameter(help=option.help, group=option.group, negative=negative)
    return _keyword(option.name, Annotated[option.kind | None, described])


def _keyword(name: str, annotation: Any) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
