"""The S-measure (Fan et al. 2017), computed from the histograms of a map's four quadrants."""

import math
import sys

import numpy as np

from saliency_cli.evaluation.metrics.pair import Pair
from saliency_cli.evaluation.metrics.pixelwise import compute_mae


def compute_s_measure(pair: Pair) -> float:
    """Return S = (S_object + S_region) / 2, in [0, 1], or 1 - MAE for an empty or a full mask.

    A quadrant without pixels has zero weight. The reference implementation returns NaN there.
    """
    values = pair.prediction.lookup_table
    # (4, 2, 3): the sums of 1, x and x² for each quadrant's background and foreground.
    moments = pair.quadrant_histograms @ np.array([np.ones(256), values, values * values]).T
    background, foreground = moments.sum(axis=0).tolist()
    if not (background[0] and foreground[0]):
        return 1 - compute_mae(pair)
    object_sum = foreground[0] * _compute_object_score(foreground, is_background=False)
    object_sum += background[0] * _compute_object_score(background, is_background=True)
    quadrants = zip(moments.sum(axis=1).tolist(), moments[:, 1].tolist(), strict=True)
    region_sum = sum(
        quadrant[0] * _compute_region_score(pair, index, quadrant, quadrant_foreground)
        for index, (quadrant, quadrant_foreground) in enumerate(quadrants)
        if quadrant[0]
    )
    return max(0, (object_sum + region_sum) / (2 * pair.prediction.pixels.size))


def _compute_object_score(moments: list[float], *, is_background: bool) -> float:
    """Return 2 mean / (mean² + 1 + std) of the map, or of its complement on the background."""
    count, mean, squared_deviation = _compute_statistics(*moments)
    mean = 1 - mean if is_background else mean
    return 2 * mean / (mean**2 + 1 + math.sqrt(squared_deviation / max(count - 1, 1)))


def _compute_region_score(
    pair: Pair, quadrant_index: int, moments: list[float], foreground_moments: list[float]
) -> float:
    """Return a quadrant's SSIM without constants: 4 x y cov / ((x² + y²)(var_x + var_y)).

    x is the mean of the map, and y is the mean of the mask.
    """
    count, x, squared_deviation = _compute_statistics(*moments)
    foreground_count, foreground_sum, _ = foreground_moments
    y = foreground_count / count
    if y in (0, 1):
        # The covariance is 0, so the score is 1 if the map is constant too, and else 0.
        if np.count_nonzero(pair.quadrant_histograms[quadrant_index]) > 1:
            return 0
        if x in (0, 1):
            return 1
        pixels = pair.prediction.pixels[pair.ground_truth.quadrants[quadrant_index]]
        values = pair.prediction.lookup_table[pixels]
        # The reference implementation's result depends on the rounding error of this mean.
        return float(values.mean() == values[0, 0])
    covariance = (foreground_sum - foreground_count * x) / (count - 1)
    variance_sum = (squared_deviation + foreground_count * (1 - y)) / (count - 1)
    return 4 * x * y * covariance / ((x * x + y * y) * variance_sum + sys.float_info.epsilon)


def _compute_statistics(count: float, total: float, square_sum: float) -> tuple[float, ...]:
    """Return the count, the mean, and the sum of squared deviations from the mean."""
    mean = total / count
    return count, mean, max(square_sum - total * mean, 0)
