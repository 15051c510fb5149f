"""The guided filter (He et al. 2013): a local linear regression of a map on an image's colors."""

import cv2

from saliency_cli.arrays import Array, FloatArray


def apply_box_filter(values: Array, radius: int) -> Array:
    """Return the mean of `values` (h, w[, C]) in a square of `2 * radius + 1` around each pixel."""
    return cv2.blur(values, (2 * radius + 1,) * 2, borderType=cv2.BORDER_REFLECT)


def fit_guided_filter(
    guide: FloatArray, target: FloatArray, radius: int, ridge: float
) -> FloatArray:
    """Return (h, w, 4) coefficients a and b, such that `target` is about a . RGB + b locally.

    Args:
        guide: (h, w, 3) float32 RGB in [0, 1].
        target: (h, w) float32 in [0, 1].
        radius: Of the regression's square window, in pixels.
        ridge: The L2 penalty on a, which is the paper's epsilon.
    """
    channels = [*cv2.split(guide), target]
    means = [apply_box_filter(channel, radius) for channel in channels]

    def compute_covariance(i: int, j: int) -> Array:
        return apply_box_filter(channels[i] * channels[j], radius) - means[i] * means[j]

    # The 3 x 3 systems are all solved at once by LDL' factorization, which is stable in float32.
    d0 = compute_covariance(0, 0) + ridge
    c01, c02 = compute_covariance(0, 1), compute_covariance(0, 2)
    l10, l20 = c01 / d0, c02 / d0
    d1 = compute_covariance(1, 1) + ridge - l10 * c01
    c12 = compute_covariance(1, 2) - l10 * c02
    l21 = c12 / d1
    d2 = compute_covariance(2, 2) + ridge - l20 * c02 - l21 * c12
    target_covariances = [compute_covariance(i, 3) for i in range(3)]
    y1 = target_covariances[1] - l10 * target_covariances[0]
    blue = (target_covariances[2] - l20 * target_covariances[0] - l21 * y1) / d2
    green = y1 / d1 - l21 * blue
    red = target_covariances[0] / d0 - l10 * green - l20 * blue
    offset = means[3] - red * means[0] - green * means[1] - blue * means[2]
    return cv2.merge([red, green, blue, offset])
