"""`it`: Itti, Koch and Niebur, "A model of saliency-based visual attention for rapid scene
analysis", 1998. This is the saliency map, without the network that selects fixations from it.
"""

import cv2
import numpy as np

from saliency_cli.arrays import (
    ColorImage,
    FloatArray,
    GrayImage,
    normalize_min_max,
    resize_image,
    to_float32,
)
from saliency_cli.geometry import get_size, scale_size
from saliency_cli.io.image import InputImage
from saliency_cli.maps import SaliencyMap
from saliency_cli.models.base import Model

_CENTER_SCALES, _SURROUND_OFFSETS, _MAP_SCALE = (2, 3, 4), (3, 4), 4
_MIN_SCALE, _MAX_SCALE = 2, 8
_GABOR_WAVELENGTH = 7
"""In pixels of each scale. It was tuned on validation images."""
_MIN_RANGE = 1e-3
"""A quarter of a gray level. A feature map with a smaller range holds only rounding errors."""

Pyramid = dict[int, FloatArray]
"""Feature maps by scale s, each at 1 / 2ˢ of the image's size."""


class CenterSurround(Model):
    """S = (N(I) + N(C) + N(O)) / 3, for the conspicuity of intensity, color and orientation."""

    min_long_edge = 640  # The paper's images are 640 x 480.

    def predict(self, image: InputImage, prior: GrayImage | None = None) -> SaliencyMap:
        pixels = image.resize_to_srgb(scale_size(image.size, self.min_long_edge, min_edge=16))
        intensity, (red, green, blue, yellow), orientations = extract_features(pixels, _MAX_SCALE)
        # The paper prints the surround as G - R, with which a uniform red image would be salient.
        opponents = [{s: a[s] - b[s] for s in a} for a, b in ((red, green), (blue, yellow))]
        conspicuities = (
            _sum_center_surround(intensity),
            np.sum([_sum_center_surround(pyramid) for pyramid in opponents], axis=0),
            np.sum([normalize_peaks(_sum_center_surround(p)) for p in orientations], axis=0),
        )
        scores = np.sum([normalize_peaks(conspicuity) for conspicuity in conspicuities], axis=0)
        return SaliencyMap(normalize_min_max(scores), "score")


def extract_features(
    pixels: ColorImage, max_scale: int
) -> tuple[Pyramid, list[Pyramid], list[Pyramid]]:
    """Return the feature pyramids of (H, W, 3) uint8 sRGB `pixels`, from scale 2 to `max_scale`.

    They are the intensity; the broadly tuned colors R, G, B and Y; and the Gabor energy at 0°, 45°,
    90° and 135°.
    """
    r, g, b = cv2.split(to_float32(pixels))
    intensity = (r + g + b) / 3
    # Hue is not perceptible below a tenth of the maximum intensity.
    gain = (intensity > intensity.max() / 10) / np.maximum(intensity, 1e-6)
    channels = r - (g + b) / 2, g - (r + b) / 2, b - (r + g) / 2, np.minimum(r, g) - b
    colors = [_build_pyramid(np.maximum(channel, 0) * gain, max_scale) for channel in channels]
    intensities = _build_pyramid(intensity, max_scale)
    orientations = [
        {scale: _compute_gabor_energy(level, angle) for scale, level in intensities.items()}
        for angle in np.radians((0, 45, 90, 135))
    ]
    return intensities, colors, orientations


def normalize_peaks(feature: FloatArray) -> FloatArray:
    """Apply the paper's operator N, which keeps one strong peak and suppresses many equal ones.

    `feature` (h, w) is scaled to [0, 1], then by (1 - the mean of the other local maxima)².
    """
    if np.ptp(feature) < _MIN_RANGE:
        return np.zeros_like(feature)
    feature = normalize_min_max(feature)
    is_peak = feature == cv2.dilate(feature, np.ones((3, 3)))
    # A plateau, such as a symmetric shape produces, counts as one peak.
    labels = cv2.connectedComponents(is_peak.view(np.uint8))[1][is_peak]
    peaks = feature[is_peak][np.unique(labels, return_index=True)[1]]
    other_peaks_mean = (peaks.sum() - 1) / max(len(peaks) - 1, 1)
    return feature * (1 - other_peaks_mean) ** 2


def _sum_center_surround(pyramid: Pyramid) -> FloatArray:
    """Sum N(|center - surround|) over the six pairs of scales, at scale 4."""
    total = np.zeros_like(pyramid[_MAP_SCALE])
    for scale in _CENTER_SCALES:
        for offset in _SURROUND_OFFSETS:
            surround = resize_image(pyramid[scale + offset], get_size(pyramid[scale]))
            contrast = normalize_peaks(np.abs(pyramid[scale] - surround))
            total += resize_image(contrast, get_size(total))
    return total


def _build_pyramid(level: FloatArray, max_scale: int) -> Pyramid:
    pyramid = {}
    for scale in range(1, max_scale + 1):
        # `cv2.pyrDown` keeps the even pixels, which would shift each scale against the previous.
        half_size = (level.shape[1] + 1) // 2, (level.shape[0] + 1) // 2
        level = pyramid[scale] = cv2.resize(cv2.GaussianBlur(level, (5, 5), 0), half_size)
    return {scale: level for scale, level in pyramid.items() if scale >= _MIN_SCALE}


def _compute_gabor_energy(intensity: FloatArray, angle: float) -> FloatArray:
    kernels = (
        cv2.getGaborKernel((9, 9), _GABOR_WAVELENGTH / 3, angle, _GABOR_WAVELENGTH, 1, phase)
        for phase in (0, np.pi / 2)
    )
    return np.hypot(*(cv2.filter2D(intensity, -1, kernel - kernel.mean()) for kernel in kernels))


MODEL = CenterSurround
