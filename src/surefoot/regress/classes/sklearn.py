"""Any regressor with scikit-learn's interface, cloned and refitted for each action at each iteration."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from surefoot.core.arrays import Floats
from surefoot.core.validation import SurefootError
from surefoot.regress.classes.network import Layers
from surefoot.regress.classes.trees import LeafAverage, Trees
from surefoot.regress.interface import Features, QFunction, Regression, Targets, Transitions

PROBE_ROWS = 64
MIN_ROWS = 10


@dataclass(frozen=True, eq=False)
class EachAction:
    """One function for each action, side by side."""

    functions: tuple[QFunction, ...]

    def __call__(self, features: Features) -> Floats:
        return np.hstack([function(features) for function in self.functions])


@dataclass(frozen=True)
class Regressor:
    estimator: Any
    savable: bool = True
    """Whether to insist, before any long work, that the policy can be written to a file."""

    def __post_init__(self) -> None:
        kind = type(self.estimator).__name__
        if not all(hasattr(self.estimator, method) for method in ("fit", "predict")):
            raise SurefootError(f"expected a function class, or a regressor with fit and predict; got {kind}")
        if self.savable and not self._converts():
            raise SurefootError(
                f"a policy from {kind} could not be saved, because policy files hold arrays and never code. "
                "Linear models, trees, forests, GradientBoostingRegressor and MLPRegressor can be. "
                f"To use it without saving, pass Regressor({kind}(...), savable=False)"
            )

    def prepare(self, data: Transitions, rng: np.random.Generator) -> Regression:
        for name in self._constraints():
            given, layout = self.estimator.get_params()[name], data.layout
            numbers_only = not (layout.flag_groups or layout.ranks or layout.clock)
            if isinstance(given, dict) or not numbers_only or len(given) != data.features.shape[1]:
                raise SurefootError(
                    f"{name} must be a list with one entry for each state column, and those must be numbers "
                    "that vary and have no blanks. Labels, blanks and a clock become further columns"
                )
        return _Refitting(self, data, int(rng.integers(2**31)))

    def fit(self, features: Features, y: Floats, seed: int, **changes: Any) -> Any:
        from sklearn.base import clone

        model = clone(self.estimator, safe=False)
        changes |= {name: seed for name, value in self._parameters("random_state").items() if value is None}
        if changes:
            model.set_params(**changes)
        model.fit(features, y)
        return model

    def _parameters(self, *names: str) -> dict[str, Any]:
        """Those of these names, also inside a Pipeline. A bare object with fit and predict has none."""
        found: dict[str, Any] = getattr(self.estimator, "get_params", dict)()
        return {path: value for path, value in found.items() if path.rpartition("__")[2] in names}

    def _constraints(self) -> list[str]:
        """The parameters that are set, and go by the places of the columns."""
        return [name for name, value in self._parameters("monotonic_cst").items() if value is not None]

    def _converts(self) -> bool:
        """Fit a small probe, and see that its arrays predict what it does."""
        rng = np.random.default_rng(0)
        features = rng.normal(size=(PROBE_ROWS, 3)).astype(np.float32)
        with warnings.catch_warnings(action="ignore"):
            model = self.fit(
                features, 3 + np.sin(features).sum(axis=1), 0, **dict.fromkeys(self._constraints())
            )
        arrays = _as_arrays(model)
        return arrays is not None and np.allclose(arrays(features)[:, 0], model.predict(features), atol=1e-4)


class _Refitting(Regression):
    def __init__(self, settings: Regressor, data: Transitions, seed: int) -> None:
        super().__init__(data)
        self.name, self._settings, self._seed = type(settings.estimator).__name__, settings, seed
        self._rows = [np.flatnonzero(data.action == action) for action in range(data.actions)]

    def function(self, targets: Targets) -> EachAction:
        return EachAction(
            tuple(self._fit(self.data.state[rows], targets.y[rows], targets) for rows in self._rows)
        )

    def _fit(self, states: Any, y: Floats, targets: Targets) -> QFunction:
        if len(y) < MIN_ROWS:
            # Many regressors refuse so few rows.
            mean = y.mean() if len(y) else targets.y.min()
            return Layers((np.zeros((self.data.features.shape[1], 1)),), (np.array([mean]),))
        model = self._settings.fit(self.data.features[states], y, self._seed)
        arrays = _as_arrays(model) if self._settings.savable else None
        return arrays or (
            lambda features: np.asarray(model.predict(features), dtype=np.float64).reshape(-1, 1)
        )


def _as_arrays(model: Any) -> QFunction | None:
    if hasattr(model, "coefs_"):
        return Layers(tuple(model.coefs_), tuple(model.intercepts_))
    if hasattr(model, "coef_") and hasattr(model, "intercept_"):
        return Layers((np.reshape(model.coef_, (-1, 1)),), (np.reshape(model.intercept_, 1),))
    members = [model] if hasattr(model, "tree_") else list(np.ravel(getattr(model, "estimators_", [])))
    if not members or not all(hasattr(member, "tree_") for member in members):
        return None
    trees, values = zip(*(_renumbered(member.tree_) for member in members))
    table = np.concatenate(values)[:, None]
    if hasattr(start := getattr(model, "init_", None), "constant_"):
        scale = model.learning_rate * len(members)
        return LeafAverage(Trees.join(trees), table * scale, float(np.ravel(start.constant_)[0]))  # type: ignore[union-attr]
    return LeafAverage(Trees.join(trees), table)


def _renumbered(tree: Any) -> tuple[tuple[Any, Floats, Any], Floats]:
    """A scikit-learn tree with siblings side by side, and the values of its leaves."""
    inner = tree.children_left >= 0
    order = np.concatenate([[0], np.column_stack([tree.children_left, tree.children_right])[inner].ravel()])
    child = np.argsort(order)[tree.children_left[order]]
    # Rounding a threshold up could send a value that lay just above it the other way.
    threshold = tree.threshold[order].astype(np.float32)
    threshold = np.where(
        threshold > tree.threshold[order], np.nextafter(threshold, np.float32(-np.inf)), threshold
    )
    return (tree.feature[order], threshold, child), tree.value[order[~inner[order]], 0, 0]
