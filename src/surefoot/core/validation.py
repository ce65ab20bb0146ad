"""The error that users see, and the checks on arguments that raise it."""

import math
from numbers import Integral
from typing import Any


class SurefootError(ValueError):
    """Bad input or an impossible request. The message is complete, so the command prints it alone."""


def require(holds: bool, option: str, expected: str, given: object) -> None:
    if not holds:
        raise SurefootError(f"--{option.replace('_', '-')} must be {expected}, not {given!r}")


def require_one_of(option: str, given: object, choices: tuple[str, ...]) -> None:
    require(given in choices, option, "one of " + ", ".join(choices), given)


def is_whole(value: Any, least: int, most: float = math.inf) -> bool:
    return isinstance(value, Integral) and least <= int(value) <= most
