"""Which episodes teach a policy and which judge it: a holdout where a proof is within reach, or cross-
fitting.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from surefoot.budget.frontier import Frontier
from surefoot.budget.saving import learn_within
from surefoot.core.parallel import THREADS, fit_in_threads
from surefoot.core.settings import Settings
from surefoot.core.validation import SurefootError
from surefoot.data.hashing import HashSplit, Purpose
from surefoot.data.log import Dataset
from surefoot.data.sketch import LogSketch
from surefoot.data.splitting import Holdout, KFold, Split, as_judged, order_matters
from surefoot.learners.interface import Learned
from surefoot.learners.registry import Recipe, learn
from surefoot.ope.assessment import Assessment
from surefoot.ope.bounds.certification import MIN_FOR_RANGE, Certification, why_no_proof
from surefoot.ope.context import EvaluationContext
from surefoot.ope.nuisance.interface import NoEstimateError
from surefoot.policy import PolicyMetadata, PolicyTable

HoldoutOption = float | Literal["auto"]
MAX_SHARE = 0.5
"""No more is ever held out, so the other half may be looked at to decide how much."""
MIN_SHARE, MIN_HELD_OUT = 0.2, 500
MAX_PILOT_EPISODES = 50_000
MAX_GROWTH = 0.3
"""Of the pilot's gain. Where there is none, flattery promises none."""
SPARE, LEAST_SPARE, DEAR_SHARE = 3.0, 1.25, 0.38
"""The pilot's need is rough, and is enough only half the time. So thrice as many are held out while that
is under DEAR_SHARE of the log; beyond it each costs the policy more, and a quarter more must do."""
LARGE_ROWS, LARGE_SHARE = 1_500_000, 0.25
"""Past this size a policy gains little from the last quarter, and cross-fitting would treble the work."""


def context_for(log: Dataset, settings: Settings) -> EvaluationContext:
    log = as_judged(log, settings.gamma, settings.horizon)
    if settings.minimize:
        log = log.each(lambda part: replace(part, reward=0.0 - part.reward))
    return EvaluationContext(log, settings)


@dataclass(frozen=True, eq=False)
class Trainer:
    """Learns by one recipe from any part of the context's log."""

    context: EvaluationContext
    recipe: Recipe
    _frontiers: dict[tuple[int, int], Frontier] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        if self.max_cost is not None and self.context.log.roles.cost is None:
            raise SurefootError(
                f"--max-cost needs --cost, the column of {self.context.log.name} that it limits"
            )

    @property
    def max_cost(self) -> float | None:
        return self.recipe.options["max_cost"]

    def learn(self, log: Dataset, sketch: LogSketch | None = None) -> Learned:
        """Raises SurefootError if no policy could keep to the budget."""
        if self.max_cost is None:
            return learn(log, self._settled, self.context.settings, self._metadata(sketch))
        learned = learn_within(self.frontier(log), self.max_cost)
        return replace(learned, policy=learned.policy.with_metadata(trained_on=sketch))

    def table(self, log: Dataset) -> PolicyTable:
        """Where a part of the log cannot keep to the budget, it gives its cheapest policy."""
        if self.max_cost is not None:
            return self.frontier(log).within(self.max_cost).table
        return self.learn(log).policy.tabulate(self.context.log.states)

    def frontier(self, log: Dataset) -> Frontier:
        """It is kept for those episodes, as its policies serve other budgets too."""
        key = log.episodes, log.total(lambda part: int(part.episode_key.sum()))
        if key not in self._frontiers:
            self._frontiers[key] = Frontier(log, self._settled, self.context.settings, self._metadata(None))
        return self._frontiers[key]

    def cross_fit(self, saved: PolicyTable) -> Assessment | None:
        """Each fold is judged by a policy that never saw it."""
        context, log = self.context, self.context.log
        if context.folds.count < 2:
            return None
        threads = 1 if log.is_large else THREADS
        policies = tuple(fit_in_threads(self.table, context.folds.training_sets(log), threads))
        return Assessment(context, log, policies, learned=True, saved=saved)

    def split(self, holdout: HoldoutOption, delta: float) -> Split | None:
        """None to cross-fit."""
        share = self._automatic_share(delta) if holdout == "auto" else float(holdout)
        return (
            None
            if share is None
            else next(Holdout(share, self.context.settings.seed).splits(self.context.log))
        )

    def _metadata(self, sketch: LogSketch | None) -> PolicyMetadata:
        whole, settings = self.context.log, self.context.settings
        return PolicyMetadata.of(whole, self._settled.method, settings.gamma, settings.horizon, sketch)

    @cached_property
    def _settled(self) -> Recipe:
        """Every part is learned from in the way that suits the whole."""
        return self.recipe.with_method(self.recipe.method_for(self.context.log))

    def _automatic_share(self, delta: float) -> float | None:
        log = self.context.log
        if order_matters(log):
            return MAX_SHARE
        if why_no_proof(self.context, log) is None and (needed := self._needed_for_proof(delta)):
            return needed
        return LARGE_SHARE if log.rows > LARGE_ROWS / (1 if self.context.tabular else 3) else None

    def _needed_for_proof(self, delta: float) -> float | None:
        """The share to hold out, by a rehearsal on episodes that will train whatever it shows."""
        context, log, seed = self.context, self.context.log, self.context.settings.seed
        if log.episodes < 4 * MIN_FOR_RANGE:
            return None
        pilot = log.only(HashSplit.of(log, MAX_SHARE, Purpose.HOLDOUT, seed).others)
        if pilot.episodes > MAX_PILOT_EPISODES:
            pilot = pilot.only(HashSplit.of(pilot, MAX_PILOT_EPISODES / pilot.episodes, Purpose.SAMPLE, seed))
        rehearsal = context.rehearsal_on(pilot)
        halves = [self._rehearse(rehearsal, half, delta) for half in KFold.of(pilot, seed, 2).splits(pilot)]
        gain, below, above = np.mean(halves, axis=0)
        # Both margins shrink as 1/√n, and the logged side will have every episode.
        if not (room := gain - above * (pilot.episodes / log.episodes) ** 0.5) > 0:
            return None
        if (needed := pilot.episodes / 2 * (below / room) ** 2 / log.episodes) > MAX_SHARE:
            return None
        wanted = max(min(SPARE * needed, DEAR_SHARE), LEAST_SPARE * needed)
        # With far more episodes than the pilot, a policy dares rarer actions. The holdout must show them.
        least = DEAR_SHARE if log.episodes * MAX_SHARE > MAX_PILOT_EPISODES else MIN_SHARE
        return round(float(min(max(wanted, least, MIN_HELD_OUT / log.episodes), MAX_SHARE)), 2)

    def _rehearse(
        self, rehearsal: EvaluationContext, half: Split, delta: float
    ) -> tuple[float, float, float]:
        """The gain to be expected, and the margins under the policy's value and over the logged one."""
        table, logged = self.table(half.train), rehearsal.logged.value
        assessment = Assessment(rehearsal, half.test, (table,), learned=True)
        if not (certification := Certification.of(assessment, markov=True)).evidence:
            return 0.0, 0.0, 0.0
        try:
            value = rehearsal.model_of(half.test).value_in_sample(table)
            flattery = rehearsal.model_of(half.train).value_in_sample(table) - value
        except NoEstimateError:
            return 0.0, 0.0, 0.0
        # A policy falls short of the best by half its flattery, and the real one will learn from far more.
        growth = min(max(flattery / 4, 0), MAX_GROWTH * max(value - logged, 0))
        return (
            value - logged + growth,
            value - certification.floor(delta),
            certification.ceiling(delta) - logged,
        )
