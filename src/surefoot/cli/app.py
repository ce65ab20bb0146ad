"""The table of commands."""

from cyclopts import App, CycloptsError, CycloptsPanel, Parameter, UnusedCliTokensError

from surefoot.cli.advising import act, export, rules
from surefoot.cli.experiments import collect, explore, improve
from surefoot.cli.offline import compare, demo, evaluate, fit, inspect
from surefoot.cli.settings_file import apply_settings

USAGE = {"evaluate": "Usage: surefoot evaluate [OPTIONS] POLICY [POLICY ...] LOG"}


def _explain(error: CycloptsError) -> object:
    advice = " Put commas between columns, and quotes around a name with spaces or a pattern."
    return CycloptsPanel(str(error) + advice * isinstance(error, UnusedCliTokensError))


app = App(
    name="surefoot",
    help="A table of past decisions in; a better policy and its honest value out.",
    default_parameter=Parameter(negative=(), show_default=False),
    config=apply_settings,
    error_formatter=_explain,
)
for place, command in enumerate(
    [demo, fit, act, evaluate, compare, inspect, rules, export, collect, improve, explore]
):
    app.command(command, sort_key=place, usage=USAGE.get(command.__name__))  # type: ignore[call-overload]
