"""The input of a metric: a prediction, its ground truth, and the pixel counts of the two."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Self

import cv2
import numpy as np

from saliency_cli.arrays import (
    Array,
    ColorImage,
    FloatArray,
    GrayImage,
    Labels,
    Mask,
    find_bounding_box,
    split_rows,
)
from saliency_cli.evaluation.metrics.confusion import ConfusionMatrix
from saliency_cli.geometry import Box
from saliency_cli.segmentation.segment_rule import segment_image, select_salient_segments

Region = tuple[slice, slice]  # Rows, then columns.

_MAX_HISTOGRAM_PIXELS = 1 << 24  # OpenCV counts in float32, which is exact up to this number.


class _Memoizing:
    """Caches intermediate results on an object that is part of several pairs."""

    def __init__(self) -> None:
        self._cache: dict[object, Any] = {}

    def compute_once[Result](self, function: Callable[[Self], Result]) -> Result:
        """Return `function(self)`, computed at the first call and cached."""
        if function not in self._cache:
            self._cache[function] = function(self)
        return self._cache[function]


class Prediction(_Memoizing):
    """A saliency map, with what depends on it alone.

    Attributes:
        pixels: (H, W) uint8.
        lookup_table: (256,) float64 in [0, 1]: the min-max normalized value of each gray value.
            A constant map is only divided by 255.
    """

    def __init__(self, pixels: GrayImage) -> None:
        super().__init__()
        self.pixels = pixels
        self.min_value, self.max_value = int(pixels.min()), int(pixels.max())
        self.is_constant = self.min_value == self.max_value
        low, high = (0, 1) if self.is_constant else (self.min_value / 255, self.max_value / 255)
        self.lookup_table = np.clip((np.arange(256) / 255 - low) / (high - low), 0, 1)

    def normalize_pixels(self, region: Region | slice = slice(None)) -> FloatArray:
        """Return the normalized values, in [0, 1], of the pixels in `region`."""
        return cv2.LUT(self.pixels[region], self.lookup_table.astype(np.float32))

    @cached_property
    def mask(self) -> Mask:
        """The pixels whose normalized value exceeds 0.5."""
        return self.pixels >= np.count_nonzero(self.lookup_table <= 0.5)

    @property
    def alpha(self) -> GrayImage:
        """The map without normalization, except that a map of 0 and 1 becomes 0 and 255."""
        return self.pixels * np.uint8(255) if self.max_value == 1 else self.pixels


class GroundTruth(_Memoizing):
    """A ground-truth mask, with what depends on it alone.

    Attributes:
        mask: (H, W) uint8 of 0 and 1, because OpenCV does not accept bool.
        alpha: (H, W) uint8: the mask before binarization. Only the matting metrics need it.
        image: The RGB input image, of any size. Only the segment metrics need it.
    """

    def __init__(self, mask: Mask, alpha: GrayImage | None, image: ColorImage | None) -> None:
        super().__init__()
        self.mask = np.ascontiguousarray(mask).view(np.uint8)
        self.alpha: Any = alpha
        self.image: Any = image

    @cached_property
    def segment_labels(self) -> Labels:
        """The mean-shift segmentation of `image`."""
        return segment_image(self.image)

    @cached_property
    def quadrants(self) -> list[Region]:
        """The four regions that meet at the foreground's centroid, as in the S-measure."""
        y, x = (_compute_centroid(self.mask, axis) + 1 for axis in (1, 0))
        return [
            (rows, columns)
            for rows in (slice(y), slice(y, None))
            for columns in (slice(x), slice(x, None))
        ]


class Pair:
    """A prediction and a ground truth of the same size.

    Attributes:
        histograms: (2, 256): the histogram of the map on the background and on the foreground.
        quadrant_histograms: (4, 2, 256): the same for each of `ground_truth.quadrants`.
    """

    def __init__(self, prediction: Prediction, ground_truth: GroundTruth) -> None:
        self.prediction, self.ground_truth = prediction, ground_truth
        self.quadrant_histograms = np.array(
            [self._compute_histograms(region) for region in ground_truth.quadrants]
        )
        self.histograms = self.quadrant_histograms.sum(axis=0)
        # Column v counts the pixels with a gray value of at least v.
        self._cumulative_counts = np.zeros((2, 257))
        self._cumulative_counts[:, :256] = self.histograms[:, ::-1].cumsum(axis=1)[:, ::-1]

    @cached_property
    def swept_confusion(self) -> ConfusionMatrix:
        """At 256 thresholds. Threshold t selects the pixels with floor(255 value) >= t."""
        thresholds = np.searchsorted(self.prediction.lookup_table * 255, np.arange(256))
        return self._get_confusion(thresholds)

    @cached_property
    def adaptive_confusion(self) -> ConfusionMatrix:
        """At a threshold of twice the map's mean, capped at 1 (Achanta et al. 2009)."""
        values = self.prediction.lookup_table
        mean = self.histograms.sum(axis=0) @ values / self.prediction.pixels.size
        return self._get_confusion(np.searchsorted(values, min(2 * mean, 1)))

    @cached_property
    def fixed_confusion(self) -> ConfusionMatrix:
        """Of the pixels whose normalized value exceeds 0.5."""
        return self._get_confusion(np.searchsorted(self.prediction.lookup_table, 0.5, "right"))

    @cached_property
    def segment_confusion(self) -> ConfusionMatrix:
        """Of the segments that exceed twice the map's mean: Shen and Wu's second protocol."""
        values = self.prediction.normalize_pixels()
        mask = select_salient_segments(values, self.ground_truth.segment_labels)
        tp = np.array(np.count_nonzero(mask & self.ground_truth.mask))
        negatives, positives = self._cumulative_counts[:, 0]
        return ConfusionMatrix(tp, np.count_nonzero(mask) - tp, positives, negatives)

    def _get_confusion(self, min_gray_value: Any) -> ConfusionMatrix:
        fp, tp = self._cumulative_counts[:, min_gray_value]
        negatives, positives = self._cumulative_counts[:, 0]
        return ConfusionMatrix(tp, fp, positives, negatives)

    def _compute_histograms(self, region: Region) -> Array:
        pixels, mask = self.prediction.pixels[region], self.ground_truth.mask[region]
        histograms = np.zeros((2, 256))
        if pixels.size and self.prediction.is_constant:
            positives = cv2.countNonZero(mask)
            histograms[:, self.prediction.min_value] = mask.size - positives, positives
        elif pixels.size:
            for rows in split_rows(len(pixels), pixels.shape[1], _MAX_HISTOGRAM_PIXELS):
                channels = [mask[rows], pixels[rows]]
                histograms += cv2.calcHist(channels, [0, 1], None, [2, 256], [0, 2, 0, 256])
        return histograms


def find_foreground_region(mask: Array, margin: int) -> Region | None:
    """Return the bounding box of (H, W) uint8 `mask` plus `margin` pixels, or None if all is 0."""
    x_min, y_min, x_max, y_max = find_bounding_box(mask)
    box = Box(x_min - margin, y_min - margin, x_max + margin, y_max + margin)
    return box.slices if x_max > x_min else None


def _compute_centroid(mask: Array, summed_axis: int) -> int:
    """Return the foreground's mean row if `summed_axis` is 1, or its mean column if it is 0."""
    counts = cv2.reduce(mask, summed_axis, cv2.REDUCE_SUM, dtype=cv2.CV_32S).ravel()
    return round(int(counts @ np.arange(counts.size)) / max(int(counts.sum()), 1))
