"""Group pixels in square cells, so that clustering takes a few batched matrix products."""

import cv2
import numpy as np

from saliency_cli.arrays import FloatArray, Labels
from saliency_cli.geometry import Size


def compute_grid_size(image_size: Size, cell_count: int) -> Size:
    """Return the columns and rows, at least 3 of each, of about `cell_count` near-square cells."""
    width, height = image_size
    row_count = int(np.clip(round(np.sqrt(cell_count * height / width)), 3, cell_count // 3))
    return max(3, round(cell_count / row_count)), row_count


def create_grid_labels(grid_size: Size, cell_size: int) -> Labels:
    """Return a label image with one region of `cell_size` x `cell_size` pixels per grid cell."""
    cell_indices = np.arange(grid_size[0] * grid_size[1]).reshape(grid_size[::-1])
    return cell_indices.repeat(cell_size, axis=0).repeat(cell_size, axis=1)


class CellGrid:
    """An image's pixels as points in the joint space of features and position, grouped by cell.

    Args:
        image: (h, w, C) features, which `grid_size` divides into square cells.
        grid_size: The number of columns and rows of cells.
        spacing: The distance between adjacent cells, in the units of the features.

    Attributes:
        points: (cells, C + 3, pixels per cell) float32: the features, x, y and a constant 1.
    """

    def __init__(self, image: FloatArray, grid_size: Size, spacing: float) -> None:
        column_count, row_count = grid_size
        cell_size, channel_count = len(image) // row_count, image.shape[2]
        self._block_shape = row_count, column_count, cell_size, cell_size
        points = np.empty((row_count, column_count, channel_count + 3, cell_size, cell_size), "f4")
        blocks = image.reshape(row_count, cell_size, column_count, cell_size, channel_count)
        points[:, :, :channel_count] = blocks.transpose(0, 2, 4, 1, 3)
        # The origin is the image's center, so that float32 keeps more digits of the distances.
        x, y = (((np.arange(n * cell_size) + 0.5) / cell_size - n / 2) * spacing for n in grid_size)
        points[:, :, -3] = x.reshape(1, -1, 1, cell_size)
        points[:, :, -2] = y.reshape(-1, 1, cell_size, 1)
        points[:, :, -1] = 1
        self.points = points.reshape(row_count * column_count, channel_count + 3, cell_size**2)

    def find_nearest_candidates(self, centers: FloatArray, candidates: Labels) -> Labels:
        """Return the column of `candidates` that is nearest to each pixel, as (cells, pixels).

        Args:
            centers: (N, C + 2) cluster centers in the joint space.
            candidates: (cells, K <= 16) indices of the centers that each cell's pixels may join.
        """
        terms = np.column_stack([-2 * centers, np.einsum("ij,ij->i", centers, centers)])
        # The pixel's squared norm does not affect the order. A constant keeps the sum positive.
        terms[:, -1] += 2 * terms[:, -1].max() + 1e5
        sort_keys = (terms[candidates] @ self.points).view(np.int32)
        # Positive floats sort like their bits. With the index in the low bits, min gives argmin.
        sort_keys &= ~15
        sort_keys |= np.indices(sort_keys.shape[1:], np.int32)[0]
        return sort_keys.min(axis=1) & 15

    def assign_labels(self, centers: FloatArray, candidates: Labels) -> Labels:
        """Return the (h, w) index of each pixel's nearest center, median-filtered against noise.

        The arguments are those of `find_nearest_candidates`.
        """
        offsets = np.arange(0, candidates.size, candidates.shape[1])[:, None]
        flat_indices = self.find_nearest_candidates(centers, candidates) + offsets
        blocks = candidates.astype(np.uint16).take(flat_indices).reshape(self._block_shape)
        return cv2.medianBlur(blocks.swapaxes(1, 2).reshape(len(blocks) * blocks.shape[2], -1), 3)
