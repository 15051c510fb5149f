"""`rc`: Cheng, Zhang, Mitra, Huang and Hu, "Global contrast based salient region detection", 2011.

The journal version of 2015 adds a center prior and drops regions on the border. This does neither.
"""

import numpy as np

from saliency_cli.arrays import (
    ColorImage,
    FloatArray,
    GrayImage,
    Labels,
    compute_squared_distances,
    normalize_min_max,
)
from saliency_cli.geometry import scale_size
from saliency_cli.io.image import InputImage
from saliency_cli.maps import SaliencyMap
from saliency_cli.models.base import Model
from saliency_cli.segmentation.color_spaces import to_lab

_BIN_COUNT, _PALETTE_COVERAGE, _SPATIAL_VARIANCE = 12, 0.95, 0.4  # The paper's values.
_MIN_PALETTE_SIZE = 10
"""With fewer colors, a small object on a plain background would get the background's color."""


class RegionContrast(Model):
    """S(k) = Σ exp(-Ds(k, i) / σ²) w(i) Dr(k, i) over the other regions i.

    Ds is the squared distance of their centroids, w the area, and Dr the mean Lab distance between
    their pixels.
    """

    min_long_edge = 200

    def predict(self, image: InputImage, prior: GrayImage | None = None) -> SaliencyMap:
        from skimage.segmentation import felzenszwalb

        pixels = image.resize_to_srgb(scale_size(image.size, self.min_long_edge, min_edge=4))
        # These parameters were tuned on validation images.
        regions = felzenszwalb(to_lab(pixels) / 255, scale=50, sigma=0.5, min_size=50)
        scores = normalize_min_max(compute_region_contrast(pixels, regions))
        return SaliencyMap(scores[regions], "score")


def compute_region_contrast(pixels: ColorImage, regions: Labels) -> FloatArray:
    """Return S per region, for (H, W, 3) uint8 sRGB and (H, W) consecutive labels from 0."""
    color_indices, palette = _quantize_colors(pixels)
    labels = regions.ravel()
    areas = np.bincount(labels)
    counts = np.bincount(labels * len(palette) + color_indices, minlength=len(areas) * len(palette))
    histograms = counts.reshape(len(areas), -1) / areas[:, None]
    contrast = histograms @ np.sqrt(compute_squared_distances(palette, palette)) @ histograms.T
    np.fill_diagonal(contrast, 0)
    positions = (np.indices(regions.shape).reshape(2, -1).T + 0.5) / regions.shape
    centroids = _average_by_label(labels, positions)
    affinity = np.exp(-compute_squared_distances(centroids, centroids) / _SPATIAL_VARIANCE)
    return (contrast * affinity) @ areas


def _quantize_colors(pixels: ColorImage) -> tuple[Labels, FloatArray]:
    """Return each pixel's palette index (H * W,), and the Lab palette (C, 3).

    Each channel is quantized to 12 bins. The most frequent colors that cover 95 % of the pixels
    form the palette, and every other color is replaced by the nearest of them.
    """
    rgb = pixels.reshape(-1, 3)
    bins = (rgb.astype(np.intp) * _BIN_COUNT >> 8) @ (_BIN_COUNT**2, _BIN_COUNT, 1)
    counts = np.bincount(bins)
    order = np.argsort(-counts, kind="stable")
    palette_size = int(np.searchsorted(counts[order].cumsum(), _PALETTE_COVERAGE * len(bins))) + 1
    palette_bins = order[: min(max(palette_size, _MIN_PALETTE_SIZE), int(np.count_nonzero(counts)))]
    bin_colors = np.indices((_BIN_COUNT,) * 3, np.float32).reshape(3, -1).T
    indices = compute_squared_distances(bin_colors, bin_colors[palette_bins]).argmin(axis=1)[bins]
    return indices, to_lab(np.rint(_average_by_label(indices, rgb)).astype(np.uint8)[None])[0]


def _average_by_label(labels: Labels, values: FloatArray) -> FloatArray:
    sums = np.stack([np.bincount(labels, column) for column in values.T], axis=1)
    return sums / np.bincount(labels)[:, None]


MODEL = RegionContrast
