"""Mean-shift segmentation (Comaniciu and Meer 2002), with a flat kernel and one seed per cell."""

import numpy as np

from saliency_cli.arrays import FloatArray, Labels, compute_squared_distances, resize_image
from saliency_cli.geometry import Size
from saliency_cli.segmentation.cells import CellGrid

_ITERATION_COUNT = 5
_SAMPLED_CELL_SIZE = 3
_MIN_SUPPORT = 4
"""A mode with fewer samples than this, about half a cell, is discarded."""


def segment_mean_shift(
    image: FloatArray, grid_size: Size, *, bandwidth: float, spatial_bandwidth: float = 1.5
) -> Labels:
    """Return the (h, w) labels of an over-segmentation of `image`.

    The seeds ascend the density of a subsample of the pixels, in the joint space of features and
    position. Nearby modes are merged, and each pixel is assigned to the nearest mode.

    Args:
        image: (h, w, C) features, which `grid_size` divides into square cells.
        grid_size: The number of columns and rows of seeds.
        bandwidth: The kernel's radius, in the units of the features.
        spatial_bandwidth: The kernel's radius, in cells.
    """
    spacing = bandwidth / spatial_bandwidth
    sample_size = grid_size[0] * _SAMPLED_CELL_SIZE, grid_size[1] * _SAMPLED_CELL_SIZE
    samples = CellGrid(resize_image(image, sample_size), grid_size, spacing).points
    seeds = samples[:, :-1, _SAMPLED_CELL_SIZE**2 // 2]
    points = samples.swapaxes(1, 2).reshape(-1, samples.shape[1])
    modes, support = find_modes(seeds, points[:, :-1], bandwidth, _ITERATION_COUNT)
    modes = _suppress_weak_modes(modes, support, bandwidth / 2)
    spatial_distances = compute_squared_distances(seeds[:, -2:], modes[:, -2:])
    candidates = np.argsort(spatial_distances, axis=1, kind="stable")[:, :12]
    return CellGrid(image, grid_size, spacing).assign_labels(modes, candidates)


def find_modes(
    seeds: FloatArray, points: FloatArray, bandwidth: float, iteration_count: int
) -> tuple[FloatArray, FloatArray]:
    """Repeatedly move `seeds` (N, D) to the mean of the `points` (M, D) within `bandwidth`.

    Return the (N, D) modes and their (N,) support: the number of points in the last mean.
    """
    homogeneous_points = np.column_stack([points, np.ones(len(points), np.float32)])
    terms = np.column_stack([-2 * points, np.einsum("ij,ij->i", points, points)]).T.copy()
    modes = np.column_stack([seeds, np.ones(len(seeds), np.float32)])
    for _ in range(iteration_count):
        limits = np.float32(bandwidth**2) - np.einsum("ij,ij->i", modes[:, :-1], modes[:, :-1])
        sums = (modes @ terms < limits[:, None]).astype(np.float32) @ homogeneous_points
        np.divide(sums, sums[:, -1:], out=modes, where=sums[:, -1:] > 0)
    return modes[:, :-1], sums[:, -1]


def _suppress_weak_modes(modes: FloatArray, support: FloatArray, radius: float) -> FloatArray:
    """Remove the `modes` that have little `support` or lie within `radius` of a stronger one."""
    order = np.argsort(-support, kind="stable")
    modes = modes[order[support[order] >= min(_MIN_SUPPORT, np.median(support))]]
    is_suppressed, indices = np.zeros(len(modes), bool), []
    for index, is_neighbor in enumerate(compute_squared_distances(modes, modes) < radius**2):
        if not is_suppressed[index]:
            indices.append(index)
            is_suppressed |= is_neighbor
    return modes[indices]
