"""A neural network. Training needs PyTorch, and uses a GPU if there is one; predicting needs only NumPy."""

from dataclasses import dataclass
from importlib.util import find_spec
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from surefoot.core.arrays import Floats
from surefoot.core.validation import SurefootError
from surefoot.regress.interface import Features, Regression, Targets, Transitions

if TYPE_CHECKING:
    import torch

BLOCK = 65_536


@dataclass(frozen=True, eq=False)
class Layers:
    """Affine maps with a rectifier between each two."""

    weights: tuple[Floats, ...]
    biases: tuple[Floats, ...]

    def __call__(self, features: Features) -> Floats:
        hidden: Floats = features
        for weight, bias in zip(self.weights[:-1], self.biases):
            hidden = np.maximum(hidden @ weight + bias, 0)
        return (hidden @ self.weights[-1] + self.biases[-1]).astype(np.float64)


@dataclass(frozen=True)
class Network:
    hidden: tuple[int, ...] = (64, 64)
    steps: int = 60
    """Of Adam, in each iteration. It carries on from the last iteration's weights."""
    batch: int = 256
    learning_rate: float = 2e-3
    device: str | None = None

    def __post_init__(self) -> None:
        if find_spec("torch") is None:
            raise SurefootError("a neural network needs PyTorch: pip install 'surefoot[torch]'")

    def prepare(self, data: Transitions, rng: np.random.Generator) -> Regression:
        return _NetworkRegression(self, data, rng)


class _NetworkRegression(Regression):
    name = "neural network"

    def __init__(self, settings: Network, data: Transitions, rng: np.random.Generator) -> None:
        import torch

        super().__init__(data)
        self._settings, self._rng = settings, rng
        self._device = torch.device(settings.device or ("cuda" if torch.cuda.is_available() else "cpu"))
        # The first output is shared by all actions, which the others then need only tell apart.
        sizes = list(pairwise([data.features.shape[1], *settings.hidden, 1 + data.actions]))
        # Drawn by NumPy, which leaves PyTorch's global generator alone.
        drawn = [rng.normal(0, np.sqrt(2 / size[0]), size) for size in sizes[:-1]] + [np.zeros(sizes[-1])]
        self._layers = [
            torch.nn.utils.skip_init(torch.nn.Linear, *size, device=self._device) for size in sizes
        ]
        for layer, weight in zip(self._layers, drawn):
            layer.load_state_dict({"weight": self._tensor(weight.T), "bias": self._tensor(0 * weight[0])})
        rectified = [part for layer in self._layers for part in (layer, torch.nn.ReLU())]
        self._network = torch.nn.Sequential(*rectified[:-1])
        self._optimiser = torch.optim.Adam(self._network.parameters(), settings.learning_rate)
        self._features = self._tensor(data.features)
        self._state, self._action = (
            torch.tensor(x, device=self._device).long() for x in (data.state, data.action)
        )
        self._trained_on: Targets | None = None
        self._mean, self._scale = 0.0, 1.0

    def function(self, targets: Targets) -> Layers:
        self._train(targets)
        weights = [layer.weight.numpy(force=True).T.copy() for layer in self._layers]
        biases = [layer.bias.numpy(force=True).copy() for layer in self._layers]
        weights[-1] = (weights[-1][:, :1] + weights[-1][:, 1:]).astype(np.float64) * self._scale
        biases[-1] = (biases[-1][:1] + biases[-1][1:]).astype(np.float64) * self._scale + self._mean
        return Layers(tuple(weights), tuple(biases))

    def values(self, targets: Targets) -> Floats:
        import torch

        self._train(targets)
        with torch.no_grad():
            q = torch.cat([self._forward(block) for block in self._features.split(BLOCK)])
        return q.cpu().numpy().astype(np.float64) * self._scale + self._mean

    def _train(self, targets: Targets) -> None:
        import torch

        if self._trained_on and np.array_equal(targets.y, self._trained_on.y):
            return
        settings, first = self._settings, self._trained_on is None
        self._trained_on, self._mean, self._scale = targets, float(targets.y.mean()), float(targets.y.std())
        y = self._tensor((targets.y - self._mean) / (self._scale or 1.0))
        steps = settings.steps * (10 if first else 1)
        batches = self._rng.integers(self.data.rows, size=(steps, settings.batch))
        for step, rows in enumerate(torch.tensor(batches, device=self._device)):
            # The rate falls to 0 within each fit, or the noise of the last batches would enter the targets.
            self._optimiser.param_groups[0]["lr"] = settings.learning_rate * (1 - step / steps)
            q = self._forward(self._features[self._state[rows]]).gather(1, self._action[rows, None])
            self._optimiser.zero_grad()
            torch.nn.functional.mse_loss(q[:, 0], y[rows]).backward()
            self._optimiser.step()

    def _forward(self, features: "torch.Tensor") -> "torch.Tensor":
        outputs = self._network(features)
        return outputs[:, :1] + outputs[:, 1:]

    def _tensor(self, values: Floats) -> "torch.Tensor":
        import torch

        return torch.tensor(values, dtype=torch.float32, device=self._device)
