"""Run the edge refiner coarse to fine: each pyramid level's alpha is the next level's input.

The network runs only on tiles along the object's outline, so its cost is proportional to the
outline's length rather than to the image's area.
"""

from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from saliency_cli.arrays import (
    Array,
    ColorImage,
    FloatArray,
    GrayImage,
    average_blocks,
    pad_to_multiple,
    resize_image,
)
from saliency_cli.geometry import Box, Size, get_size
from saliency_cli.io.digests import get_file_state
from saliency_cli.weights.header import check_header

CELL_SIZE = 8
"""The network's coarsest stride, in pixels of the coarse alpha. Tiles consist of whole cells."""
_MIN_SPLIT_LENGTH, _MAX_TILE_LENGTH = 6, 40
"""In cells. The maximum bounds the network's memory."""
_CALL_OVERHEAD = 24
"""The fixed cost of one network call, as a number of cells."""

# These were tuned on the validation mattes and on DUTS-TR's validation images.
_LAST_LEVEL_MAX_DIMENSION = 3072
"""The network runs on no larger level. Its coefficients are upsampled to a larger image."""
_OUTLINE_TOLERANCE, _OUTLINE_RADIUS = 24, 4
_ANCHOR_WEIGHT = 0.3
"""The input map's weight in every coarse alpha. It stops errors from growing between levels."""
_ANCHOR_SIGMA = 2
"""In pixels of the map. The network would take an unblurred edge for exact, and harden hair."""
_ALPHA_GAIN = 1.04
"""It saturates the last 2 % at each end of the range, so that no low alpha remains."""


