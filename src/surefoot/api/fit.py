"""The main job: split, learn and evaluate, in one way or in several side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

from surefoot.api.case import Case
from surefoot.api.results import Fit, Ranking
from surefoot.core.parallel import in_threads, meanwhile
from surefoot.core.progress import announce
from surefoot.core.settings import Settings, Stages
from surefoot.core.task import Range
from surefoot.core.validation import SurefootError, require
from surefoot.data.log import Dataset, Log
from surefoot.data.partitioned import PartitionedLog
from surefoot.data.sketch import LogSketch
from surefoot.data.splitting import as_judged, misses_every_success, split
from surefoot.explain.changes import changes_of
from surefoot.ingest.read import as_log
from surefoot.ingest.sources.opening import Source
from surefoot.learners.pevi import Bonus
from surefoot.learners.registry import FITTED, OPTIONS, Method, Recipe, learn
from surefoot.learners.tabular import LearnedWithBounds
from surefoot.ope.context import EvaluationContext
from surefoot.ope.verdict import evaluate_policy
from surefoot.partition import Cluster, store_for
from surefoot.partition.store import MemoryLimit
from surefoot.policy import PolicyMetadata


def fit(
    log: Dataset | Source,
    method: Method = "auto",
    *,
    gamma: float = 1.0,
    horizon: int | None = None,
    holdout: float = 0.5,
    delta: float = 0.05,
    seed: int = 0,
    reward_range: Range | None = None,
    return_range: Range | None = None,
    stages: Stages = "auto",
    start: Any = None,
    all_estimators: bool = False,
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
    """Learn a policy on some episodes, and judge it on the others.

    Args:
        log: From `read`, or a table whose columns are named for their roles.
        method: "auto" is "shrinkage" for discrete states and "fqi" for real-valued ones. "mle" is the
            plug-in, and "tree" a few readable rules.
        gamma: What a reward one step later is worth.
        horizon: How many steps count. Undiscounted, it is otherwise the longest episode.
        holdout: The share of episodes kept for judging. With 0 all of them train, and nothing is claimed.
        delta: The chance that a claim may be wrong.
        seed: Settles the split and the replay.
        reward_range: The least and the most that one reward can be. Otherwise read off the log.
        return_range: The same for an episode's discounted return.
        stages: Whether steps have a "shared" model or "separate" ones; "auto" tests for it.
        start: The state that value is counted from, for one long trajectory or loose rows.
        all_estimators: Report every estimator, and not only the headline one.
        bonus: PEVI's, "hoeffding" or "bernstein".
        min_count: SPIBB keeps the logged probability of a pair seen less often.
        function_class: FQI's: a name, a class from `surefoot.regress`, or a scikit-learn regressor.
        pessimism: How many standard errors FQI takes off each value.
        iterations: How many times FQI applies its update; otherwise until the values settle.
        depth: How many questions the tree may ask in a row.
        min_leaf: The fewest training rows that one of the tree's rules may rest on.
        memory_limit, cluster: As in `read`, for a log that is not yet read.
    """
    settings = Settings(
        gamma, horizon, delta, seed, reward_range, return_range, stages, start, all_estimators
    )
    learner = Recipe(
        method,
        bonus=bonus,
        min_count=min_count,
        function_class=function_class,
        pessimism=pessimism,
        iterations=iterations,
        depth=depth,
        min_leaf=min_leaf,
    )
    require(isinstance(holdout, Real) and 0 <= float(holdout) < 1, "holdout", "from 0 to below 1", holdout)
    log = as_judged(as_log(log, memory_limit, cluster), gamma, horizon)
    with meanwhile(partial(_split, log, learner, holdout, settings), log.is_large) as halves:
        context = EvaluationContext(log, settings)
        training, held, metadata, warnings = halves()
    with meanwhile(lambda: context.checks, log.is_large):
        learned = learn(training, learner, settings, metadata)
    policy_table = learned.policy.tabulate(log.states)
    judgement = evaluate_policy(context, policy_table, held, settings.delta) if held.episodes else None

    return Fit(
        method=learned.policy.metadata.method,
        changes=changes_of(context.practice, policy_table),
        policy=learned.policy,
        training=learned.training,
        lower_values=learned.lower_values if isinstance(learned, LearnedWithBounds) else None,
        case=Case(
            context,
            policy_table,
            held,
            delta,
            True,
            "fit(log",
            {"method": method, **learner.options} | {"holdout": holdout},
        ),
        **Fit.fields_of(context, judgement, [*warnings, *learned.warnings], holdout=float(holdout)),
    )


def _split(
    log: Dataset, learner: Recipe, holdout: float, settings: Settings
) -> tuple[Dataset, Dataset, PolicyMetadata, list[str]]:
    training, held, hash_split = split(log, holdout, settings.seed)
    warnings = ["A single episode leaves none to judge the policy."] if holdout and not held.episodes else []
    if misses_every_success(training, log) and learner.method_for(training) in FITTED:
        # Choosing another split by its outcomes would void the judging, so nothing is claimed.
        training, held, hash_split = split(log, 0, settings.seed)
        warnings = ["The few episodes that succeed were all held out, so all episodes train and none judge."]
    trained_on = LogSketch.of(training, held, held_out=hash_split)
    return (
        training,
        held,
        PolicyMetadata.of(log, learner.method, settings.gamma, settings.horizon, trained_on),
        warnings,
    )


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
    ways = methods if isinstance(methods, Mapping) else {name: {"method": name} for name in methods}
    if isinstance(methods, str) or not 0 < len(ways) == len(methods):
        raise SurefootError("name each method once, such as: surefoot compare LOG shrinkage spibb")
    for way in ways.values():
        require(set(way) <= set(OPTIONS), "methods", f"options among {', '.join(OPTIONS)}", dict(way))
    require(isinstance(delta, float) and 0 < delta < 1, "delta", "between 0 and 1", delta)
    log = as_log(log, memory_limit, cluster)
    work = partial(_fit, log, shared | {"delta": delta / len(ways)})
    if isinstance(log, Log) and cluster is not None:
        running = store_for(memory_limit, cluster).map(work, list(ways.values()))
    else:  # each fit already has this machine's threads, but a cluster's parts can serve several at once
        elsewhere = isinstance(log, PartitionedLog) and not log.store.local
        running = in_threads(work, ways.values(), len(ways)) if elsewhere else map(work, ways.values())
    fits = {}
    for name, found in zip(ways, running):
        fits[name] = replace(found, settings=found.settings | {"delta": delta, "policies": len(ways)})
        announce("Fitting", len(fits) / len(ways))
    return Ranking.of(fits)


def _fit(log: Dataset, shared: dict[str, Any], way: Mapping[str, Any]) -> Fit:
    return fit(log, **(shared | dict(way)))
