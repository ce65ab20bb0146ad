"""The next round of data: to show a gain that seems to be there, or to look for one."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from surefoot.core.arrays import Floats, Ints, group_sum
from surefoot.core.progress import announce
from surefoot.data.counting import count_transitions
from surefoot.design.exploration import PooledModel
from surefoot.design.gain import GainEstimate, Teaching
from surefoot.design.power import Occupancy, ReplayPower
from surefoot.design.sizing import PowerAnalysis, two_digits
from surefoot.design.trials import IntervalPower, WeightedPower
from surefoot.diagnostics.overlap import THIN
from surefoot.ope.assessment import Assessment
from surefoot.ope.bounds.certification import why_no_proof
from surefoot.ope.context import EvaluationContext
from surefoot.ope.nuisance.interface import NoEstimateError
from surefoot.ope.verdict import Verdict

Aim = Literal["auto", "certify", "explore"]
Outlook = Literal["certified", "likely", "promising", "unclear", "no gain", "blocked"]

SHOWS = 1.645
"""Standard errors by which a gain must clear 0 to be worth a trial."""
CHANCES = (0.5, 0.1, 0.9)
"""That the gain exceeds the size behind the forecast, and those behind the two ends of its 80% range."""
SMALL_GAIN, SMALL_FITTED_GAIN = 0.1, 0.03
"""As shares of the spread of returns. Where states do not recur, no count shows that enough has been tried,
so the log must be large enough to pin the gain down more closely."""
FEW_THIN_PAIRS = 0.02
SPARE = 2
"""The default budget is this many times the forecast, which is enough only about half the time."""
MAX_EPSILON = 0.5
"""Exploring makes one random decision an episode, but leaves half to the policy, which they also judge."""
MAX_PAIRS = 5_000_000
"""Beyond this many states times actions, no plan is made pair by pair."""


@dataclass(frozen=True)
class Needed:
    """New episodes for an even chance of the target verdict. None stands for more than any number."""

    episodes: int | None
    low: int | None
    high: int | None
    as_today: int | None = None
    """For `likely`: how many would do with no plan, under today's practice alone."""


class PairPlan(NamedTuple):
    """For each allowed pair: the rows that the log has, and those that the planned episodes should add."""

    state: Ints
    action: Ints
    logged_rows: Floats
    planned_rows: Floats
    exploring: Floats | None
    """The probability of the pair's action, if the round explores."""


@dataclass(frozen=True, eq=False)
class Design:
    outlook: Outlook
    aim: Aim
    why_no_proof: str | None
    """If there is a reason, the round aims at `likely`."""
    prospect: GainEstimate | None
    needed: Needed | None
    planned_episodes: int
    usual_episodes: int
    pairs: PairPlan | None
    epsilon: float
    """The chance of a uniformly random action, where a round explores states that do not recur."""


