"""The multilayer perceptron."""

from itertools import pairwise
from typing import Any, Literal

import numpy as np

from orebody.core.progress import stop_if_cancelled
from orebody.core.words import listing
from orebody.mining.classifiers.core import Core
from orebody.mining.classifiers.settings import Settings
from orebody.mining.classifiers.tuning import FEWEST_TO_STOP, Rows, Tuning
from orebody.models.estimates import softmax
from orebody.models.goal import Array
from orebody.models.storable import Matrix, Vector

_MOST_EPOCHS, _MOST_SEEN = 500, 10_000_000  # passes over the rows, and rows in them all
_PATIENCE = 300  # steps without a gain, and at least
_FEWEST_IDLE, _MOST_IDLE = 4, 40  # passes
_GAIN = 1e-3  # of the loss


class Layers(Core):
    """Each hidden unit passes on its weighted sum where that is positive."""

    kind: Literal["layers"] = "layers"
    weights: list[Matrix]
    biases: list[Vector]

    def estimates(self, matrix: Array) -> Array:
        for at, (weights, biases) in enumerate(zip(self.weights, self.biases, strict=True)):
            matrix = (np.maximum(matrix, 0) if at else matrix) @ weights + biases
        return matrix if matrix.shape[1] == 1 else softmax(matrix)

    def describe(self) -> str:
        sizes = [f"{len(each):,}" for each in self.biases[:-1]]
        return f"neural network with {listing(sizes)} hidden units"

    def fits(self, width: int, outputs: int) -> bool:
        sizes = [width, *map(len, self.biases)]
        return [each.shape for each in self.weights] == [*pairwise(sizes)] and sizes[-1] == outputs

    @property
    def cells(self) -> int:
        return max(map(len, self.biases))


def hidden_sizes(rows: int, settings: Settings) -> list[int]:
    return list(settings.hidden) or [8 if rows < 200 else 32 if rows < 5000 else 64]


def epochs_for(rows: int) -> int:
    return max(min(_MOST_EPOCHS, _MOST_SEEN // rows), 3)


def perceptron(rows: Rows, settings: Settings) -> tuple[Layers, Tuning]:
    """It keeps the pass that did best on a held-out part, or with few rows, on its own."""
    from sklearn.neural_network import MLPClassifier, MLPRegressor

    checks = rows.checks(is_single=True) if len(rows) >= FEWEST_TO_STOP else []
    training, held = checks[0] if checks else (rows, rows)
    batch = min(len(training), int(np.clip(len(training) // 20, 32, 512)))
    network = (MLPRegressor if rows.is_amount else MLPClassifier)(
        hidden_layer_sizes=hidden_sizes(len(rows), settings),
        alpha=1e-4 + batch / len(training) * (0.3 if checks else 0.01),
        batch_size=batch,
        learning_rate_init=0.03 if len(rows) < 200 else 0.005,
        random_state=np.random.RandomState(rows.seed),
    )
    classes = {} if rows.is_amount else {"classes": np.arange(rows.outputs)}
    # It learns best from centered numbers; the first biases take the shift afterwards.
    middle = training.matrix.mean(axis=0)
    centered, watched = training.matrix - middle, training.part(np.arange(min(len(training), 2000)))
    idle = np.clip(_PATIENCE * batch // len(training), _FEWEST_IDLE, _MOST_IDLE)
    losses, own_losses, best = list[float](), list[float](), 0
    for epoch in range(epochs_for(len(rows))):
        stop_if_cancelled()
        network.partial_fit(centered, training.outcomes, sample_weight=training.weights, **classes)
        now = _layers_of(network, rows, middle)
        own_losses.append(watched.loss(now.estimates(watched.matrix)))
        losses.append(held.loss(now.estimates(held.matrix)))
        if not epoch or losses[-1] < losses[best] * (1 - _GAIN) - 1e-4:
            best, kept = epoch, now
        elif epoch - best >= idle:
            break
    return kept, Tuning(
        setting="passes over the rows",
        values=np.arange(1, len(losses) + 1),
        losses=np.array(losses if checks else []),
        own_losses=np.array(own_losses),
        chosen=best + 1,
    )


def _layers_of(network: Any, rows: Rows, middle: Array) -> Layers:
    weights, biases = (
        [each.copy() for each in own] for own in (network.coefs_, network.intercepts_)
    )
    biases[0] -= middle @ weights[0]
    if rows.outputs == 2:  # scikit-learn has one unit, for the second class
        weights[-1], biases[-1] = weights[-1] * [-0.5, 0.5], biases[-1] * [-0.5, 0.5]
    return Layers(weights=weights, biases=biases)
