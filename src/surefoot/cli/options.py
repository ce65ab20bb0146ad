"""Options that several commands share, from the command line or a TOML file. Each is a library keyword."""

import csv
import difflib
import io
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import App, ArgumentCollection, Parameter, config

from surefoot.core.validation import SurefootError

Output = Annotated[Path | None, Parameter(alias="-o")]
Json = Annotated[bool, Parameter(name="--json", help="Print one JSON object.")]
SEVERAL = ("state", "next_state", "start")

SettingsFile = Annotated[
    Path | None,
    Parameter(help='A TOML file of the options below, with lines such as state = ["age", "pain"].'),
]


@dataclass(frozen=True)
class Options:
    def given(self) -> dict[str, Any]:
        """Only what the user set, so that the library's defaults hold for the rest."""
        values = asdict(self)
        return {
            name: _several(value) if name in SEVERAL else value
            for name, value in values.items()
            if value is not None and value is not False
        }


def _several(text: str) -> list[str]:
    """Split at commas, except inside double quotes."""
    rows = csv.reader(text.splitlines(), skipinitialspace=True)
    return [part.strip() for row in rows for part in row] or [""]


@Parameter(name="*", group="Columns")
@dataclass(frozen=True)
class Columns(Options):
    episode: str | None = None
    """Says whose rows belong together. Any role left out takes the column of its own name."""
    time: str | None = None
    """Numbers or dates that order an episode's rows."""
    state: str | None = None
    """What was known when the action was chosen; several columns with commas between."""
    action: str | None = None
    """What was done."""
    reward: str | None = None
    """What followed; more is better."""
    terminal: str | None = None
    """Flags the row that ends an episode. An episode with no flag was cut off."""
    propensity: str | None = None
    """The chance that the logged action had of being chosen."""
    next_state: str | None = None
    """The state after the row, one column for each of --state."""
    gathered: str | None = None
    """Marks the episodes gathered to a plan from collect; surefoot_arm unless given."""
    one_step: bool = False
    """Each row stands alone."""
    one_trajectory: bool = False
    """All rows are one long run."""
    reward_on_next_row: bool = False
    """Each reward is written on the row after its action."""
    last_row: Literal["ended", "cut-off", "by-date"] | None = None
    """How episodes stop where there is no terminal column."""
    missing_reward: Literal["error", "zero"] | None = None
    """What to do with blank and infinite rewards."""
    forbidden: str | None = None
    """A table of states and the actions ruled out there."""
    adaptive: bool = False
    """Whatever made the log learned from earlier episodes."""


@Parameter(name="*", group="File format (worked out unless given)")
@dataclass(frozen=True)
class Format(Options):
    decimal: str | None = None
    """The decimal mark."""
    date_format: str | None = None
    """Such as %d/%m/%Y."""
    delimiter: str | None = None
    """What separates the cells."""
    encoding: str | None = None
    """Such as latin-1."""
    header_row: int | None = None
    """The row of the column names, from 1."""
    sheet: str | None = None
    """Of a workbook."""


@Parameter(name="*", group="Large logs")
@dataclass(frozen=True)
class Scale(Options):
    memory_limit: str | None = None
    """Such as 2GB. A larger log is kept on disk, and worked on part by part."""
    cluster: str | None = None
    """A Dask scheduler's address. Its workers then read the Parquet files."""


@Parameter(name="*", group="Value")
@dataclass(frozen=True)
class Value(Options):
    gamma: float | None = None
    """What a reward one step later is worth; 1 unless given."""
    horizon: int | None = None
    """How many steps count."""
    delta: float | None = None
    """The chance that a claim may be wrong; 0.05 unless given."""


@Parameter(name="*", group="Judging")
@dataclass(frozen=True)
class Judging(Options):
    seed: int | None = None
    """Settles the split and the replay; 0 unless given."""
    reward_range: tuple[float, float] | None = None
    """The least and the most that one reward can be."""
    return_range: tuple[float, float] | None = None
    """The same for an episode's discounted return."""
    stages: Literal["auto", "shared", "separate"] | None = None
    """Whether the steps share one model."""
    start: str | None = None
    """The state that value is counted from, for one long trajectory or loose rows."""
    all_estimators: bool = False
    """Report every estimator."""


@Parameter(name="*", group="Planning")
@dataclass(frozen=True)
class Planning(Options):
    budget: int | None = None
    """How many new episodes can be had; twice the forecast unless given."""
    aim: Literal["auto", "certify", "explore"] | None = None
    """To prove the gain that shows, or to look for one."""
    seed: int | None = None
    """Settles the folds that estimate the gain; 0 unless given."""
    reward_range: tuple[float, float] | None = None
    """As the next fit will be given it."""
    return_range: tuple[float, float] | None = None
    """Likewise."""
    stages: Literal["auto", "shared", "separate"] | None = None
    """Likewise."""


@Parameter(name="*", group="Learning")
@dataclass(frozen=True)
class Learning(Options):
    method: Literal["auto", "shrinkage", "mle", "pevi", "spibb", "fqi", "tree"] | None = None
    """The learner; auto unless given."""
    holdout: float | None = None
    """The share of episodes kept for judging; 0.5 unless given."""
    bonus: Literal["hoeffding", "bernstein"] | None = None
    """For pevi."""
    min_count: int | None = None
    """For spibb: pairs seen less often keep their logged probability; 10 unless given."""
    function_class: (
        Literal["auto", "forest", "linear", "random-features", "network", "table", "prototypes"] | None
    ) = None
    """For fqi and tree."""
    pessimism: float | None = None
    """For fqi and tree: standard errors taken off each value; 1 unless given."""
    depth: int | None = None
    """For tree: the most questions in a row; 3 unless given."""


def apply_settings(app: App, commands: tuple[str, ...], arguments: ArgumentCollection) -> None:
    """Fill in what the command line left out. One file serves every command, and each takes what it knows."""
    given = [
        token.value for argument in arguments if "--settings" in argument.names for token in argument.tokens
    ]
    if given:
        taken = {name for argument in arguments for name in argument.names}
        values = {name: value for name, value in _read(Path(given[0])).items() if f"--{name}" in taken}
        config.Dict(values, use_commands_as_keys=False, source=given[0])(app, commands, arguments)


def _read(path: Path) -> dict[str, Any]:
    import tomllib

    try:
        written = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise SurefootError(f"{path}: cannot read the settings: {error.strerror}") from error
    except ValueError as error:
        raise SurefootError(f"{path} is not TOML in UTF-8: {error}. Text needs quotes around it") from error
    return {name.replace("_", "-"): _as_typed(path, name, value) for name, value in written.items()}


def _as_typed(path: Path, written: str, value: Any) -> Any:
    """A value as it would be typed after its option."""
    known = [field.name for group in Options.__subclasses__() for field in fields(group)]
    if isinstance(value, dict):
        raise SurefootError(f"{path}: [{written}] is a section; write each setting at the top of the file")
    if (name := written.replace("-", "_")) not in known:
        close = "".join(f' Did you mean "{near}"?' for near in difflib.get_close_matches(name, known, 1))
        raise SurefootError(
            f'{path}: "{written}" is not a setting.{close} Files are named on the command line.'
        )
    if name.endswith("_range") and not (isinstance(value, list) and len(value) == 2):
        raise SurefootError(f"{path}: {written} takes the least and the most, as in {written} = [0, 1]")
    if name in SEVERAL:
        line = io.StringIO()
        csv.writer(line, lineterminator="").writerow(value if isinstance(value, list) else [value])
        return line.getvalue()
    return str(path.parent / str(value)) if name == "forbidden" else value
