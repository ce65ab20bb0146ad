"""The features of Q, which serve all folds, steps and target policies.

    Q(s, a) = φ(s)·θ₀ + c(a)·θ₁ + Σⱼ cⱼ(a)·χ(s)·θⱼ,

where χ is the part of φ most likely to modify an action's effect. φ holds whatever predicts the outcome or
the action, as in double selection (Belloni, Chernozhukov and Hansen 2014).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from surefoot.core.arrays import Floats, Ints
from surefoot.ope.nuisance.fitted.actions import ActionCodes
from surefoot.ope.nuisance.fitted.behaviour import Behaviour
from surefoot.ope.nuisance.fitted.cases import Cases


@dataclass(frozen=True, eq=False)
class Features:
    cases: Cases
    codes: ActionCodes
    state: Floats
    """(cases, features): φ."""
    modifiers: Ints
    """The places of χ in φ."""
    group: Ints
    family: Ints
    target: Floats
    """r + γV(s′) of each row under the behaviour policy, roughly. Priors are fitted to it."""
    action_variances: Floats
    """The prior variances of φ as a predictor of the action."""
    behaviour: Behaviour

    @cached_property
    def of_rows(self) -> Floats:
        return self.at(self.codes.of_rows, slice(0, self.cases.rows))

    def at(self, codes: Floats, cases: slice | Ints = slice(None)) -> Floats:
        """(cases, features) for actions with those codes, or mixtures with those mean codes."""
        codes, modifiers = codes.astype(self.state.dtype), self._modifiers[cases]
        slopes = [modifiers * code[:, None] for code in codes.T[: self.codes.slopes]]
        return np.concatenate([self.state[cases], codes, *slopes], axis=1)

    def values(self, weights: Floats, codes: Floats, cases: slice = slice(None)) -> Floats:
        """`at(codes, cases) @ weights`, without the matrix."""
        level, main, slopes = np.split(weights.astype(self.state.dtype), self._ends(codes))
        effects = self._modifiers[cases] @ slopes.reshape(self.codes.slopes, len(self.modifiers)).T
        changing = np.einsum("cj,cj->c", effects, codes[:, : self.codes.slopes])
        return self.state[cases] @ level + codes @ main + changing

    def moments(self, mass: Floats, codes: Floats, cases: slice = slice(None)) -> Floats:
        """`mass @ at(codes, cases)`, without the matrix."""
        narrow = mass.astype(self.state.dtype)
        slopes = (codes[:, : self.codes.slopes].T * narrow).astype(narrow.dtype) @ self._modifiers[cases]
        return np.concatenate([narrow @ self.state[cases], mass @ codes, slopes.ravel()])

    @cached_property
    def _modifiers(self) -> Floats:
        return self.state[:, self.modifiers]

    def _ends(self, codes: Floats) -> list[int]:
        return [self.state.shape[1], self.state.shape[1] + codes.shape[1]]
