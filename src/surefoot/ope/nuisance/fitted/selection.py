"""Choosing the features of Q, and fitting the behaviour policy, from the rows that may teach."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from surefoot.core.arrays import Bools, Floats, Ints, factorize
from surefoot.core.settings import Models
from surefoot.ope.nuisance.fitted.actions import ActionCodes
from surefoot.ope.nuisance.fitted.basis import Block, Columns, bends, stacked
from surefoot.ope.nuisance.fitted.behaviour import Behaviour, calibrated_behaviour
from surefoot.ope.nuisance.fitted.features import Features
from surefoot.ope.nuisance.fitted.ridge import prior_variances, ridge_inverse, sums_by_fold

MAX_ROWS = 60_000
"""Features are chosen on at most this many rows. All rows then fit their coefficients."""
LOOK_AHEAD = 0.97
"""The most discount for the rough value of the behaviour policy that features are chosen to predict."""
MAX_EFFECTS = 4
MIN_ROWS_FOR_TREES = 1_000
"""With fewer, trees cannot place a jump, and the sampling error dwarfs the bias from missing it."""
FAINT = 0.2
"""A feature is dropped if, under its prior, all the rows would show less signal in it than this
much noise.
"""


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
        columns, codes, rows = self.columns, self.codes, self._rows
        additive = stacked(columns.additive, columns.dtype)[0]
        target, surprise = self._behaviour_targets(additive)
        goes_on = bool((codes.cases.following >= 0).any())
        outcomes = self._standardised(np.column_stack([target] + [codes.cases.reward] * goes_on))
        effects = self._standardised(surprise[:, None] * codes.of_rows[:, : min(codes.slopes, MAX_EFFECTS)])
        actions = self._standardised(codes.summaries)
        relevance = self._relevance(additive[rows], np.column_stack([outcomes, effects, actions])[rows])
        blocks, relevance = self._blocks(outcomes, actions[:, -1], relevance)
        state, group, family = stacked(blocks, columns.dtype)
        grams = sums_by_fold(state[rows], np.ones(len(rows)), self.fold[rows], self.folds)
        level, variances = self._out_of_fold(state, grams, group, family, outcomes[rows])
        mean = codes.summaries[rows].mean(axis=0)
        usual, action_variances = self._out_of_fold(state, grams, group, family, codes.summaries[rows] - mean)
        indices = np.column_stack([level[:, 0], usual[:, -1] / max(codes.summaries[rows, -1].std(), 0.01)])

        gram, modifiers = grams.sum(axis=0), self._modifiers(blocks, relevance)
        signal = (variances + action_variances) * (np.diag(gram) - gram[0] ** 2 / gram[0, 0])
        kept = np.union1d(np.append(0, modifiers), np.flatnonzero(signal > FAINT))
        last = [Block(state[:, kept], group[kept]), Block.each_alone(indices), bends(indices)]
        if codes.amounts is not None:  # what matters is often the amount's departure from the usual one
            last.append(
                Block.each_alone(np.column_stack([state[:, modifiers], indices[:, 1]]) * indices[:, 1:])
            )
        state, group, more = stacked(last, columns.dtype)
        family = np.append(family[kept], more[len(kept) :] + family.max())
        modifiers = np.append(np.searchsorted(kept, modifiers), len(kept) + np.arange(4))
        action_variances = np.append(action_variances[kept], np.zeros(len(group) - len(kept)))
        group, family = self._with_actions(group, family, modifiers)
        behaviour = self._behaviour(mean + usual)
        return Features(
            codes.cases, codes, state, modifiers, group, family, target, action_variances, behaviour
        )

    def _blocks(self, outcomes: Floats, action: Floats, relevance: Floats) -> tuple[list[Block], Floats]:
        """All the candidates. A confounder shows most in the outcome and the action taken together."""
        columns, rows, outcome = self.columns, self._rows, outcomes[:, 0]
        together = outcome + np.sign(outcome[rows] @ action[rows]) * action
        sought = self._standardised(np.column_stack([outcomes, action] + [together] * bool(action.any())))
        terms, uses = columns.searched(sought[rows], rows)
        relevance = relevance + (relevance.max() + 1 / len(rows)) * (0.02 + 0.1 * uses)
        both = self._padded(np.column_stack([outcome, action]))
        learned = [columns.label_means(both, self._padded(self.teaches), self.fold, self.folds)]
        if action.any() and len(self.teaches) >= MIN_ROWS_FOR_TREES:
            learned.append(self._boosted(together, np.column_stack([columns.linear, terms.values])))
        if self.models.outcome is not None:
            learned += [self._plugged_in(self.models.outcome, each, "predict") for each in outcomes.T]
        blocks = [
            *columns.additive,
            terms,
            columns.kernel(relevance, rows),
            Block.each_alone(np.hstack(learned)),
        ]
        return blocks, relevance

    def _with_actions(self, group: Ints, family: Ints, modifiers: Ints) -> tuple[Ints, Ints]:
        """The groups and families of φ, continued over c(a) and the products of the two."""
        codes = self.codes
        main = np.arange(codes.of_rows.shape[1]).clip(0, 0 if codes.amounts is None else 2)
        group, family = (
            np.concatenate(
                [own, own.max() + 1 + alone, own.max() + 4 + np.tile(own[modifiers], codes.slopes)]
            )
            for own, alone in ((group, main), (family, 0 * main))
        )
        return factorize(group)[1], factorize(family)[1]

    @cached_property
    def _rows(self) -> Ints:
        rows = np.flatnonzero(self.teaches)
        return rows[:: len(rows) // MAX_ROWS + 1]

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

    def _boosted(self, target: Floats, inputs: Floats) -> Floats:
        """A rule may jump at some value of a product or a sum. Smooth features never quite follow that."""
        from sklearn.ensemble import HistGradientBoostingRegressor
        from threadpoolctl import ThreadpoolController

        trees = HistGradientBoostingRegressor(
            max_iter=8, learning_rate=0.5, max_leaf_nodes=6, early_stopping=False, random_state=0
        )
        # OpenMP's threads hang in a forked process.
        with ThreadpoolController().select(user_api="openmp").limit(limits=1):
            return self._cross_predicted(trees, inputs, target, "predict")

    def _plugged_in(self, model: Any, target: Floats | Ints, method: str) -> Floats:
        inputs = np.column_stack([block.values for block in self.columns.additive[1::2]])
        return self._cross_predicted(model, inputs, target, method)

    def _cross_predicted(self, model: Any, inputs: Floats, target: Floats | Ints, method: str) -> Floats:
        from sklearn.base import clone

        rows = self._rows
        found = np.zeros((len(inputs), 1 if method == "predict" else len(self.codes.shares)))
        for fold in np.unique(self.fold):
            training, own = rows[self.fold[rows] != fold], np.flatnonzero(self.fold == fold)
            if len(np.unique(target[training])) > 1:
                fitted = clone(model, safe=False).fit(inputs[training], target[training])
                places = np.zeros(1, dtype=np.int64) if method == "predict" else fitted.classes_
                found[np.ix_(own, places)] = getattr(fitted, method)(inputs[own]).reshape(len(own), -1)
        return found

    def _relevance(self, additive: Floats, targets: Floats) -> Floats:
        """The share of the targets that each column explains, in a lightly penalised additive model."""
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
        return relevance

    def _modifiers(self, blocks: list[Block], relevance: Floats) -> Ints:
        """The columns, then the smoothest terms, as many as the rows can bear."""
        rank = np.argsort(np.argsort(-relevance)) / len(relevance)
        _, linear, splines, labels, terms, kernel, learned = (np.arange(len(b.group)) for b in blocks)
        term = splines - np.searchsorted(blocks[2].group, blocks[2].group)
        priority: list[Any] = [
            [np.inf],
            rank[linear],
            1 + 2 * rank[blocks[2].group] + term / 3,
            np.inf + labels,
        ]
        priority += [1.5 + terms / 16, 1 + kernel / 16, 0 * learned]
        order = np.argsort(priorities := np.concatenate(priority), kind="stable")
        most = int(np.clip(2.5 * len(self._rows) ** 0.5, 40, 400)) // max(self.codes.slopes, 1)
        return np.sort(order[np.isfinite(priorities[order])][:most])

    def _out_of_fold(
        self, state: Floats, grams: Floats, group: Ints, family: Ints, targets: Floats
    ) -> tuple[Floats, Floats]:
        """Ridge predictions of some centred targets for every case, and the prior variances of that ridge."""
        fold = self.fold[self._rows]
        apart = (targets[:, None] * (fold[:, None] == np.arange(self.folds))[:, :, None]).reshape(
            len(fold), -1
        )
        spread = np.zeros((len(state), apart.shape[1]), state.dtype)
        spread[self._rows] = apart
        moments = (state.T @ spread).astype(np.float64).reshape(len(group), self.folds, -1).swapaxes(0, 1)
        gram, moment = grams.sum(axis=0), moments.sum(axis=0)
        variances = prior_variances(gram, moment, (targets**2).sum(axis=0), group, family)
        others = zip(gram - grams, moment - moments)
        weights = np.hstack([ridge_inverse(own, variances) @ sums for own, sums in others])
        predicted = (state @ weights.astype(state.dtype)).reshape(len(state), self.folds, -1)
        return predicted[np.arange(len(state)), self.fold], variances

    def _behaviour(self, predicted: Floats) -> Behaviour:
        codes = self.codes
        behaviour = calibrated_behaviour(codes, predicted, self._rows)
        if self.models.propensity is not None:
            found = self._plugged_in(self.models.propensity, codes.cases.action, "predict_proba")
            found += 1e-6 * codes.shares
            behaviour = behaviour._replace(probabilities=found / found.sum(axis=1, keepdims=True))
        return behaviour