class Refiner:
    """A loaded refiner network, as `training.refiner` defines it. It is thread-safe."""

    def __init__(self, path: Path) -> None:
        from saliency_cli.weights.runtime import open_session, read_header

        self._session = open_session(path)
        check_header(read_header(self._session), "refiner", path)

    def refine_alpha(
        self, pixels: ColorImage, saliency: GrayImage, first_level_max_dimension: int
    ) -> GrayImage:
        """Return the object's alpha as (H, W) uint8.

        Args:
            pixels: The (H, W, 3) uint8 image.
            saliency: A uint8 map of any size, which crosses 128 at the object's outline.
            first_level_max_dimension: The image is halved until its long edge is at most this.
        """
        pyramid = [pixels]
        while max(pyramid[-1].shape[:2]) > first_level_max_dimension:
            pyramid.append(average_blocks(pyramid[-1], 2))
        last_index = sum(max(level.shape[:2]) > _LAST_LEVEL_MAX_DIMENSION for level in pyramid)
        width, height = get_size(pyramid[-1])
        coarse_alpha = resize_image(saliency, ((width + 1) // 2, (height + 1) // 2))
        for level in pyramid[:last_index:-1]:
            alpha = self._refine_level(level, coarse_alpha, level, 1)
            anchor = cv2.GaussianBlur(saliency, (0, 0), _ANCHOR_SIGMA)
            coarse_alpha = cv2.addWeighted(
                alpha, 1 - _ANCHOR_WEIGHT, resize_image(anchor, get_size(alpha)), _ANCHOR_WEIGHT, 0
            )
        return self._refine_level(pyramid[last_index], coarse_alpha, pixels, 2**last_index)

    def _refine_level(
        self, level: ColorImage, coarse_alpha: GrayImage, target: ColorImage, scale: int
    ) -> GrayImage:
        """Run the network on `level` and `coarse_alpha`, and return the alpha of `target`.

        `coarse_alpha` has half the size of `level`, and `target` has `scale` times that size.
        """
        outline_cells = find_outline_cells(coarse_alpha, _OUTLINE_TOLERANCE, _OUTLINE_RADIUS)
        cell_alpha = (coarse_alpha[::CELL_SIZE, ::CELL_SIZE] > 127) * np.uint8(255)
        target_cell_size = 2 * scale * CELL_SIZE
        alpha = _upsample_cells(cell_alpha, target_cell_size, get_size(target))
        # A tile may include interior cells. They stay opaque, or stripes could be taken for a mesh.
        interior = cell_alpha * (1 - outline_cells)
        for tile in compute_covering_tiles(outline_cells):
            context = Box(tile.x_min - 1, tile.y_min - 1, tile.x_max + 1, tile.y_max + 1)
            coefficients = self._predict_coefficients(
                pad_to_multiple(_crop_cells(level, context, 2 * CELL_SIZE), 2 * CELL_SIZE),
                pad_to_multiple(_crop_cells(coarse_alpha, context, CELL_SIZE), CELL_SIZE),
            )
            coefficients = cv2.resize(coefficients, None, fx=2 * scale, fy=2 * scale)
            # At the image's top and left borders, the context has no margin to remove.
            x, y = (target_cell_size if start else 0 for start in (tile.x_min, tile.y_min))
            colors = _crop_cells(target, tile, target_cell_size)
            np.maximum(
                _apply_coefficients(coefficients[y:, x:], colors),
                _upsample_cells(interior[tile.slices], target_cell_size, get_size(colors)),
                out=_crop_cells(alpha, tile, target_cell_size),
            )
        return alpha

    def _predict_coefficients(self, pixels: ColorImage, coarse_alpha: GrayImage) -> FloatArray:
        """Return a and b of alpha = a . RGB + b, as (h, w, 4) at the size of `coarse_alpha`."""
        batches = {"image": pixels.transpose(2, 0, 1)[None], "rough": coarse_alpha[None, None]}
        inputs = {
            name: np.divide(batch, np.float32(255), order="C") for name, batch in batches.items()
        }
        return cv2.merge(list(self._session.run(None, inputs)[0][0]))


def load_refiner(path: Path) -> Refiner:
    """Return the refiner at `path`, cached until the file changes. Raise UsageError if invalid."""
    return _load_cached_refiner(path, get_file_state(path))


@lru_cache(maxsize=2)
def _load_cached_refiner(path: Path, _file_state: object) -> Refiner:
    return Refiner(path)


def find_outline_cells(alpha: GrayImage, tolerance: int, radius: int) -> Array:
    """Return a uint8 grid with one item per cell of `alpha`: 1 if the cell needs refining, else 0.

    A cell needs none if it and the `radius` pixels around it are all within `tolerance` gray levels
    of 0, or all within `tolerance` of 255.
    """
    padded = pad_to_multiple(alpha, CELL_SIZE)
    kernel = np.ones((CELL_SIZE + 2 * radius,) * 2, np.uint8)
    maxima, minima = (
        rank_filter(padded, kernel, anchor=(radius, radius))[::CELL_SIZE, ::CELL_SIZE]
        for rank_filter in (cv2.dilate, cv2.erode)
    )
    return np.asarray((maxima > tolerance) & (minima < 255 - tolerance)).view(np.uint8)


def compute_covering_tiles(cells: Array) -> list[Box]:
    """Return disjoint boxes that cover the nonzero items of the uint8 grid `cells` at low cost."""
    return _split_region(cells, Box(0, 0, *get_size(cells)))[1]


def _split_region(cells: Array, region: Box) -> tuple[int, list[Box]]:
    """Return the cost and the tiles of `region`: its bounding box, or its halves if cheaper."""
    x, y, width, height = cv2.boundingRect(cells[region.slices])
    if not width:
        return 0, []
    tile = Box.from_size(region.x_min + x, region.y_min + y, width, height)
    cost = (width + 2) * (height + 2) + _CALL_OVERHEAD  # The context adds a cell on each side.
    if max(width, height) < _MIN_SPLIT_LENGTH:
        return cost, [tile]
    middle_x, middle_y = tile.x_min + width // 2, tile.y_min + height // 2
    halves = (
        (tile._replace(x_max=middle_x), tile._replace(x_min=middle_x))
        if width > height
        else (tile._replace(y_max=middle_y), tile._replace(y_min=middle_y))
    )
    (first_cost, first), (second_cost, second) = (_split_region(cells, half) for half in halves)
    if cost <= first_cost + second_cost and max(width, height) <= _MAX_TILE_LENGTH:
        return cost, [tile]
    return first_cost + second_cost, first + second


def _apply_coefficients(coefficients: FloatArray, colors: ColorImage) -> GrayImage:
    """Return alpha = a . RGB + b. `coefficients` may extend below and right of `colors`."""
    terms = cv2.cvtColor(colors, cv2.COLOR_RGB2RGBA).astype(np.float32)  # b multiplies the 255.
    terms *= coefficients[: len(colors), : colors.shape[1]]
    alpha = cv2.transform(terms, np.array([[*[_ALPHA_GAIN] * 4, 127.5 * (1 - _ALPHA_GAIN)]]))
    return cv2.convertScaleAbs(np.maximum(alpha, 0))


def _crop_cells(image: Array, cells: Box, cell_size: int) -> Array:
    """Return a view of the box `cells`, in units of `cell_size` pixels, clipped to `image`."""
    return image[cells.scale_coordinates((1, 1), (cell_size, cell_size)).slices]


def _upsample_cells(cells: GrayImage, cell_size: int, size: Size) -> GrayImage:
    """Repeat each item of `cells` as a square of `cell_size` pixels, and crop that to `size`."""
    return cells.repeat(cell_size, axis=1)[:, : size[0]].repeat(cell_size, axis=0)[: size[1]]