def design_round(
    assessment: Assessment, learn: Teaching, verdict: Verdict, budget: int | None, aim: Aim
) -> Design:
    """`assessment` cross-fits the policy that `learn` gives, and `verdict` is what `fit` says today."""
    context = assessment.context
    log, why_not = context.log.whole(), why_no_proof(context, context.log)
    counted = context.tabular and len(log.states) * len(log.actions) <= MAX_PAIRS
    ground = PooledModel.of(log, context.task.timing) if counted else None
    try:
        prospect = GainEstimate.of(assessment, learn)
    except NoEstimateError:
        prospect = None
    outlook = _outlook(context, prospect, ground, verdict, provable=why_not is None)
    shows = outlook in ("certified", "likely", "promising")
    if aim == "auto":
        aim = "certify" if shows else "explore"
    dithers = aim == "explore" and not counted
    epsilon = min(log.episodes / log.rows, MAX_EPSILON) if dithers else 0.0

    announce("Forecasting")
    assert assessment.saved is not None
    traffic = Occupancy.of(log, assessment.saved, context.task) if context.tabular else None
    power = prospect and _power(assessment, prospect, traffic, epsilon, provable=why_not is None)
    needed, hopeful = None, outlook == "unclear" and (aim == "certify" or dithers)
    if prospect and power and prospect.gain > 0 and (outlook in ("likely", "promising") or hopeful):
        as_today = _as_today(assessment, prospect) if why_not and outlook != "likely" else None
        median, low, high = (power.episodes(prospect.if_real(chance)) for chance in CHANCES)
        needed = Needed(median, low, high, as_today)
    if budget is None:
        wanted = SPARE * needed.episodes if needed and needed.episodes and aim == "certify" else log.episodes
        budget = 0 if outlook in ("certified", "no gain", "blocked") else wanted

    size, share = budget or log.episodes, 0.0
    if aim == "certify" or dithers:
        share = power.best_usual_share(size) if power else 0.5
    planned, pairs = budget - round(share * budget), None
    if ground and traffic:
        exploring = ground.explorer(size) if aim == "explore" else None
        visits = (
            _pooled(context, traffic, ground) if exploring is None else ground.rows_per_episode(exploring)
        )
        pairs = PairPlan(ground.model.state, ground.model.action, ground.rows, planned * visits, exploring)
    return Design(outlook, aim, why_not, prospect, needed, planned, budget - planned, pairs, epsilon)


def _outlook(
    context: EvaluationContext,
    prospect: GainEstimate | None,
    ground: PooledModel | None,
    verdict: Verdict,
    provable: bool,
) -> Outlook:
    log = context.log.whole()
    if verdict == "certified":
        return "certified"
    if verdict == "likely" and not provable:
        return "likely"
    failed = context.checks["markov"].failed or context.checks["drift"].failed
    unmendable = context.broken != "nothing" and not log.has_propensities
    if failed or unmendable or any(note.withdraws_claim for note in log.notes):
        return "blocked"
    if prospect is None:
        return "unclear"
    rounding = 1e-7 * float(np.abs(log.reward).max())
    if prospect.gain > SHOWS * prospect.error + rounding:
        return "promising"
    spread = float(context.practice.whole().returns(context.task.gamma).std())
    if ground:
        most, small = prospect.gain, SMALL_GAIN
        tried = np.mean(ground.rows < THIN) <= FEW_THIN_PAIRS
    else:
        most, small = max(prospect.gain, 0), SMALL_FITTED_GAIN
        tried = np.bool_(context.checks["overlap"].status == "passed")
    return "no gain" if tried and most + SHOWS * prospect.error <= small * spread + rounding else "unclear"


def _power(
    assessment: Assessment, prospect: GainEstimate, traffic: Occupancy | None, epsilon: float, provable: bool
) -> PowerAnalysis:
    if not provable:
        return IntervalPower(assessment, epsilon)
    if traffic:
        return ReplayPower(assessment.context, traffic)
    return WeightedPower(assessment, epsilon, prospect.gain)


def _as_today(assessment: Assessment, prospect: GainEstimate) -> int | None:
    """Every episode then teaches and judges, and the margin under the gain narrows as 1/√n."""
    try:
        gain = assessment.intervals(assessment.context.settings.delta)[1]
    except NoEstimateError:
        return None
    growth = ((gain.estimate - gain.low) / prospect.if_real(0.5)) ** 2 - 1
    return two_digits(assessment.log.episodes * max(growth, 0.25))  # a smaller step is only another look


def _pooled(context: EvaluationContext, traffic: Occupancy, ground: PooledModel) -> Floats:
    """The rows that one episode adds to each allowed pair, over all phases."""
    log, model = context.log, ground.model
    pairs = np.concatenate([np.unique(counts.pair) for counts in count_transitions(log, context.task.timing)])
    rows = group_sum(pairs, traffic.logged, len(log.states) * len(log.actions))
    return rows[model.state * len(log.actions) + model.action]
