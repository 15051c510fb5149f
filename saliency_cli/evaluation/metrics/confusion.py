"""The metrics of a thresholded map, which depend only on its confusion matrix."""

from typing import NamedTuple

import numpy as np

from saliency_cli.arrays import Array

# Achanta et al. (2009) weight precision above recall, and later papers use their value.
_BETA_SQUARED = 0.3


class ConfusionMatrix(NamedTuple):
    """Pixel counts at one or many thresholds. Each property has the shape of `tp`, and 0 / 0 is 0.

    Attributes:
        tp: The true positives, as a scalar or with one element per threshold.
        fp: The false positives, likewise.
        positives: The foreground pixels of the ground truth: TP + FN.
        negatives: Its background pixels: FP + TN.
    """

    tp: Array
    fp: Array
    positives: float
    negatives: float

    @property
    def precision(self) -> Array:
        return self.tp / np.maximum(self.tp + self.fp, 1)

    @property
    def recall(self) -> Array:
        return self.tp / max(self.positives, 1)

    @property
    def false_positive_rate(self) -> Array:
        return self.fp / max(self.negatives, 1)

    @property
    def iou(self) -> Array:
        """TP / (TP + FP + FN)."""
        return self.tp / np.maximum(self.positives + self.fp, 1)

    @property
    def dice(self) -> Array:
        """2 TP / (2 TP + FP + FN)."""
        return 2 * self.tp / np.maximum(self.positives + self.tp + self.fp, 1)

    @property
    def f(self) -> Array:
        """The F-measure."""
        return compute_f_measure(self.precision, self.recall)

    @property
    def e(self) -> Array:
        """The E-measure, or enhanced-alignment measure (Fan et al. 2018).

        Let a and b be the binary map and the mask, each minus its mean. A pixel's alignment is
        xi = 2ab / (a² + b²), and E = sum((1 + xi)² / 4) / (pixel_count - 1). Since a and b depend
        only on whether the pixel is a TP, FP, FN or TN, the sum has four distinct terms.
        """
        pixel_count, predicted_count = self.positives + self.negatives, self.tp + self.fp
        if not self.positives or not self.negatives:
            correct_count = predicted_count if self.positives else pixel_count - predicted_count
            return correct_count / max(pixel_count - 1, 1)
        counts = np.array([self.tp, self.fp, self.positives - self.tp, self.negatives - self.fp])
        a = np.array([1, 1, 0, 0]) - (predicted_count / pixel_count)[..., None]
        b = np.array([1, 0, 1, 0]) - self.positives / pixel_count
        enhanced_alignment = np.square(0.5 + a * b / (a * a + b * b))
        return np.vecdot(counts.T, enhanced_alignment) / (pixel_count - 1)


def compute_f_measure(precision: Array, recall: Array) -> Array:
    """Return (1 + β²) P R / (β² P + R), with β² = 0.3, for two arrays of one shape in [0, 1]."""
    denominator = np.maximum(_BETA_SQUARED * precision + recall, 1e-30)
    return (1 + _BETA_SQUARED) * precision * recall / denominator
