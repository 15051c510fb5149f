"""The mean boundary accuracy (mBA) of Cheng et al. 2020, with the radii of the authors' code."""

import cv2
import numpy as np

from saliency_cli.arrays import Array
from saliency_cli.evaluation.metrics.pair import GroundTruth, Pair, Region, find_foreground_region

_RADIUS_COUNT = 5


def compute_mba(pair: Pair) -> float:
    """Return the mean pixel accuracy in five bands around the ground truth's boundary.

    An empty or a full ground truth has no boundary: the score is then 1 if the masks are equal,
    and else 0.
    """
    prediction, ground_truth = pair.prediction.mask, pair.ground_truth.mask.view(bool)
    if not pair.histograms.sum(axis=1).all():
        return float(np.array_equal(prediction, ground_truth))
    region, bands = pair.ground_truth.compute_once(_find_bands)
    is_correct = (prediction[region] == ground_truth[region]).ravel()
    return float(np.mean([is_correct[indices].mean() for indices in bands]))


def _find_bands(ground_truth: GroundTruth) -> tuple[Region, list[Array]]:
    """Return a region that contains all bands, and each band's flat indices in that region."""
    radius_step = (sum(ground_truth.mask.shape) / 300 - 1) / _RADIUS_COUNT
    radii = [1 + int(radius_step * index) for index in range(_RADIUS_COUNT)]
    region = find_foreground_region(ground_truth.mask, radii[-1])
    assert region is not None
    bands = {}
    for radius in set(radii):
        disk = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1, 2 * radius + 1))
        band = cv2.morphologyEx(ground_truth.mask[region], cv2.MORPH_GRADIENT, disk)
        bands[radius] = np.flatnonzero(band.view(bool))
    return region, [bands[radius] for radius in radii]
