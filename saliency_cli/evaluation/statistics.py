"""Aggregate per-sample scores into dataset metrics."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from saliency_cli.arrays import Array, FloatArray, Mask
from saliency_cli.evaluation.metrics import CURVES, METRICS


class Score(NamedTuple):
    """The result of one map.

    Attributes:
        values: The metrics that have `from_pair`, by name.
        curves: (len(CURVES), 256), indexed by threshold.
        is_resized: Whether the map was resized to its mask.
    """

    values: dict[str, float]
    curves: FloatArray
    is_resized: bool = False


class MethodScores:
    """The `Score` of one method on each of N samples, as arrays. A sample takes 5 kB.

    `is_scored` (N,) marks the samples that have a score. A `selection` is (N,) bool too.
    """

    def __init__(self, sample_count: int, metric_names: Sequence[str]) -> None:
        self.metric_names = metric_names
        self.values = {
            name: np.zeros(sample_count) for name in metric_names if METRICS[name].from_pair
        }
        self.curves = np.zeros((sample_count, len(CURVES), 256), np.float32)
        self.is_resized = np.zeros(sample_count, bool)
        self.is_scored = np.zeros(sample_count, bool)

    def set_score(self, index: int, score: Score) -> None:
        """Store `score` as that of sample `index`."""
        for name, value in score.values.items():
            self.values[name][index] = value
        self.curves[index], self.is_resized[index] = score.curves, score.is_resized
        self.is_scored[index] = True

    @property
    def mean_f(self) -> Array:
        """(N,): each sample's mean F. Reports rank samples by it, whichever metrics are set."""
        return self.curves[:, CURVES.index("f")].mean(axis=1)

    def compute_mean_curves(self, selection: Mask) -> Array:
        """Return the (len(CURVES), 256) mean curves of the samples in `selection`."""
        return self.curves.mean(axis=0, where=selection[:, None, None], dtype=float)

    def compute_summary(self, selection: Mask) -> dict[str, float]:
        """Return every metric over the samples in `selection`."""
        means = {name: np.asarray(values[selection].mean()) for name, values in self.values.items()}
        metrics = self._derive_metrics(means, self.compute_mean_curves(selection))
        return {name: float(value) for name, value in metrics.items()}

    def compute_sample_metrics(self) -> dict[str, Array]:
        """Return every metric as (N,), treating each sample as a dataset of its own."""
        return self._derive_metrics(self.values, self.curves)

    def compute_weighted_metrics(self, weights: Array) -> dict[str, Array]:
        """Return every metric as (R,), for (R, N) sample `weights` whose rows sum to 1."""
        curves = weights.astype(np.float32) @ self.curves.reshape(len(self.curves), -1)
        means = {name: weights @ values for name, values in self.values.items()}
        return self._derive_metrics(means, curves.reshape(len(weights), len(CURVES), 256))

    def _derive_metrics(self, means: dict[str, Array], curves: Array) -> dict[str, Array]:
        means = means | dict(zip(CURVES, np.moveaxis(curves, -2, 0), strict=True))
        return {
            name: from_means(means) if (from_means := METRICS[name].from_means) else means[name]
            for name in self.metric_names
        }
