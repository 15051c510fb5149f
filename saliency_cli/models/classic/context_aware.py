"""`ca`: Goferman, Zelnik-Manor and Tal, "Context-aware saliency detection", 2010.

The paper's last step, a face detector, is omitted.
"""

import cv2
import numpy as np

from saliency_cli.arrays import (
    FloatArray,
    GrayImage,
    compute_squared_distances,
    normalize_min_max,
    resize_image,
)
from saliency_cli.geometry import get_size, scale_size
from saliency_cli.io.image import InputImage
from saliency_cli.maps import SaliencyMap
from saliency_cli.models.base import Model
from saliency_cli.segmentation.color_spaces import to_lab

# The paper's values.
_SCALES, _MIN_SCALE = (1, 0.8, 0.5, 0.3), 0.2
_PATCH_SIZE, _STRIDE = 7, 4
_NEIGHBOR_COUNT, _POSITION_WEIGHT, _ATTENTION_THRESHOLD = 64, 3, 0.8

_MAX_CANDIDATE_COUNT = 400
"""Neighbors come from a fixed sample of this size, and K shrinks with it. 700 scored the same."""
_BATCH_SIZE = 128
"""The distances of this many patches fit in the CPU cache."""


class ContextAware(Model):
    """A patch is salient if even the most similar patches differ from it, at several scales."""

    min_long_edge = 250

    def predict(self, image: InputImage, prior: GrayImage | None = None) -> SaliencyMap:
        size = scale_size(image.size, self.min_long_edge, min_edge=_PATCH_SIZE)
        lab = to_lab(image.resize_to_srgb(size))
        search_scales = {s: {max(s / n, _MIN_SCALE) for n in (1, 2, 4)} for s in _SCALES}
        grids = {s: _extract_patches(lab, s) for s in set().union(*search_scales.values())}
        patches = {scale: grid.reshape(-1, grid.shape[2]) for scale, grid in grids.items()}
        maps = []
        for scale in _SCALES:
            candidates = np.vstack([patches[other] for other in sorted(search_scales[scale])])
            scores = normalize_min_max(compute_distinctness(patches[scale], candidates))
            scores = scores.reshape(grids[scale].shape[:2])
            maps.append(_weight_by_attention_distance(resize_image(scores, size)))
        return SaliencyMap(normalize_min_max(np.mean(maps, axis=0)), "score")


def compute_distinctness(patches: FloatArray, candidates: FloatArray) -> FloatArray:
    """Return (N,) S = 1 - exp(-mean d), over the K `candidates` that are nearest to each patch.

    d is the color distance over (1 + c times the spatial distance). `patches` is (N, 2 + D) and
    `candidates` is (M, 2 + D); a row holds a position, then the colors.
    """
    sample_count = min(_MAX_CANDIDATE_COUNT, len(candidates))
    neighbor_count = max(min(_NEIGHBOR_COUNT, len(candidates)) * sample_count // len(candidates), 1)
    candidates = candidates[np.random.default_rng(0).permutation(len(candidates))[:sample_count]]
    mean_distances = []
    for batch in np.array_split(patches, -(-len(patches) // _BATCH_SIZE)):
        distances = np.sqrt(compute_squared_distances(batch[:, 2:], candidates[:, 2:]))
        spatial_distances = np.sqrt(compute_squared_distances(batch[:, :2], candidates[:, :2]))
        distances /= 1 + _POSITION_WEIGHT * spatial_distances
        distances.partition(neighbor_count - 1)
        mean_distances.append(distances[:, :neighbor_count].mean(axis=1))
    return 1 - np.exp(-np.concatenate(mean_distances))


def _extract_patches(lab: FloatArray, scale: float) -> FloatArray:
    """Return (rows, columns, 2 + D): each patch's position over the long edge, then its colors."""
    columns, rows = (max(round(length * scale / _STRIDE), 1) for length in get_size(lab))
    # The distance between a black patch and a white one becomes 1.
    scaled = resize_image(lab, (columns * _STRIDE, rows * _STRIDE)) / (100 * _PATCH_SIZE)
    before, after = (_PATCH_SIZE - _STRIDE) // 2, (_PATCH_SIZE - _STRIDE + 1) // 2
    padded = cv2.copyMakeBorder(scaled, before, after, before, after, cv2.BORDER_REFLECT)
    windows = np.lib.stride_tricks.sliding_window_view(padded, (_PATCH_SIZE, _PATCH_SIZE, 3))
    colors = windows[::_STRIDE, ::_STRIDE].reshape(rows, columns, -1)
    positions = (np.indices((rows, columns), np.float32) + 0.5) / max(rows, columns)
    return np.dstack([*positions, colors])


def _weight_by_attention_distance(saliency: FloatArray) -> FloatArray:
    """Multiply `saliency` by 1 - the normalized distance to the nearest attended pixel."""
    is_unattended = (saliency <= _ATTENTION_THRESHOLD * saliency.max()).view(np.uint8)
    distances = cv2.distanceTransform(is_unattended, cv2.DIST_L2, cv2.DIST_MASK_5)
    return saliency * (1 - normalize_min_max(distances))


MODEL = ContextAware
