"""A result as one web page, for the person who decides."""

import re
from functools import cache, partial
from typing import TYPE_CHECKING

from surefoot.diagnostics.overlap import THIN
from surefoot.ope.estimators import NAMES
from surefoot.report import wording
from surefoot.report.charts import Axis, Curve, stacked
from surefoot.report.text import label, number, percent, plural
from surefoot.report.wording import Result

if TYPE_CHECKING:
    from jinja2 import Environment
    from markupsafe import Markup

MIN_SHOWN = 10
"""Ids that must share a state, a group or an action before the report names it."""
CHECKS = {
    "markov": "Do the columns hold all that matters?",
    "drift": "Did things stay the same?",
    "leak": "Is the outcome kept out of the state?",
    "overlap": "Were the alternatives tried?",
    "balance": "Are like cases compared?",
}


def page(result: Result, *, whole: bool) -> str:
    """A `whole` document, or a part whose styles touch nothing else in a notebook."""
    told = [check["message"] for check in result["checks"].values()] + result["withheld"]
    scale = wording.scale_of(result)
    return (
        _templates()
        .get_template("document.html" if whole else "report.html")
        .render(
            result,
            result=result,
            confidence=wording.confidence_of(result),
            figure=partial(number, scale=scale),
            gain_text=partial(wording.gain_text, scale=scale),
            remarks=[text for text in result["warnings"] if text not in told],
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
    templates.filters |= {"count": "{:,.0f}".format, "share": percent, "options": _options}
    templates.filters |= {
        "label": label,
        "text": partial(label, keep="\n"),
        "plural": plural,
        "number": number,
    }
    templates.globals |= {"Axis": Axis, "Curve": Curve, "stacked": stacked, "say": wording}
    templates.globals |= {"CHECKS": CHECKS, "ESTIMATORS": NAMES, "MIN_SHOWN": MIN_SHOWN, "THIN": THIN}
    return templates


def _options(text: str) -> "Markup":
    """With each --option set apart, so that no line breaks at its hyphens."""
    from markupsafe import Markup

    parts = re.split(r"(?<![^\s(])(--[a-z-]{1,20})", text)
    return Markup().join(Markup("<code>{}</code>").format(p) if n % 2 else p for n, p in enumerate(parts))
