"""Options from a TOML file."""

import csv
import difflib
import io
from pathlib import Path
from typing import Any

from cyclopts import App, ArgumentCollection, config

from surefoot.cli.options import SETTINGS, Range
from surefoot.core.validation import SurefootError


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
    if isinstance(value, dict):
        raise SurefootError(f"{path}: [{written}] is a section; write each setting at the top of the file")
    if (name := written.replace("-", "_")) not in SETTINGS:
        close = "".join(f' Did you mean "{near}"?' for near in difflib.get_close_matches(name, SETTINGS, 1))
        raise SurefootError(
            f'{path}: "{written}" is not a setting.{close} Files are named on the command line.'
        )
    option = SETTINGS[name]
    if option.kind == Range and not (isinstance(value, list) and len(value) == 2):
        raise SurefootError(f"{path}: {written} takes the least and the most, as in {written} = [0, 1]")
    if option.several:
        line = io.StringIO()
        csv.writer(line, lineterminator="").writerow(value if isinstance(value, list) else [value])
        return line.getvalue()
    # Only `forbidden` is a path, and it may be a condition instead.
    is_condition = bool(set(str(value)) & set("<>=≤≥≠")) and not Path(str(value)).suffix[1:].isalpha()
    return str(path.parent / str(value)) if option.is_path and not is_condition else value
