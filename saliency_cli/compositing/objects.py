"""Split an alpha into separate objects."""

import math
from collections.abc import Iterator
from typing import Any, Literal

import cv2
import numpy as np

from saliency_cli.arrays import (
    GrayImage,
    Labels,
    clear_outside_boxes,
    find_bounding_box,
    resize_image,
)
from saliency_cli.geometry import Size, get_size, limit_size
from saliency_cli.maps import SaliencyMap

Selection = Literal["all", "largest", "each"]

MAX_OBJECT_COUNT = 100
_LABELING_MAX_DIMENSION = 1024
_THRESHOLDING_MAX_DIMENSION = 256
_MIN_AREA_FRACTION = 0.02
"""Relative to the largest object."""
_MAX_INVISIBLE_ALPHA = 32


class Objects:
    """The connected components of `alpha`, largest first. A small one joins the nearest object."""

    def __init__(self, alpha: GrayImage) -> None:
        self.alpha = alpha
        mask = resize_image(alpha, limit_size(get_size(alpha), _LABELING_MAX_DIMENSION)) > 127
        _, labels, statistics, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
        areas = statistics[1:, cv2.CC_STAT_AREA]
        order = np.argsort(-areas, kind="stable")
        order = order[areas[order] >= _MIN_AREA_FRACTION * areas.max(initial=0)]
        self.total_count = len(order) or int(alpha.any())
        self.count = min(self.total_count, MAX_OBJECT_COUNT)
        if self.count > 1:
            ranks = np.zeros(len(areas) + 1, np.uint8)
            ranks[order + 1] = np.minimum(np.arange(len(order)), MAX_OBJECT_COUNT) + 1
            self._labels = _expand_labels(ranks.take(np.asarray(labels, np.int32)), get_size(alpha))

    def split_alpha(self, selection: Selection = "each") -> Iterator[GrayImage]:
        """Yield the full-size alpha of each object, or only of the `largest`."""
        for index in range(min(self.count, 1) if selection == "largest" else self.count):
            yield self.alpha * (self._labels == index + 1) if self.count > 1 else self.alpha

    def select_alphas(self, selection: Selection, *, trim_low_alpha: bool) -> Iterator[GrayImage]:
        """Yield the alpha of each output, and at least one.

        If `trim_low_alpha`, low alpha outside the bounding box of the visible part is cleared.
        """
        is_whole = selection == "all" or not self.count
        for alpha in [self.alpha] if is_whole else self.split_alpha(selection):
            yield _trim_low_alpha(alpha) if trim_low_alpha else alpha

    def measure_objects(self, image_size: Size, selection: Selection) -> list[dict[str, Any]]:
        """Return each selected object's `box` and `area`, in pixels of an image of `image_size`."""
        alpha_size = get_size(self.alpha)
        pixel_area = math.prod(image_size) / math.prod(alpha_size)
        return [
            {
                "box": list(
                    map(round, find_bounding_box(alpha).scale_coordinates(alpha_size, image_size))
                ),
                "area": round(cv2.sumElems(alpha)[0] / 255 * pixel_area),
            }
            for alpha in self.split_alpha(selection)
        ]


def threshold_map(saliency: SaliencyMap, image_size: Size) -> GrayImage:
    """Return a small binary alpha, by which frames are estimated before matting."""
    values = saliency.to_gray(limit_size(image_size, _THRESHOLDING_MAX_DIMENSION))
    rule = cv2.THRESH_BINARY if saliency.kind == "probability" else cv2.THRESH_OTSU
    return cv2.threshold(values, 127, 255, rule)[1]


def _trim_low_alpha(alpha: GrayImage) -> GrayImage:
    """Clear `alpha` outside the bounding box of its visible components that exceed 0.5."""
    visible = cv2.threshold(alpha, _MAX_INVISIBLE_ALPHA, 255, cv2.THRESH_BINARY)[1]
    contours = cv2.findContours(visible, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    solid = [points for points in contours if alpha[find_bounding_box(points).slices].max() > 127]
    return (
        clear_outside_boxes(alpha, [find_bounding_box(np.concatenate(solid))]) if solid else alpha
    )


def _expand_labels(labels: Labels, size: Size) -> Labels:
    """Return, at `size`, the nearest nonzero value of `labels` for every pixel."""
    _, nearest_labels = cv2.distanceTransformWithLabels(
        (labels == 0).view(np.uint8), cv2.DIST_L2, 3
    )
    nearest = np.asarray(nearest_labels, np.int32)
    lookup = np.zeros(nearest.max() + 1, np.uint8)
    lookup[nearest[labels > 0]] = labels[labels > 0]
    return cv2.resize(lookup.take(nearest), size, interpolation=cv2.INTER_NEAREST_EXACT)
