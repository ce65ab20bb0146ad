"""The main job: split, learn and evaluate, in one way or in several side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from numbers import Real
from typing import Any

from surefoot.api.case import Budgeting, Case
from surefoot.api.results import Fit, Ranking
from surefoot.api.segments import segments_of
from surefoot.api.training import HoldoutOption, Trainer, context_for
from surefoot.core.notes import Note
from surefoot.core.parallel import in_threads, meanwhile
from surefoot.core.progress import announce
from surefoot.core.settings import Stages, settings_for
from surefoot.core.task import Range
from surefoot.core.validation import SurefootError, require
from surefoot.data.log import Dataset, Log
from surefoot.data.partitioned import PartitionedLog
from surefoot.data.sketch import LogSketch
from surefoot.ingest.read import as_log
from surefoot.ingest.sources.opening import Source
from surefoot.learners.pevi import Bonus
from surefoot.learners.registry import OPTIONS, Method, Recipe
from surefoot.learners.tabular import LearnedWithBounds
from surefoot.ope.assessment import Assessment
from surefoot.ope.context import EvaluationContext
from surefoot.partition import Cluster, store_for
from surefoot.partition.store import MemoryLimit


def fit(
    log: Dataset | Source,
    method: Method = "auto",
    *,
    gamma: float = 1.0,
    horizon: int | None = None,
    holdout: HoldoutOption = "auto",
    delta: float = 0.05,
    seed: int = 0,
    reward_range: Range | None = None,
    return_range: Range | None = None,
    stages: Stages = "auto",
    start: Any = None,
    all_estimators: bool = False,
    minimize: bool = False,
    max_cost: float | None = None,
    by: str | Sequence[str] | None = None,
    outcome_model: Any = None,
    propensity_model: Any = None,
    bonus: Bonus = "hoeffding",
    min_count: int = 10,
    function_class: Any = None,
    pessimism: float = 1.0,
    iterations: int | None = None,
    depth: int = 3,
    min_leaf: int | None = None,
    memory_limit: MemoryLimit | None = None,
    cluster: Cluster = None,
) -> Fit:
    """Learn a policy, and judge it on episodes that did not teach it.

    Args:
        log: From `read`, or a table whose columns are named for their roles.
        method: "auto" is "shrinkage" for discrete states and "fqi" for real-valued ones. "mle" is the
            plug-in, and "tree" a few readable rules.
        gamma: What a reward one step later is worth.
        horizon: How many steps count. Otherwise all of them do, to the end of the episode.
        holdout: "auto" holds episodes out only where a proof is within reach, or the log is very large or in
            an order that matters, and otherwise cross-fits. A number is the share of episodes kept for
            judging. With 0 all of them train, and nothing is claimed.
        delta: The chance that a claim may be wrong.
        seed: Settles the split and the replay.
        reward_range: The least and the most that one reward can be. A guarantee needs it, or `return_range`,
            unless the rewards are only 0 and 1.
        return_range: The same for an episode's discounted return.
        stages: Whether steps have a "shared" model or "separate" ones; "auto" tests for it.
        start: The state that value is counted from, for one long trajectory or loose rows.
        all_estimators: Report every estimator, and not only the headline one.
        minimize: The rewards are losses. Values are then losses too, and a gain is a fall in them.
        max_cost: The most that an episode may cost on average, in the column that `read` was given as `cost`.
        by: State columns. The gain is also given for each segment that they divide the episodes into.
        outcome_model: A scikit-learn regressor that joins the built-in ones in judging real-valued states.
        propensity_model: A scikit-learn classifier for the logged action, in place of the built-in model.
        bonus: PEVI's, "hoeffding" or "bernstein".
        min_count: SPIBB keeps the logged probability of a pair seen less often.
        function_class: FQI's: a name, a class from `surefoot.regress`, or a scikit-learn regressor.
        pessimism: How many standard errors FQI takes off each value.
        iterations: How many times FQI applies its update; otherwise until the values settle.
        depth: How many questions the tree may ask in a row.
        min_leaf: The fewest training rows that one of the tree's rules may rest on.
        memory_limit, cluster: As in `read`, for a log that is not yet read.
    """
    options = gamma, horizon, delta, seed, reward_range, return_range, stages, start, all_estimators
    settings = settings_for(*options, minimize, outcome_model, propensity_model)
    recipe = Recipe(
        method,
        bonus=bonus,
        min_count=min_count,
        function_class=function_class,
        pessimism=pessimism,
        iterations=iterations,
        depth=depth,
        min_leaf=min_leaf,
        max_cost=max_cost,
    )
    _check_holdout(holdout)
    return _fit(
        context_for(as_log(log, memory_limit, cluster), settings), holdout, by, settings.delta, recipe
    )


def _check_holdout(holdout: Any) -> None:
    is_share = isinstance(holdout, Real) and 0 <= float(holdout) < 1
    require(is_share or holdout == "auto", "holdout", "auto, or from 0 to below 1", holdout)


def _fit(
    context: EvaluationContext,
    holdout: HoldoutOption,
    by: str | Sequence[str] | None,
    delta: float,
    recipe: Recipe,
) -> Fit:
    log, trainer, segments = context.log, Trainer(context, recipe), segments_of(context.log, by)
    with meanwhile(lambda: (context.broken, context.logged), log.is_large):
        if split := trainer.split(holdout, delta):
            learned = trainer.learn(
                split.train, LogSketch.of(split.train, split.test, held_out=split.hash_split)
            )
        else:
            learned = trainer.learn(log, LogSketch.of(log))
        table = learned.policy.tabulate(log.states)
        if split is None:
            assessment = trainer.cross_fit(table)
        else:
            assessment = (
                Assessment(context, split.test, (table,), learned=True) if split.test.episodes else None
            )
    why_not = (
        "no episode was held out to judge it" if holdout == 0 else "a single episode leaves none to judge it"
    )
    options = {"method": recipe.method, **recipe.options, "holdout": holdout, "by": by}
    budgeting = None if trainer.max_cost is None else Budgeting(trainer, split.train if split else log)
    case = Case(
        context,
        table,
        assessment,
        None if assessment else why_not,
        delta,
        segments,
        "fit(log",
        options,
        budgeting,
    )
    notes = [Note.warning("learner", warning) for warning in learned.warnings]
    share = (
        0.0 if split is None else split.test.episodes / log.episodes if holdout == "auto" else float(holdout)
    )
    fields = Fit.fields_of(
        case, notes, holdout=holdout if holdout == "auto" else share, max_cost=trainer.max_cost
    )
    judgement, taught = (
        fields["judgement"],
        {"minimize": context.settings.minimize, "all_episodes": not share},
    )
    # Rounded, so that the file does not depend on the order in which the partitions were added up.
    gain = judgement and {name: float(f"{figure:.6g}") for name, figure in asdict(judgement.gain).items()}
    verdict = {"verdict": judgement.verdict if judgement else "unproven", "gain": gain}
    policy = learned.policy.with_metadata(recipe=recipe.to_dict() | taught).with_verdict(verdict)
    fields["lower_values"] = learned.lower_values if isinstance(learned, LearnedWithBounds) else None
    return Fit(method=policy.metadata.method, policy=policy, training=learned.training, **fields)


def compare(
    log: Dataset | Source,
    methods: Sequence[str] | Mapping[str, Mapping[str, Any]],
    *,
    delta: float = 0.05,
    memory_limit: MemoryLimit | None = None,
    cluster: Cluster = None,
    **shared: Any,
) -> Ranking[Fit]:
    """Fit in each of several ways, and rank the results. They share δ, so the best may be picked.

    Args:
        methods: Names of methods, or for each name the learning options of `fit`.
        cluster: Its workers read a log that is not yet read, and run the fits of one that is in memory.
        shared: The options of `fit` that all of them take.
    """
    ways: Mapping[str, Mapping[str, Any]]
    ways = methods if isinstance(methods, Mapping) else {name: {"method": name} for name in methods}
    if isinstance(methods, str) or not 0 < len(ways) == len(methods):
        raise SurefootError("name each method once, such as: surefoot compare LOG shrinkage spibb")
    for way in ways.values():
        require(set(way) <= set(OPTIONS), "methods", f"options among {', '.join(OPTIONS)}", dict(way))
    holdout, by = shared.pop("holdout", "auto"), shared.pop("by", None)
    learning = {name: shared.pop(name) for name in OPTIONS if name in shared}
    settings, recipes = (
        settings_for(delta=delta, **shared),
        [Recipe(**learning | dict(way)) for way in ways.values()],
    )
    _check_holdout(holdout)
    context = context_for(log := as_log(log, memory_limit, cluster), settings)
    _ = context.broken, context.logged  # once, for all the methods
    work = partial(_fit, context, holdout, by, delta / len(ways))
    if isinstance(log, Log) and cluster is not None:
        running = store_for(memory_limit, cluster).map(work, recipes)
    else:  # each fit already has this machine's threads, but a cluster's parts can serve several at once
        elsewhere = isinstance(log, PartitionedLog) and not log.store.local
        running = in_threads(work, recipes, len(ways)) if elsewhere else map(work, recipes)
    fits = {}
    for name, found in zip(ways, running):
        fits[name] = replace(found, settings=found.settings | {"policies": len(ways)})
        announce("Fitting", len(fits) / len(ways))
    return Ranking.of(fits)
