"""An action that is said in terms of today's: "as today", "10% less", "+2"."""

import re
from typing import NamedTuple

from surefoot.core.arrays import Floats


class Shift(NamedTuple):
    """Today's amount times `factor`, plus `offset`."""

    factor: float
    offset: float

    def __call__(self, amounts: Floats) -> Floats:
        return amounts * self.factor + self.offset


AS_TODAY = Shift(1.0, 0.0)
"""It changes nothing, so it also serves actions that are not amounts."""

_SAME = re.compile(r"(same )?(as )?(today|logged|usual|now)|same|unchanged|no change")
_AMOUNT = r"(?P<amount>\d+\.?\d*|\.\d+) ?(?P<percent>%?)"
_FORMS = (
    re.compile(rf"(?P<today>(as )?(today|logged) ?)?(?P<way>[-+*x×]) ?{_AMOUNT}"),
    re.compile(rf"{_AMOUNT} ?(?P<way>more|less|fewer|higher|lower)( than today)?"),
)


def shift_in(cell: str, *, signed_amounts: bool) -> Shift | None:
    """With `signed_amounts`, some actions are negative, so a bare -2 or +2 is an amount and no shift."""
    cell = " ".join(cell.lower().replace("−", "-").split())
    if _SAME.fullmatch(cell):
        return AS_TODAY
    if not (match := _FORMS[0].fullmatch(cell) or _FORMS[1].fullmatch(cell)):
        return None
    way, amount = match["way"], float(match["amount"]) / (100 if match["percent"] else 1)
    if way in "*x×":
        return Shift(amount, 0.0)
    if signed_amounts and way in "+-" and not (match["percent"] or match["today"]):
        return None
    amount *= 1 if way in ("+", "more", "higher") else -1
    return Shift(1 + amount, 0.0) if match["percent"] else Shift(1.0, amount)
