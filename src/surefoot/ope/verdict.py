"""From estimates and bounds to the one word that is claimed."""

from dataclasses import dataclass, field
from typing import Literal

from surefoot.core.progress import announce
from surefoot.data.log import Dataset
from surefoot.ope.bounds.guarantee import Evidence, logged_ceiling, replay_evidence, weighted_evidence
from surefoot.ope.context import EvaluationContext
from surefoot.ope.estimate import Interval, cluster_robust, difference
from surefoot.ope.estimators import MODELLED, NAMES, Estimates
from surefoot.ope.sensitivity import critical_gamma
from surefoot.policy import PolicyTable

Verdict = Literal["certified", "likely", "unproven", "worse"]

LOGGED_SHARE = 0.2
"""Of δ, when certifying. The logged side has every episode and needs little."""
MIN_FOR_RANGE = 30
"""Episodes that must judge before a range read off the log may carry a guarantee."""
THIN_ROWS, THIN_SHARE, UNEVEN_EPISODES = 30, 0.05, 0.1


@dataclass(frozen=True)
class Guarantee:
    value: float | None
    method: str | None = None
    """ "replay" or "importance weights"."""
    why_not: str | None = None


@dataclass(frozen=True)
class Overlap:
    """How much of the judging episodes speaks of the policy."""

    effective_rows: float
    effective_episodes: float | None
    unseen_decisions: float
    """The share of the policy's decisions for which they have no row."""


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    episodes: int
    value: Interval
    gain: Interval
    guarantee: Guarantee
    estimator: str
    estimators: dict[str, Interval]
    overlap: Overlap
    confounding: float | None = None
    """The odds ratio of a hidden confounder that would erase the gain."""
    assumptions: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def evaluate_policy(
    context: EvaluationContext,
    policy_table: PolicyTable,
    held: Dataset,
    delta: float,
    bias_in_quadrature: bool = True,
) -> Judgement:
    """Judge a policy on the episodes `held`, none of which may have shaped it."""
    announce("Judging")
    task, everything = context.task, context.settings.all_estimators
    estimates = context.tools.estimate_policy(
        held,
        policy_table,
        task,
        trust_model=context.trust_model,
        bias_in_quadrature=bias_in_quadrature,
        everything=everything,
    )
    markov = context.trust_model and not estimates.disagreeing
    headline = cluster_robust(estimates.found[estimates.headline], held)
    value = headline.interval(delta, task.bounds)
    if not markov and estimates.headline in MODELLED:
        value = Interval(value.estimate, *task.bounds)
    gain = difference(value, context.logged_interval(delta), headline.covariance(context.logged), delta)

    replays = markov and not context.tools.why_no_replay
    evidence, shares, why_not = _evidence(context, held, policy_table, replays)
    bounds = {name: part.bound(delta / shares) for name, part in evidence.items()}
    method = max(bounds, key=lambda name: bounds[name], default=None)
    guarantee = Guarantee(bounds[method] if method else None, method, why_not)

    # Without a Markov state, only logged propensities and complete episodes leave anything to compare.
    comparable = markov or (held.has_propensities and context.complete)
    verdict: Verdict = "unproven"
    if comparable and not context.checks["drift"].failed:
        verdict = _verdict(context, gain, guarantee, [*evidence.values()], delta, shares, replays)
    overlap, weight_summary = _overlap(estimates), estimates.modelled.weight_summary
    shown = estimates.found if everything else {}
    return Judgement(
        verdict=verdict,
        episodes=held.episodes,
        value=value,
        gain=gain,
        guarantee=guarantee,
        estimator=estimates.headline,
        estimators={name: shown[name].interval(delta, task.bounds) for name in NAMES if name in shown},
        overlap=overlap,
        confounding=(
            critical_gamma(gain.estimate, weight_summary.exposure, weight_summary.exposed)
            if verdict in ("certified", "likely") and markov
            else None
        ),
        assumptions=_assumptions(context, markov, guarantee),
        warnings=_warnings(held, estimates, overlap),
    )


