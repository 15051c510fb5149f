"""Predict a cut-out's IoU with the true object, by logistic regression on a few features."""

import json
import math
from functools import cache

import cv2
import numpy as np

from saliency_cli.arrays import GrayImage, resize_image, to_float32
from saliency_cli.geometry import get_size, limit_size
from saliency_cli.maps import SaliencyMap
from saliency_cli.weights.paths import CONFIDENCE_PATH

_MAX_DIMENSION = 256
_UNCERTAINTY_EXPONENT = 0.25
"""A small exponent emphasizes low probabilities, which a wrongly omitted part tends to have. On
validation images this finds more failures than a count of the pixels near 0.5."""


def estimate_confidence(saliency: SaliencyMap, alpha: GrayImage) -> float:
    """Return the predicted IoU of `alpha` in [0, 1], or 0 if it holds no object."""
    if not (features := compute_confidence_features(saliency, alpha)):
        return 0.0
    weights = _load_weights()["score" if saliency.kind == "score" else "probability"]
    log_odds = sum(weights[name] * value for name, value in features.items())
    return round(1 / (1 + math.exp(-log_odds)), 4)


def compute_confidence_features(saliency: SaliencyMap, alpha: GrayImage) -> dict[str, float]:
    """Return the regression's inputs by name, or {} if no pixel of `alpha` is over 0.5."""
    size = limit_size(get_size(alpha), _MAX_DIMENSION)
    probability, opacity = to_float32(saliency.to_gray(size)), to_float32(resize_image(alpha, size))
    mask = (opacity > 0.5).view(np.uint8)
    areas = cv2.connectedComponentsWithStats(mask)[2][1:, cv2.CC_STAT_AREA]
    if not len(areas):
        return {}
    uncertainty = ((probability * (1 - probability)) ** _UNCERTAINTY_EXPONENT).sum() / opacity.sum()
    disagreement = np.abs(probability - opacity).sum() / opacity.sum()
    border = np.concatenate([opacity[0], opacity[-1], opacity[:, 0], opacity[:, -1]])
    return {
        "constant": 1.0,
        "uncertainty": math.log(uncertainty + 1e-3),
        "disagreement": math.log(disagreement + 1e-2),
        "scatter": float(1 - areas.max() / areas.sum()),
        "border": math.sqrt(border.mean()),
    }


@cache
def _load_weights() -> dict[str, dict[str, float]]:
    return json.loads(CONFIDENCE_PATH.read_bytes())
