"""Over-segment an image into regions, and average per-pixel values over them."""

import numpy as np
from scipy import sparse

from saliency_cli.arrays import Array, ColorImage, FloatArray, Labels, Mask, resize_image
from saliency_cli.config import schema
from saliency_cli.geometry import Size, get_size
from saliency_cli.models.guided_filter import apply_box_filter
from saliency_cli.segmentation.cells import compute_grid_size, create_grid_labels
from saliency_cli.segmentation.color_spaces import to_lab
from saliency_cli.segmentation.mean_shift import segment_mean_shift
from saliency_cli.segmentation.slic import segment_slic

_LAB_UNITS_PER_GABOR_MAGNITUDE = 60


class Regions:
    """The regions of an image, numbered from 0 to `count` - 1.

    Attributes:
        labels: (h, w), the region of each pixel.
        coarse_labels: Every second row and column of `labels`. Statistics are computed on these.
        areas: (N,), as fractions of the image.
        centres: (N, 2), x and y as fractions of the width and the height.
        border_contacts: (4, N) bool, which regions touch the top, bottom, left and right border.
        grid_size: The columns and rows of the cells that seeded the regions.
    """

    def __init__(self, labels: Labels, grid_size: Size) -> None:
        """Renumber `labels` (h, w), whose values may have gaps."""
        counts = np.bincount(labels[::2, ::2].ravel(), minlength=int(labels.max()) + 1)
        new_labels = np.where(counts > 0, np.cumsum(counts > 0) - 1, -1).astype(np.int16)
        self.grid_size, self.labels = grid_size, new_labels.take(labels)
        self.coarse_labels = np.ascontiguousarray(self.labels[::2, ::2])
        if not counts.all():  # A region that the coarse labels miss joins its neighbor.
            rows, columns = np.divmod(np.flatnonzero(self.labels < 0), labels.shape[1])
            self.labels[rows, columns] = self.coarse_labels[rows // 2, columns // 2]
        counts = counts[counts > 0]
        self.count = len(counts)
        self._pixel_order = np.argsort(self.coarse_labels.ravel(), kind="stable")
        self._row_pointers = np.concatenate([[0], np.cumsum(counts)]).astype(np.int32)
        self._pixel_weights = np.repeat(1 / counts, counts).astype(np.float32)
        self._pooling_matrices: dict[tuple[int, ...], sparse.csr_array] = {}
        self.areas: FloatArray = (counts / self.coarse_labels.size).astype(np.float32)
        x, y = ((np.arange(length) + 0.5) / length for length in get_size(self.coarse_labels))
        self.centres: FloatArray = np.column_stack([self.means(x[None]), self.means(y[:, None])])
        borders = self.labels[0], self.labels[-1], self.labels[:, 0], self.labels[:, -1]
        self.border_contacts: Mask = np.array(
            [np.bincount(border, minlength=self.count) > 0 for border in borders]
        )

    def means(self, values: Array) -> FloatArray:
        """Return the region means, (N,) or (N, C), of `values` (h, w) or (h, w, C) of any size."""
        shape = values.shape[:2]
        if shape not in self._pooling_matrices:
            rows, columns = (
                ((np.arange(label_length) + 0.5) * length / label_length).astype(np.int32)
                for label_length, length in zip(self.coarse_labels.shape, shape, strict=True)
            )
            indices = (rows[:, None] * np.int32(shape[1]) + columns).take(self._pixel_order)
            self._pooling_matrices[shape] = sparse.csr_array(
                (self._pixel_weights, indices, self._row_pointers),
                shape=(self.count, shape[0] * shape[1]),
            )
        pixels = values.reshape(-1, *values.shape[2:]).astype(np.float32, copy=False)
        return self._pooling_matrices[shape] @ pixels

    def reduce_map_by_region(self, values: FloatArray, mode: str) -> FloatArray:
        """Reduce `values` (h, w) to (N,). `mode` selects each region's "mean" or its "center"."""
        if mode == "mean":
            return self.means(values)
        columns, rows = (self.centres * get_size(values)).astype(int).T
        return apply_box_filter(values, 2)[rows, columns]  # A single pixel would be noisy.

    def paint(self, values: Array) -> Array:
        """Return an image of the size of `labels`, from the regions' `values` (N,) or (N, C)."""
        return values.take(self.labels, axis=0)


def segment_regions(
    rgb: ColorImage, gabor: FloatArray, settings: schema.Regions
) -> tuple[FloatArray, Regions]:
    """Return `rgb` in Lab at about `settings.pixels` pixels, and its regions at that size.

    Mean shift also uses the mean of `gabor` (h', w', 12), the magnitudes of the finest scale.
    """
    grid_size = columns, rows = compute_grid_size(get_size(rgb), settings.count)
    cell_size = 2 * round(np.sqrt(settings.pixels / (columns * rows)) / 2)
    lab = to_lab(resize_image(rgb, (columns * cell_size, rows * cell_size)))
    lab[..., 0] *= settings.lightness_weight
    if settings.kind == "slic":
        labels = segment_slic(lab, grid_size, compactness=settings.compactness)
    elif settings.kind == "grid":
        labels = create_grid_labels(grid_size, cell_size)
    else:
        texture = resize_image(gabor.mean(axis=2) * _LAB_UNITS_PER_GABOR_MAGNITUDE, get_size(lab))
        labels = segment_mean_shift(
            np.dstack([lab, texture]),
            grid_size,
            bandwidth=settings.bandwidth,
            spatial_bandwidth=settings.spatial_bandwidth,
        )
    return lab, Regions(labels, grid_size)