def _evidence(
    context: EvaluationContext, held: Dataset, policy_table: PolicyTable, markov: bool
) -> tuple[dict[str, Evidence], int, str | None]:
    """What can carry a guarantee, into how many shares δ is split, and why if nothing can."""
    task, seed, ranges = context.task, context.settings.seed, context.task.ranges
    weighted = held.has_propensities and not held.bare_transitions
    if context.checks["drift"].failed:
        return {}, 1, "the log changes over time"
    if held.bare_transitions and (context.settings.start is None or held.whole().start_time is None):
        return {}, 1, "rows outside episodes need a time order and a declared --start"
    if held.shared_ids:
        return {}, 1, "decisions that share an id are not independent"
    if not ranges.declared and held.episodes < MIN_FOR_RANGE:
        return {}, 1, "too few episodes to read the range of rewards off; declare it with --reward-range"
    if ranges.floor == ranges.ceiling:
        return {}, 1, "every reward is 0, so the log shows no range; declare it with --reward-range"
    evidence = {}
    if markov:
        evidence["replay"] = replay_evidence(held, policy_table, task, seed)
    if weighted:
        evidence["importance weights"] = weighted_evidence(held, policy_table, task)
    # The split is the same whatever the checks said, as they looked at these very episodes.
    shares = 1 + (weighted and not context.tools.why_no_replay)
    why_not = context.tools.why_no_replay or "the state does not hold all that matters"
    return evidence, shares, None if evidence else why_not


def _verdict(
    context: EvaluationContext,
    gain: Interval,
    guarantee: Guarantee,
    evidence: list[Evidence],
    delta: float,
    shares: int,
    markov: bool,
) -> Verdict:
    logged, rewards = context.logged.value, context.log.reward_spans.both
    rounding = 1e-7 * max(abs(logged), -rewards.least, rewards.most)
    if guarantee.value is not None and guarantee.value > logged + rounding:
        floor = max(part.bound((1 - LOGGED_SHARE) * delta / shares) for part in evidence)
        if floor > logged_ceiling(
            context.practice, context.task, LOGGED_SHARE * delta, context.settings.seed, markov
        ):
            return "certified"
    return "likely" if gain.low > rounding else "worse" if gain.high < -rounding else "unproven"


def _overlap(estimates: Estimates) -> Overlap:
    weight_summary, unseen = estimates.modelled.weight_summary, estimates.modelled.unseen
    share = min(unseen / max(weight_summary.weight, unseen, 1e-300), 1.0)
    return Overlap(weight_summary.effective_rows, estimates.effective_episodes, float(share))


def _assumptions(context: EvaluationContext, markov: bool, guarantee: Guarantee) -> list[str]:
    said = []
    if markov:
        said.append("The state holds all that matters for what happens next (it is Markov).")
    if markov or not context.log.has_propensities:
        said.append("Nothing outside the state swayed both the logged decisions and their outcomes.")
    if context.log.has_propensities:
        said.append("The logged propensities are the true chances of the logged actions.")
    if guarantee.value is not None:
        said.append(context.task.ranges.describe())
    return said


def _warnings(held: Dataset, estimates: Estimates, overlap: Overlap) -> list[str]:
    said = []
    if name := estimates.disagreeing:
        said.append(
            f"The estimators disagree sharply: {NAMES['fqe']} gives {estimates.found['fqe'].value:.3g} and "
            f"{NAMES[name]} {estimates.found[name].value:.3g}. Claims that rest on the model are withdrawn."
        )
    if overlap.unseen_decisions > THIN_SHARE:
        said.append(
            f"Poor overlap: {overlap.unseen_decisions:.0%} of the policy's decisions never occur in the "
            "episodes that judge it, which widens the interval."
        )
    elif overlap.effective_rows < min(THIN_ROWS, held.rows / 4):
        said.append(
            f"Poor overlap: the effective sample size is {overlap.effective_rows:.0f} of {held.rows:,} rows."
        )
    size = overlap.effective_episodes
    if size is not None and size < UNEVEN_EPISODES * held.episodes and estimates.headline not in MODELLED:
        said.append(
            f"Importance weights are uneven: the effective sample size is {size:,.0f} of "
            f"{held.episodes:,} episodes."
        )
    return said
