"""From estimates, bounds and checks to the one word that is claimed."""

from dataclasses import dataclass, field, replace
from typing import Literal

from surefoot.core.notes import Note
from surefoot.diagnostics.result import Check
from surefoot.ope.assessment import Assessment, JudgedBy
from surefoot.ope.bounds.certification import Certification, Guarantee
from surefoot.ope.estimate import Interval
from surefoot.ope.estimators import MODELLED, NAMES
from surefoot.ope.nuisance.interface import NoEstimateError
from surefoot.ope.sensitivity import critical_gamma

Verdict = Literal["certified", "likely", "unproven", "worse"]
THIN_ROWS, THIN_SHARE = 30, 0.05
UNBALANCED = 0.25
"""In standard deviations of a column: the usual limit in matching studies (Stuart 2010)."""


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
    judged_by: JudgedBy
    episodes: int
    value: Interval
    gain: Interval
    guarantee: Guarantee
    estimator: str
    estimators: dict[str, Interval]
    overlap: Overlap
    balance: Check
    confounding: float | None = None
    """The odds ratio of a hidden confounder that would erase the gain."""
    notes: list[Note] = field(default_factory=list)

    def as_losses(self) -> "Judgement":
        """In the user's units, where the rewards were losses and were negated. A gain stays positive."""
        bound = None if self.guarantee.value is None else 0.0 - self.guarantee.value
        estimators = {name: -interval for name, interval in self.estimators.items()}
        return replace(
            self, value=-self.value, guarantee=replace(self.guarantee, value=bound), estimators=estimators
        )


def judge(assessment: Assessment, delta: float) -> Judgement:
    """Raises NoEstimateError where there is no figure to show."""
    context, (value, gain) = assessment.context, assessment.intervals(delta)
    estimates, balance = assessment.estimates, _balance(assessment)
    if balance.failed and (value.low <= context.task.bounds[0] or value.high >= context.task.bounds[1]):
        raise NoEstimateError(
            "the policy leads to cases so unlike the logged ones that its value could be anything"
        )
    markov = context.broken == "nothing" and not estimates.disagreeing
    allowed = may_claim(assessment, balance)
    certification = Certification.of(assessment, markov)
    guarantee = certification.guarantee(delta)
    if guarantee.value is not None and guarantee.value > value.high:
        guarantee, allowed = (
            Guarantee(None, why_not="the bound and the estimate contradict each other"),
            False,
        )
    elif guarantee.value is not None and guarantee.value > value.estimate:  # lowering a bound keeps it true
        guarantee = replace(guarantee, value=value.estimate)
    rewards = context.log.reward_spans.both
    rounding = 1e-7 * max(abs(context.logged.value), -rewards.least, rewards.most)
    verdict: Verdict = "unproven"
    if allowed and gain.low > rounding:
        verdict = (
            "certified"
            if guarantee.value is not None and certification.margin(delta) > rounding
            else "likely"
        )
    elif allowed and gain.high < -rounding:
        verdict = "worse"
    weights, shown = estimates.nuisances.weights, estimates.found if context.settings.all_estimators else {}
    overlap = Overlap(weights.effective_rows, estimates.effective_episodes, estimates.unseen_share)
    exposed = verdict in ("certified", "likely") and markov
    return Judgement(
        verdict=verdict,
        judged_by=assessment.judged_by,
        episodes=estimates.episodes,
        value=value,
        gain=gain,
        guarantee=guarantee,
        estimator=estimates.headline,
        estimators={
            name: value if name == estimates.headline else shown[name].interval(delta, context.task.bounds)
            for name in NAMES
            if name in shown
        },
        overlap=overlap,
        balance=balance,
        confounding=critical_gamma(gain.estimate, weights.exposure, weights.exposed) if exposed else None,
        notes=[
            *_assumptions(assessment),
            *(certification.assumptions() if guarantee.value is not None else []),
            *_warnings(assessment, overlap),
            *[Note.warning("balance", balance.message)] * balance.failed,
        ],
    )


def may_claim(assessment: Assessment, balance: Check) -> bool:
    """The one rule: a gain or a loss is claimed only by an estimator that needs nothing that a check took
    away.
    """
    context, estimates = assessment.context, assessment.estimates
    if context.broken == "comparison" or any(note.withdraws_claim for note in context.log.notes):
        return False
    if estimates.headline in MODELLED:
        return context.broken == "nothing" and not (estimates.disagreeing or balance.failed)
    return context.log.has_propensities or context.broken != "ignorability"


def _balance(assessment: Assessment) -> Check:
    estimates = assessment.estimates
    if (worst := estimates.nuisances.imbalance) is None or estimates.headline not in MODELLED:
        return Check(
            "untested", "The estimate does not rest on fitted weights, so there is no balance to check."
        )
    if worst.size <= UNBALANCED + 2 / worst.effective_rows**0.5:
        return Check(
            "passed", "Once weighted, the logged rows look like the cases that the policy would meet."
        )
    message = (
        f"The policy leads to cases that the log hardly shows: even after "
        f'weighting, "{worst.column}" differs by '
        f"{worst.size:.2f} standard deviations. Its value there is extrapolated, so nothing is claimed."
    )
    return Check("failed", message, breaks="model", cause="weights", columns=[worst.column])


def _assumptions(assessment: Assessment) -> list[Note]:
    context, modelled, said = assessment.context, assessment.estimates.headline in MODELLED, {}
    if modelled:
        said["markov"] = "The state holds all that matters for what happens next (it is Markov)."
    if modelled or not context.log.has_propensities:
        said["ignorability"] = (
            "Nothing outside the state swayed both the logged decisions and their outcomes."
        )
    if context.log.has_propensities:
        said["propensities"] = "The logged propensities are the true chances of the logged actions."
    if assessment.estimates.nuisances.endless:
        said["endless"] = (
            f"The policy is never seen to end an episode, so value counts "
            f"{context.task.ranges.horizon:,} steps, "
            "the longest episode in the log."
        )
    return [Note.assumption(*each) for each in said.items()]


def _warnings(assessment: Assessment, overlap: Overlap) -> list[Note]:
    estimates, said = assessment.estimates, {}
    if name := estimates.disagreeing:
        said["disagreement"] = (
            f"The model and {NAMES[name]} disagree sharply, so claims that rest on the model are withdrawn."
        )
    if overlap.unseen_decisions > THIN_SHARE:
        said["unseen"] = (
            f"Poor overlap: {overlap.unseen_decisions:.0%} of the policy's decisions never occur in the "
            "episodes that judge it, which widens the interval."
        )
    elif overlap.effective_rows < min(THIN_ROWS, assessment.log.rows / 4):
        said["thin"] = (
            f"Poor overlap: the effective sample size is {overlap.effective_rows:.0f} "
            f"of {assessment.log.rows:,} rows."
        )
    return [Note.warning(*each) for each in said.items()]
