"""Every option that stands for a library keyword, declared once.

A line here gives the option, its help, its line in a settings file and its place in a report's command.
An option that is not given is not passed on, so the defaults are the library's.
"""

from dataclasses import dataclass, replace
from typing import Any, Literal


@dataclass(frozen=True)
class Option:
    name: str
    kind: Any
    help: str
    several: bool = False
    """Takes a list, typed with commas between."""
    is_path: bool = False
    """In a settings file it is relative to that file."""
    group: str = ""

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")


Options = tuple[Option, ...]
Range = tuple[float, float]


def group(title: str, *options: Option) -> Options:
    return tuple(replace(option, group=title) for option in options)


def pick(options: Options, *names: str) -> Options:
    return tuple(map({option.name: option for option in options}.__getitem__, names))


COLUMNS = group(
    "Columns",
    Option("episode", str, "Says whose rows belong together. A role left out takes the column of its name."),
    Option("time", str, "Numbers or dates that order an episode's rows."),
    Option(
        "state", str, 'What was known before the action, with commas between; or "*", or none.', several=True
    ),
    Option("action", str, "What was done."),
    Option("reward", str, "What followed; more is better."),
    Option("terminal", str, "Flags the row that ends an episode. An episode with no flag was cut off."),
    Option("truncated", str, "Flags the row on which an episode was cut off."),
    Option("propensity", str, "The probability that the logged action had: a column, or one number."),
    Option("next_state", str, "The state after the row, one column for each of --state.", several=True),
    Option("gathered", str, "Marks the episodes gathered to a plan from collect; surefoot_arm unless given."),
    Option("group", str, "What several episodes share, such as a school, so that they are not independent."),
    Option("cost", str, "A second quantity that adds up over an episode, such as money spent."),
    Option("categorical", str, "State columns, or the action, whose numbers are labels.", several=True),
    Option("levels", str, "The amounts that may be advised, such as 0,5,10.", several=True),
    Option("history", int, "How many earlier states, actions and rewards join the state."),
    Option("date", str, "When each episode began, where --time does not say."),
    Option(
        "ignore", str, 'Columns that take no role unasked, and are left out of --state "*".', several=True
    ),
    Option(
        "reward_is",
        Literal["per-row", "running-total", "remaining-total", "outcome"],
        "What the reward column holds. Left out, a total is refused.",
    ),
    Option("accept", str, "What looks like a slip and is none: copies, long-episodes.", several=True),
    Option("one_step", bool, "Each row stands alone."),
    Option("one_trajectory", bool, "All rows are one long run."),
    Option("reward_on_next_row", bool, "Each reward is written on the row after its action."),
    Option("last_row", Literal["ended", "cut-off", "by-date"], "How episodes stop, with no terminal column."),
    Option(
        "missing_reward", Literal["error", "zero", "model"], "What to do with blank and infinite rewards."
    ),
    Option("forbidden", str, "A table of the actions ruled out, or a condition in quotes.", is_path=True),
    Option("adaptive", bool, "Whatever made the log learned from earlier episodes."),
)

FORMAT = group(
    "File format (worked out unless given)",
    Option("decimal", str, "The decimal mark."),
    Option("date_format", str, "Such as %d/%m/%Y."),
    Option("delimiter", str, "What separates the cells."),
    Option("encoding", str, "Such as latin-1."),
    Option("header_row", int, "The row of the column names, from 1."),
    Option("sheet", str, "Of a workbook."),
)

SCALE = group(
    "Large logs",
    Option("memory_limit", str, "Such as 2GB. A larger log is kept on disk, and worked on part by part."),
    Option("cluster", str, "A Dask scheduler's address. Its workers then read the Parquet files."),
)

VALUE = group(
    "Value",
    Option("gamma", float, "What a reward one step later is worth; 1 unless given, and 0.99 to explore."),
    Option("horizon", int, "How many steps count."),
    Option("delta", float, "The chance that a claim may be wrong; 0.05 unless given."),
)

JUDGING = group(
    "Judging",
    Option("seed", int, "Settles every random choice; 0 unless given."),
    Option("reward_range", Range, "The least and the most that one reward can be."),
    Option("return_range", Range, "The same for an episode's discounted return."),
    Option("stages", Literal["auto", "shared", "separate"], "Whether the steps share one model."),
    Option(
        "start", str, "The state that value is counted from, for one long run or loose rows.", several=True
    ),
    Option("all_estimators", bool, "Report every estimator."),
    Option("minimize", bool, "The rewards are losses, so less is better."),
    Option("by", str, "State columns by which the gain is also given for each segment.", several=True),
)
EVALUATING = group(
    "Judging",
    Option(
        "otherwise", Literal["error", "logged"], "With logged, cases that the rules omit go as they do today."
    ),
    Option("fresh", bool, "Your word that no episode of the log trained any of the policies."),
)

# The choices are spelt out because importing the learners would make help slow. A test keeps them in step.
LEARNING = group(
    "Learning",
    Option(
        "method",
        Literal["auto", "shrinkage", "mle", "pevi", "spibb", "fqi", "tree"],
        "The learner; auto unless given.",
    ),
    Option("holdout", float | Literal["auto"], "The share of episodes kept for judging; auto unless given."),
    Option("max_cost", float, "The most that an episode may cost on average, in the --cost column."),
    Option(
        "bonus", Literal["hoeffding", "bernstein"], "Unless given, the first for PEVI, the second for UCB-VI."
    ),
    Option("min_count", int, "For spibb: rarer pairs keep their logged probability; 10 unless given."),
    Option(
        "function_class",
        Literal["auto", "forest", "linear", "random-features", "network", "table", "prototypes"],
        "What fqi, tree and Hy-Q fit their values with.",
    ),
    Option("pessimism", float, "For fqi and tree: standard errors taken off each value; 1 unless given."),
    Option("iterations", int, "For fqi and tree: how many updates; until the values settle unless given."),
    Option("depth", int, "For tree: the most questions in a row; 3 unless given."),
    Option("min_leaf", int, "For tree: the fewest training rows that a rule may rest on."),
)

PLANNING = group(
    "Planning",
    Option("budget", int, "How many new episodes can be had; twice the forecast unless given."),
    Option("aim", Literal["auto", "certify", "explore"], "To prove the gain that shows, or to look for one."),
    *pick(JUDGING, "seed", "reward_range", "return_range", "stages", "minimize"),
    *pick(LEARNING, "max_cost"),
)

EXPLORING = group(
    "Exploring",
    *pick(VALUE + JUDGING + LEARNING, "gamma", "horizon", "seed", "reward_range", "function_class"),
    Option("epsilon", float, "The chance of a uniformly random action; about one an episode unless given."),
)

SIMULATING = group(
    "Exploring",
    Option("check", int, "How many more episodes measure the final policy; none unless given."),
    Option("constants", Literal["practical", "theory"], "For UCB-VI; theory needs --reward-range."),
    *pick(LEARNING + VALUE, "bonus", "delta"),
)

READING = COLUMNS + FORMAT + SCALE
"""The keywords of `read`. The others go to the command's own function."""
SETTINGS = {
    option.name: option
    for option in READING + VALUE + JUDGING + EVALUATING + LEARNING + PLANNING + EXPLORING + SIMULATING
}
