"""A result as one web page, for the person who decides."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, partial
from typing import TYPE_CHECKING

from surefoot.diagnostics.overlap import THIN
from surefoot.ope.estimators import NAMES
from surefoot.report.summary import VERDICTS, Result, confidence_of, scale_of
from surefoot.report.text import number

MARGIN = 0.08
MAX_TICKS = 5

if TYPE_CHECKING:
    from jinja2 import Environment
    from markupsafe import Markup

MIN_SHOWN = 10
"""Episodes that must share a state or an action before the report names it."""
LONGEST_TEXT = 600
CHECKS = {
    "markov": "Do the columns hold all that matters?",
    "drift": "Did things stay the same?",
    "leak": "Is the outcome kept out of the state?",
    "overlap": "Were the alternatives tried?",
}


@dataclass(frozen=True)
class Axis:
    low: float
    high: float

    @classmethod
    def around(cls, values: Iterable[float]) -> "Axis":
        ordered = sorted(values)
        low, high = ordered[0], ordered[-1]
        size = max(abs(low), abs(high)) or 1.0
        margin = MARGIN * (high - low if high - low > 1e-9 * size else size)
        return cls(low - margin, high + margin)

    def place(self, value: float) -> str:
        return f"{100 * (value - self.low) / (self.high - self.low):.2f}%"

    def ticks(self) -> list[tuple[str, str]]:
        """The place and text of each round number, except at the very edges, where text would be cut."""
        span = self.high - self.low
        unit = 10.0 ** math.floor(math.log10(span / MAX_TICKS))
        step = next(unit * times for times in (1, 2, 5, 10) if span / (unit * times) <= MAX_TICKS)
        edge = span * MARGIN * 0.75
        multiples = range(math.ceil((self.low + edge) / step), math.floor((self.high - edge) / step) + 1)
        return [(self.place(n * step), number(n * step, 10 * step)) for n in multiples]


def page(result: Result, *, whole: bool) -> str:
    """A `whole` document, or a part whose styles touch nothing else in a notebook."""
    policy = result["policy"] or {}
    plotted = [value for value in (*result["logged"].values(), *policy.values()) if value is not None]
    failed = [check["message"] for check in result["checks"].values()]
    return (
        _templates()
        .get_template("document.html" if whole else "report.html")
        .render(
            result,
            sentence=VERDICTS[result["verdict"]].partition(": ")[2].replace("'", "’"),
            confidence=confidence_of(result),
            figure=partial(number, scale=scale_of(result)),
            axis=Axis.around(plotted),
            remarks=[text for text in result["warnings"] if text not in (*failed, *result["withheld"])],
        )
    )


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    templates = Environment(
        loader=PackageLoader("surefoot.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"count": "{:,.0f}".format, "share": _share, "text": _text, "options": _options}
    templates.globals |= {"CHECKS": CHECKS, "ESTIMATORS": NAMES, "MIN_SHOWN": MIN_SHOWN, "THIN": THIN}
    return templates


def _share(share: float) -> str:
    return "under 1%" if 0 < share < 0.005 else "over 99%" if 0.995 <= share < 1 - 1e-9 else f"{share:.0%}"


def _options(text: str) -> "Markup":
    """With each --option set apart, so that no line breaks at its hyphens."""
    from markupsafe import Markup

    parts = re.split(r"(?<!\S)(--[a-z-]{1,20})", text)
    return Markup().join(Markup("<code>{}</code>").format(p) if n % 2 else p for n, p in enumerate(parts))


def _text(value: object, most: int | None = LONGEST_TEXT) -> str:
    """A user's own words, cut to length, with no character that could hide or reorder what follows."""
    text = "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in str(value))
    return text if most is None or len(text) <= most else text[: most - 1] + "…"
