"""SLIC superpixels (Achanta et al. 2012)."""

import numpy as np

from saliency_cli.arrays import FloatArray, Labels, resize_image
from saliency_cli.geometry import Size
from saliency_cli.segmentation.cells import CellGrid

_ITERATION_COUNT = 4
_MAX_CELL_SIZE = 8
"""In pixels, during the iterations. Larger cells are slower and score the same."""


def segment_slic(lab: FloatArray, grid_size: Size, *, compactness: float) -> Labels:
    """Return the (h, w) superpixel labels of `lab`.

    The centers are fitted at half resolution or less. A pixel may join those of 3 x 3 cells.

    Args:
        lab: An (h, w, 3) Lab image, which `grid_size` divides into square cells of even size.
        grid_size: The number of columns and rows of superpixels.
        compactness: The Lab distance that is equivalent to a spatial distance of one cell.
    """
    column_count, row_count = grid_size
    cell_size = min(len(lab) // row_count // 2, _MAX_CELL_SIZE)
    small_lab = resize_image(lab, (column_count * cell_size, row_count * cell_size))
    grid = CellGrid(small_lab, grid_size, compactness)
    cell_indices = np.pad(np.arange(len(grid.points)).reshape(row_count, -1), 1, mode="edge")
    candidates = np.lib.stride_tricks.sliding_window_view(cell_indices, (3, 3)).reshape(-1, 9)
    centers = grid.points[:, :-1].mean(axis=2)
    term_count = grid.points.shape[1]
    sum_indices = (candidates[..., None] * term_count + np.arange(term_count)).ravel()
    points = np.ascontiguousarray(grid.points.swapaxes(1, 2))
    for _ in range(_ITERATION_COUNT):
        nearest = grid.find_nearest_candidates(centers, candidates)
        one_hot = (nearest[:, None] == np.arange(9, dtype=np.int32)[:, None]).astype(np.float32)
        sums = np.bincount(sum_indices, (one_hot @ points).ravel()).reshape(-1, term_count)
        np.divide(sums[:, :-1], sums[:, -1:], out=centers, where=sums[:, -1:] > 0, dtype=np.float32)
    return CellGrid(lab, grid_size, compactness).assign_labels(centers, candidates)
