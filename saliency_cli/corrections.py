"""Correct a map or an alpha with the user's keep and erase strokes."""

from collections.abc import Callable

import cv2
import numpy as np

from saliency_cli.arrays import FloatArray, GrayImage, Mask, resize_image
from saliency_cli.compositing.objects import Objects
from saliency_cli.geometry import get_size
from saliency_cli.io.image import InputImage
from saliency_cli.io.strokes import Strokes
from saliency_cli.maps import SaliencyMap
from saliency_cli.segmentation.strokes import compute_working_size, spread_strokes

# In pixels of the working size.
_EDGE_RADIUS = 2
"""How far the true edge of a changed region may lie from that of its superpixels."""
_SEAM_RADIUS, _HALO_RADIUS = 3, 16
"""How far a changed region's old soft edge may extend toward an unchanged one, and elsewhere."""


def apply_strokes(
    image: InputImage,
    saliency: SaliencyMap,
    alpha: GrayImage,
    strokes: Strokes,
    refine_edges: Callable[[SaliencyMap], GrayImage] | None = None,
) -> tuple[GrayImage, SaliencyMap]:
    """Return `alpha` and `saliency`, changed only under `strokes` and in the parts that they mark.

    Args:
        image: It may be decoded at any size. The result never exceeds `image.alpha`.
        saliency: The map from which `alpha` was made.
        alpha: (H, W) uint8.
        strokes: At the size of `alpha`.
        refine_edges: Returns the (H, W) alpha of a coarse map. Without it, new edges are blurred.
    """
    size, working_size = get_size(alpha), compute_working_size(image.size)
    values = saliency.to_gray(saliency.size)
    coarse = resize_image(alpha, working_size)
    added, removed = spread_strokes(image.resize_to_srgb(working_size), values, coarse, *strokes)
    if added.any() or removed.any():
        mask = ((coarse > 127) | added) & ~removed
        may_rise, may_fall = _add_old_edge(added, ~mask), _add_old_edge(removed, mask)

        def merge_changes(old: GrayImage, new: GrayImage) -> GrayImage:
            lower_bound = cv2.min(old, resize_image(~may_fall, get_size(old)))
            upper_bound = cv2.max(old, resize_image(may_rise, get_size(old)))
            return cv2.min(cv2.max(resize_image(new, get_size(old)), lower_bound), upper_bound)

        smooth_mask = cv2.GaussianBlur(mask * np.uint8(255), (3, 3), 0)
        target = merge_changes(coarse, smooth_mask)
        if refine_edges:  # It may move an edge, but not undo a change.
            minimum = (_measure_distances(~mask) > _EDGE_RADIUS) * np.uint8(255)
            maximum = (_measure_distances(mask) <= _EDGE_RADIUS) * np.uint8(255)
            target = refine_edges(SaliencyMap(target, "probability"))
            target = cv2.max(target, resize_image(minimum, size))
            target = cv2.min(target, resize_image(maximum, size))
        alpha, values = merge_changes(alpha, target), merge_changes(values, smooth_mask)
    alpha = cv2.subtract(cv2.max(alpha, strokes.keep), strokes.erase)
    if image.alpha is not None:
        alpha = cv2.min(alpha, resize_image(image.alpha, size))
    return alpha, SaliencyMap(values, saliency.kind)


def select_largest_object(alpha: GrayImage, strokes: Strokes) -> GrayImage:
    """Return the `alpha` of the largest object, and of each other one under a keep stroke."""
    selected = np.zeros_like(alpha)
    for index, part in enumerate(Objects(alpha).select_alphas("each", trim_low_alpha=False)):
        if index == 0 or cv2.hasNonZero(cv2.min(part, strokes.keep)):
            selected |= part
    return selected


def _add_old_edge(changed: Mask, unchanged: Mask) -> GrayImage:
    """Return 255 in `changed` and its old soft edge. `unchanged` has the value that it had."""
    radius = _measure_distances(unchanged).clip(_SEAM_RADIUS, _HALO_RADIUS)
    return (_measure_distances(changed) <= radius) * np.uint8(255)


def _measure_distances(mask: Mask) -> FloatArray:
    """Return each pixel's distance to the nearest one of `mask`."""
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 3)
