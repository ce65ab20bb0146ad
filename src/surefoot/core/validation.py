"""The error that users see, and the checks on arguments that raise it."""

import math
import re
from numbers import Integral
from typing import Any

_SWITCHES = ("one_step", "one_trajectory", "reward_on_next_row", "adaptive")
# Quoted text is matched first and left alone, as it is the user's own.
_OPTION = re.compile(
    r'"[^"\n]*"|(?<![^\s(])--(?P<name>[a-z]+(?:-[a-z]+)*)(?![\w-]|\.\w)'
    r'(?:=(?P<bare>[\w-]+)|[= ](?P<quoted>"[^"\n]*"))?'
)


class SurefootError(ValueError):
    """Bad input or an impossible request. The message is complete, so the command prints it alone.

    In Python it names keywords, such as `last_row="ended"`, and on the command line it names options.
    """

    def __init__(self, message: str = "", command_tip: str = "") -> None:
        # Messages are written with --name, --name=value or --name "value", and respelled here alone.
        super().__init__(message, command_tip)

    def __str__(self) -> str:
        return _OPTION.sub(_as_keyword, self.args[0])

    @property
    def for_command(self) -> str:
        """The message as the command line prints it."""
        message, tip = self.args
        spaced = _OPTION.sub(
            lambda found: found[0].replace("=", " ", 1) if found["name"] else found[0], message
        )
        return "\n".join(filter(None, (spaced, tip)))

    @property
    def options(self) -> tuple[str, ...]:
        """The keywords that the message names."""
        names = (found["name"] for found in _OPTION.finditer(self.args[0]))
        return tuple(dict.fromkeys(name.replace("-", "_") for name in names if name))


def _as_keyword(found: re.Match[str]) -> str:
    if not found["name"]:
        return found[0]
    name, value = found["name"].replace("-", "_"), found["bare"] or found["quoted"]
    if value:
        return f"{name}={value}" if value[0] in '"0123456789' else f'{name}="{value}"'
    if name in _SWITCHES:
        return f"{name}=True"
    # Within a sentence, a bare `state` or `time` would read as an ordinary word.
    return f"`{name}`" if found.start() else name


def require(holds: bool, option: str, expected: str, given: object) -> None:
    if not holds:
        raise SurefootError(f"--{option.replace('_', '-')} must be {expected}, not {given!r}")


def require_one_of(option: str, given: object, choices: tuple[str, ...]) -> None:
    require(given in choices, option, "one of " + ", ".join(choices), given)


def is_whole(value: Any, least: int, most: float = math.inf) -> bool:
    return isinstance(value, Integral) and least <= int(value) <= most
