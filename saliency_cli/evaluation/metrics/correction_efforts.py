"""The human correction efforts (HCE) of Qin et al. 2022: the mouse clicks that correct a mask."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from saliency_cli.arrays import Array, Mask
from saliency_cli.evaluation.metrics.pair import GroundTruth, Pair, find_foreground_region

_RELAXATION = 5  # The paper's gamma, in pixels.
_POLYGON_TOLERANCE = 2.0  # The epsilon of the Douglas-Peucker algorithm, in pixels.
_CROSS_KERNEL = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


def compute_hce(pair: Pair) -> int:
    """Return the number of clicks that correct the false positives and the false negatives.

    Errors within `_RELAXATION` pixels of the true negatives are ignored, unless they belong to a
    thicker error or to the ground truth's skeleton.
    """
    union = pair.prediction.mask | pair.ground_truth.mask
    region = find_foreground_region(union, 1)
    if region is None:
        return 0
    prediction = pair.prediction.mask[region]
    ground_truth = pair.ground_truth.mask[region].view(bool)
    interior = cv2.erode(union[region], _CROSS_KERNEL, iterations=_RELAXATION).view(bool)
    tp = prediction & ground_truth
    fp = _relax_errors(prediction & ~ground_truth, interior)
    fn = _relax_errors(ground_truth & ~prediction, interior)
    fn |= pair.ground_truth.compute_once(_compute_skeleton)[region] & ~prediction
    return _count_clicks(fp, tp | fn) + _count_clicks(fn, ~(tp | fp | fn))


def _compute_skeleton(ground_truth: GroundTruth) -> Mask:
    """Return the mask's skeleton. Thinning takes one pass per pixel of the object's thickness."""
    from skimage.morphology import skeletonize  # The import is slow, and only HCE needs it.

    skeleton = np.zeros(ground_truth.mask.shape, bool)
    if region := find_foreground_region(ground_truth.mask, 0):
        skeleton[region] = skeletonize(ground_truth.mask[region])
    return skeleton


def _relax_errors(errors: Mask, interior: Mask) -> Mask:
    """Return the `errors` within a geodesic distance of `_RELAXATION` of those in `interior`."""
    relaxed = errors & interior
    for _ in range(_RELAXATION):
        relaxed = _dilate_mask(relaxed) & errors
    return relaxed


def _count_clicks(errors: Mask, target: Mask) -> int:
    """Return the number of clicks that correct `errors`.

    Where a connected component of `errors` is adjacent to `target`, that boundary is redrawn as a
    polyline, with one click per vertex. Any other component is selected with one click.
    """
    contours, _ = cv2.findContours(errors.view(np.uint8), cv2.RETR_TREE, cv2.CHAIN_APPROX_NONE)
    if not contours:
        return 0
    x, y = np.concatenate(contours).reshape(-1, 2).astype(np.intp).T
    # Contours visit the pixels of a thin structure twice, and only the first visit counts.
    is_redrawn = np.zeros(len(x), bool)
    is_redrawn[np.unique(np.ravel_multi_index((y, x), errors.shape), return_index=True)[1]] = True
    is_redrawn &= _dilate_mask(target)[y, x]
    vertex_count = sum(
        len(cv2.approxPolyDP(polyline, _POLYGON_TOLERANCE, closed=False))
        for polyline in _split_contours(contours, is_redrawn)
    )
    label_count, labels = cv2.connectedComponents(errors.view(np.uint8))
    return vertex_count + label_count - 1 - len(np.unique(labels[y, x][is_redrawn]))


def _split_contours(contours: Sequence[Array], is_selected: Mask) -> Iterator[Array]:
    """Yield the runs of selected points. `is_selected` indexes the concatenated `contours`."""
    offset = 0
    for contour in contours:
        flags = np.concatenate(([False], is_selected[offset : offset + len(contour)], [False]))
        offset += len(contour)
        bounds = np.flatnonzero(flags[1:] != flags[:-1]).reshape(-1, 2)
        runs = [contour[start:stop] for start, stop in bounds]
        if len(runs) > 1 and np.abs(runs[0][0] - runs[-1][-1]).max() == 1:
            # The run wraps around. The reference implementation reverses its second part, which
            # changes the vertex count, so published scores depend on the reversal.
            runs = [*runs[1:-1], np.concatenate((runs[-1], runs[0][::-1]))]
        yield from runs


def _dilate_mask(mask: Mask) -> Mask:
    return cv2.dilate(mask.view(np.uint8), _CROSS_KERNEL).view(bool)
