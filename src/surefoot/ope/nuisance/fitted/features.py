"""Learning the features of Q, and the behaviour policy, once for all folds, steps and target policies.

    Q(s, a) = φ(s)·θ₀ + c(a)·θ₁ + Σⱼ cⱼ(a)·χ(s)·θⱼ,

where χ is the part of φ most likely to modify an action's effect. φ holds whatever predicts the outcome or
the action, as in double selection (Belloni, Chernozhukov and Hansen 2014).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from surefoot.core.arrays import Bools, Floats, Ints
from surefoot.core.settings import Models
from surefoot.ope.nuisance.fitted.actions import ActionCodes
from surefoot.ope.nuisance.fitted.basis import Block, Columns, numbered, stacked
from surefoot.ope.nuisance.fitted.behaviour import Behaviour, calibrated_behaviour
from surefoot.ope.nuisance.fitted.boosting import boosted_out_of_fold
from surefoot.ope.nuisance.fitted.cases import Cases
from surefoot.ope.nuisance.fitted.ridge import prior_variances, ridge_inverse, sums_by_fold

MAX_BOOSTED_ROWS = 60_000
LOOK_AHEAD = 0.97
"""The most discount for the rough value of the behaviour policy that features are chosen to predict."""
MAX_EFFECTS, RATIO_FEATURES = 4, 12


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


@dataclass(frozen=True, eq=False)
class FeatureLearner:
    columns: Columns
    codes: ActionCodes
    gamma: float
    fold: Ints
    """Of each case."""
    folds: int
    teaches: Bools
    """Whether each row may be learned from."""
    models: Models

    def learn(self) -> Features:
        columns, codes, cases, rows = self.columns, self.codes, self.codes.cases, self._rows
        additive, _, family = stacked(columns.additive, columns.dtype)
        target, surprise = self._behaviour_targets(additive)
        effects = self._standardised(surprise[:, None] * codes.of_rows[:, : min(codes.slopes, MAX_EFFECTS)])
        goes_on, actions = bool((cases.following >= 0).any()), self._standardised(codes.summaries)
        outcomes = self._standardised(np.column_stack([cases.reward] + [surprise] * goes_on))
        effects = effects if codes.slopes else 0 * outcomes[:, :1]
        learned = [
            self._flexible(outcomes, self.models.outcome),
            self._flexible(effects, None),
            self._flexible(actions[:, : 1 if len(codes.shares) == 2 else None], None),
        ]
        targets = self._standardised(np.column_stack([outcomes, target, effects, actions]))[rows]
        residuals, relevance = self._additive_fit(additive[rows], targets)
        products, shares = columns.products(residuals, rows)
        relevance = relevance + shares + 0.02 * (relevance.max() + 1 / len(rows))
        both = np.column_stack([outcomes[:, :1], actions[:, -1:]])
        means = columns.label_means(self._padded(both), self._padded(self.teaches), self.fold, self.folds)
        blocks = [*columns.additive, products, columns.kernel(relevance, rows)]
        blocks += [Block.each_alone(values) for values in (*learned, means)]
        state, group, family = stacked(blocks, columns.dtype)
        modifiers = self._modifiers(blocks, relevance)
        behaviour, action_variances = self._behaviour(state, group, family)
        main = np.arange(codes.of_rows.shape[1]).clip(0, 0 if codes.amounts is None else 2)
        slopes = np.tile(group[modifiers], codes.slopes), np.tile(family[modifiers], codes.slopes)
        group = np.concatenate([group, main + group.max() + 1, slopes[0] + group.max() + 4])
        family = np.concatenate([family, 0 * main + family.max() + 1, slopes[1] + family.max() + 2])
        group, family = (numbered([numbers])[0] for numbers in (group, family))
        return Features(cases, codes, state, modifiers, group, family, target, action_variances, behaviour)

    @cached_property
    def _rows(self) -> Ints:
        rows = np.flatnonzero(self.teaches)
        return rows[:: len(rows) // MAX_BOOSTED_ROWS + 1]

    def _padded(self, values: Any) -> Floats:
        """With zeros for the cases that have no row."""
        return np.concatenate([values, np.zeros((len(self.fold) - len(values), *values.shape[1:]))])

    def _standardised(self, targets: Floats) -> Floats:
        taught = targets[self._rows]
        spread = taught.std(axis=0)
        varies = spread > 1e-9 * np.abs(taught).max(axis=0)
        return (targets - taught.mean(axis=0)) * varies / np.where(varies, spread, 1)

    def _behaviour_targets(self, additive: Floats) -> tuple[Floats, Floats]:
        """r + γV(s′), and that less V(s), where V is the behaviour policy's, by additive LSTD."""
        cases, rows = self.codes.cases, self._rows[self.codes.cases.censoring_weight[self._rows] > 0]
        gamma, here = min(self.gamma, LOOK_AHEAD), additive[rows]
        change = here - gamma * cases.next_values(additive, rows) if (cases.following >= 0).any() else here
        system = (here.T @ change).astype(np.float64) + np.diag(
            np.append(1e-6, np.full(here.shape[1] - 1, 3))
        )
        values = additive @ np.linalg.solve(system, cases.reward[rows] @ here).astype(additive.dtype)
        target = cases.reward + gamma * cases.next_values(values)
        target = np.where(cases.censoring_weight > 0, target, values[: cases.rows])
        return target, target - values[: cases.rows]

    def _flexible(self, targets: Floats, regressor: Any) -> Floats:
        """Out-of-fold predictions from boosted trees, or from the user's own regressor."""
        taught = np.zeros(len(self.fold), dtype=np.bool_)
        taught[self._rows] = True
        if regressor is None:
            return boosted_out_of_fold(
                self.columns.ranks, self._padded(targets), taught, self.fold, self.folds
            )
        return np.column_stack([self._plugged_in(regressor, target, "predict") for target in targets.T])

    def _plugged_in(self, model: Any, target: Floats | Ints, method: str) -> Floats:
        from sklearn.base import clone

        inputs, rows = np.column_stack([block.values for block in self.columns.additive[1::2]]), self._rows
        found = np.zeros((len(inputs), 1 if method == "predict" else len(self.codes.shares)))
        for fold in np.unique(self.fold):
            training, own = rows[self.fold[rows] != fold], np.flatnonzero(self.fold == fold)
            if len(np.unique(target[training])) > 1:
                fitted = clone(model, safe=False).fit(inputs[training], target[training])
                places = np.zeros(1, dtype=np.int64) if method == "predict" else fitted.classes_
                found[np.ix_(own, places)] = getattr(fitted, method)(inputs[own]).reshape(len(own), -1)
        return found

    def _additive_fit(self, additive: Floats, targets: Floats) -> tuple[Floats, Floats]:
        """The residuals of a light ridge, and the share of the targets that each column explains."""
        gram, (_, linear, splines, _) = (additive.T @ additive).astype(np.float64), self.columns.additive
        inverse = ridge_inverse(gram, np.append(1e3, np.full(len(gram) - 1, 0.1)))
        weights = inverse @ (additive.T @ targets.astype(additive.dtype))
        residuals = targets - additive @ weights.astype(additive.dtype)
        column = np.concatenate([[-1], linear.group, splines.group])
        relevance, noise = np.zeros(len(linear.group)), residuals.var(axis=0)
        for number in linear.group:
            own = np.flatnonzero(column == number)
            spread = gram[np.ix_(own, own)] - np.outer(gram[0, own], gram[0, own]) / gram[0, 0]
            explained = ((spread @ weights[own]) * weights[own]).sum(axis=0) - 1.5 * len(own) * noise
            relevance[number] = explained.clip(0).max() / len(targets)
        return residuals, relevance

    def _modifiers(self, blocks: list[Block], relevance: Floats) -> Ints:
        """The learned features, then the columns and the smoothest terms, as many as the rows can bear."""
        rank = np.argsort(np.argsort(-relevance)) / len(relevance)
        _, linear, splines, labels, products, kernel, *learned = (np.arange(len(b.group)) for b in blocks)
        term = splines - np.searchsorted(blocks[2].group, blocks[2].group)
        priority: list[Any] = [
            [np.inf],
            rank[linear],
            1 + 2 * rank[blocks[2].group] + term / 3,
            np.inf + labels,
        ]
        priority += [1.5 + products / 8, 1 + kernel / 16, *(0 * own - 1 for own in learned)]
        order = np.argsort(priorities := np.concatenate(priority), kind="stable")
        most = int(np.clip(2.5 * len(self._rows) ** 0.5, 40, 400)) // max(self.codes.slopes, 1)
        return np.sort(order[np.isfinite(priorities[order])][:most])

    def _behaviour(self, state: Floats, group: Ints, family: Ints) -> tuple[Behaviour, Floats]:
        codes, rows = self.codes, self._rows
        mean, fold = codes.summaries[rows].mean(axis=0), self.fold[rows]
        taught, targets = state[rows], codes.summaries[rows] - mean
        grams = sums_by_fold(taught, np.ones(len(rows)), fold, self.folds)
        moments = sums_by_fold(taught, np.ones(len(rows)), fold, self.folds, targets)
        gram, moment = grams.sum(axis=0), moments.sum(axis=0)
        variances = prior_variances(gram, moment, (targets**2).sum(axis=0), group, family)
        predicted = np.empty((len(state), len(mean)))
        for number in range(self.folds):
            weights = ridge_inverse(gram - grams[number], variances) @ (moment - moments[number])
            predicted[self.fold == number] = mean + state[self.fold == number] @ weights.astype(state.dtype)
        behaviour = calibrated_behaviour(codes, predicted, rows)
        if self.models.propensity is not None:
            found = self._plugged_in(self.models.propensity, codes.cases.action, "predict_proba")
            found += 1e-6 * codes.shares
            behaviour = behaviour._replace(probabilities=found / found.sum(axis=1, keepdims=True))
        return behaviour, variances
