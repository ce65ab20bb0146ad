"""A log under test, with the two ways to compare like rows with like."""

from functools import cached_property

from surefoot.core.arrays import Floats, Ints, distinct
from surefoot.core.task import TimeStructure
from surefoot.data.log import Log
from surefoot.data.state_kind import needs_features
from surefoot.diagnostics.covariance import Candidate
from surefoot.diagnostics.independence import ConditionalIndependenceTest, clusters_of, combine
from surefoot.diagnostics.regressions import StateRegressions
from surefoot.regress.mars import standardised

ROWS_PER_STATE = 20
"""With so many, rows of the very same state can be compared, whatever its columns are."""


class Subject:
    def __init__(self, log: Log, timing: TimeStructure, seed: int) -> None:
        self.log, self.timing, self.seed = log, timing, seed
        self.regressions = StateRegressions(log, timing, seed)

    @cached_property
    def pair(self) -> Ints:
        return combine(self.log.state, self.log.action, self.timing.phase(self.log.step))

    @cached_property
    def exact(self) -> ConditionalIndependenceTest | None:
        """The test that needs no model, where states recur."""
        recur = self.log.rows >= ROWS_PER_STATE * len(distinct(self.log.state))
        return (
            ConditionalIndependenceTest(self.log, self.pair)
            if recur or not needs_features(self.log)
            else None
        )

    @property
    def tested(self) -> Log:
        """The episodes that `trend_p_value` is about."""
        return self.regressions.log if self.exact is None else self.log

    def trend_p_value(self, trait: Floats | Ints) -> float:
        """For "no outcome rises or falls with this `trait` of each episode"."""
        by_row = 1.0 * trait[self.tested.episode]
        if self.exact is not None:
            return self.exact.trend_p_value(by_row, clusters_of(self.log)) if self.exact.testable else 1.0
        fits = self.regressions
        found = fits.predicts_outcomes([Candidate("", standardised(by_row))], fits.across)
        return found[0].p_value if found else 1.0
