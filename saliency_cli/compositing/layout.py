"""Compute the frame: the rectangle of the image that an output shows. It may exceed the image."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from saliency_cli.arrays import Array, GrayImage, find_bounding_box, resize_image
from saliency_cli.compositing.objects import Objects
from saliency_cli.compositing.viewport import compute_scale
from saliency_cli.errors import FileError
from saliency_cli.geometry import Box, Size, get_size, limit_size

_THUMBNAIL_SEARCH_MAX_DIMENSION = 512
_HEADROOM = 0.08
"""A fraction of the window's height."""
_MIN_HEAD_WIDTH = 0.08
"""A fraction of the object's widest row. A narrower top part, such as an antenna, may be cut."""
_BOTTOM_ROW_WEIGHT = 0.25
"""The weight of the object's bottom row. That of its top row is 1."""
_MAX_BORDER_ITERATIONS = 100

_CornerAndSize = tuple[tuple[float, float], tuple[float, float]]


class Layout(NamedTuple):
    """How to frame an object."""

    crops: bool
    """False for the whole image."""
    margin: float | None
    """A fraction of the object's long edge. None gives a thumbnail the largest frame that fits."""
    fill: float | None = None
    """The fraction of the frame's width or height that the object spans. It overrides `margin`."""
    aspect: float | None = None
    """The frame's width over its height."""
    is_thumbnail: bool = False
    """Whether the frame must lie inside the image, even if it cuts the object."""
    shows_background: bool = False
    """Whether the output shows the original background, so that a margin stops at its border."""
    border: int = 0
    """The output pixels that growing, feathering or an outline add on each side of the object."""


class _Extent(NamedTuple):
    """The object's interval on one axis, and whether the image's border cuts it at each end."""

    start: float
    end: float
    is_cut_at_start: bool
    is_cut_at_end: bool

    @property
    def is_cut_at_both_ends(self) -> bool:
        return self.is_cut_at_start and self.is_cut_at_end

    def add_border(self, width: float) -> _Extent:
        """Return the extent grown by `width` at each end that is not cut."""
        start = self.start - (0 if self.is_cut_at_start else width)
        return self._replace(start=start, end=self.end + (0 if self.is_cut_at_end else width))


def compute_crop_box(alpha: GrayImage, layout: Layout, output_size: Size | None) -> Box:
    """Return the frame for the object `alpha`. Without `output_size`, it is rounded to pixels.

    One length of `output_size` may be 0, which leaves it free.
    """
    image_size = get_size(alpha)
    aspect = output_size[0] / output_size[1] if output_size and all(output_size) else layout.aspect
    has_object = layout.crops and bool(cv2.countNonZero(alpha))
    if layout.is_thumbnail:
        lengths = _fit_aspect(image_size, aspect, grow=False)
        if has_object and (layout.margin is not None or layout.fill):
            lengths = min(lengths, _frame_object(alpha, layout, aspect, output_size)[1])
        corner = position_window(alpha, lengths)
    elif has_object:
        corner, lengths = _frame_object(alpha, layout, aspect, output_size)
    else:
        lengths = _fit_aspect(image_size, aspect if output_size else None, grow=True)
        corner = (image_size[0] - lengths[0]) / 2, (image_size[1] - lengths[1]) / 2
    if output_size:
        return Box.from_size(*corner, *lengths)
    return Box.from_size(*map(round, corner), *(max(round(length), 1) for length in lengths))


def compute_required_long_edge(
    alphas: Iterable[GrayImage], layout: Layout, output_sizes: Sequence[Size]
) -> int:
    """Return the image's long edge in pixels of the output that magnifies it most."""
    return max(
        math.ceil(compute_scale(compute_crop_box(alpha, layout, size), size) * max(alpha.shape))
        for alpha in alphas
        for size in output_sizes
    )


def _frame_object(
    alpha: GrayImage, layout: Layout, aspect: float | None, output_size: Size | None
) -> _CornerAndSize:
    """Return a frame around the whole object, its `layout.border` and its margin."""
    extents, border = _measure_extents(alpha), 0.0
    # The border's width in the image depends on the frame's scale, so this finds a fixed point.
    for _ in range(_MAX_BORDER_ITERATIONS):
        grown = [extent.add_border(border) for extent in extents]
        corner, lengths = _frame_extents(grown, get_size(alpha), layout, aspect)
        scale = compute_scale(Box.from_size(*corner, *lengths), output_size)
        if abs(border * scale - layout.border) < 0.01:
            return corner, lengths
        border = layout.border / scale
    raise FileError(
        f"--grow, --feather and --outline add {layout.border} pixels, which fill --size"
    )


def _frame_extents(
    extents: Sequence[_Extent], image_size: Size, layout: Layout, aspect: float | None
) -> _CornerAndSize:
    """Return a frame around the object's `extents` along x and y, with its margin."""
    stays_inside = layout.shows_background and not layout.fill
    object_size = [extent.end - extent.start for extent in extents]
    padding: float = round((layout.margin or 0) * max(object_size))
    intervals = []
    for extent, length, limit in zip(extents, object_size, image_size, strict=True):
        if layout.fill:
            padding = 0 if extent.is_cut_at_both_ends else length * (1 / layout.fill - 1) / 2
            intervals.append((extent.start - padding, extent.end + padding))
            continue
        start = extent.start - (0 if extent.is_cut_at_start else padding)
        end = extent.end + (0 if extent.is_cut_at_end else padding)
        if stays_inside:
            start, end = max(start, min(extent.start, 0)), min(end, max(extent.end, limit))
        intervals.append((start, end))
    lengths = _fit_aspect([end - start for start, end in intervals], aspect, grow=True)
    tightest = _fit_aspect(object_size, aspect, grow=True)
    if aspect and any(
        extents[axis].is_cut_at_both_ends and tightest[axis] - object_size[axis] < 1e-6
        for axis in (0, 1)
    ):
        lengths = tightest  # Keeping two opposite cuts on the frame's border overrides the margin.

    corner = []
    for extent, interval, length, limit in zip(
        extents, intervals, lengths, image_size, strict=True
    ):
        start = (sum(interval) - length) / 2
        if extent.is_cut_at_start != extent.is_cut_at_end:
            start = extent.start if extent.is_cut_at_start else extent.end - length
        elif stays_inside:
            start = min(max(start, 0), limit - length) if length <= limit else (limit - length) / 2
        corner.append(min(max(start, extent.end - length), extent.start))
    return (corner[0], corner[1]), lengths


def _fit_aspect(size: Sequence[float], aspect: float | None, *, grow: bool) -> tuple[float, float]:
    """Return width and height, with one of them grown or shrunk to the ratio `aspect`."""
    if not aspect:
        return size[0], size[1]
    width = (max if grow else min)(size[0], size[1] * aspect)
    return width, width / aspect


def _measure_extents(alpha: GrayImage) -> tuple[_Extent, _Extent]:
    """Return the object's extents along x and y."""
    box = find_bounding_box(alpha)
    width, height = int(box.width), int(box.height)
    left, right = (_is_cut_at_top(view, height, width) for view in (alpha.T, alpha.T[::-1]))
    top, bottom = (_is_cut_at_top(view, width, height) for view in (alpha, alpha[::-1]))
    return _Extent(box.x_min, box.x_max, left, right), _Extent(box.y_min, box.y_max, top, bottom)


def _is_cut_at_top(alpha: GrayImage, object_width: int, object_height: int) -> bool:
    """Return whether the top border cuts the object, rather than being tangent to it.

    A cut leaves a long straight end, or one at least half as wide as the object just below it.
    """
    # An upsampled alpha may fade in its outermost rows.
    contact = np.count_nonzero(alpha[: 1 + object_height // 400].max(axis=0) > 127)
    below = np.count_nonzero(alpha[min(max(object_height // 40, 2), len(alpha) - 1)] > 127)
    return bool(contact > min(max(below / 2, object_width / 100), object_width / 5))


def position_window(alpha: GrayImage, window_size: tuple[float, float]) -> tuple[float, float]:
    """Return x and y of the top-left corner at which a window covers most of the object `alpha`.

    What the window covers completely is centered. An object that is too tall is cut at the bottom.
    """
    image_size = get_size(alpha)
    small = resize_image(alpha, limit_size(image_size, _THUMBNAIL_SEARCH_MAX_DIMENSION))
    mask = small > 127
    corner = np.subtract(image_size, window_size) / 2
    if mask.any():
        scale = np.divide(get_size(small), image_size)
        width, height = np.maximum(np.rint(scale * window_size), 1).astype(int)
        rows = np.flatnonzero(mask.any(axis=1))
        weights = np.interp(np.arange(len(mask)), (rows[0], rows[-1] + 1), (1, _BOTTOM_ROW_WEIGHT))
        x = _find_best_center(weights @ mask, width, range(mask.shape[1] - width + 1))
        strip = np.zeros_like(small)
        columns = slice(max(int(x - width / 2), 0), int(x + width / 2) + 1)
        strip[:, columns] = small[:, columns]
        profile = weights * (strip > 127).sum(axis=1)
        y = _find_best_center(profile, height, _list_top_rows(strip, height))
        corner = np.divide((x, y), scale) - np.divide(window_size, 2)
    left, top = np.clip(corner, 0, np.maximum(np.subtract(image_size, window_size), 0))
    return float(left), float(top)


def _list_top_rows(alpha: GrayImage, window_height: int) -> list[int]:
    """Return the rows at which a window may start: at or just above the top of each object."""
    top_rows = [0] * (not alpha.any())
    for object_alpha in Objects(alpha).split_alpha():
        widths = cv2.reduce(object_alpha, 1, cv2.REDUCE_SUM, dtype=cv2.CV_32S).ravel()
        rows = np.flatnonzero(widths)
        head_row = int(np.argmax(widths >= _MIN_HEAD_WIDTH * widths.max()))
        above_head = max(head_row - round(_HEADROOM * window_height), 0)
        top_rows.append(int(rows[0]) if rows[-1] - rows[0] < window_height else above_head)
    rows = np.flatnonzero((alpha > 127).any(axis=1))
    return [*rows[:1], *top_rows] if len(rows) and np.ptp(rows) < window_height else top_rows


def _find_best_center(profile: Array, length: int, starts: Sequence[int]) -> float:
    """Return the center of the interval of `length` with the largest sum of the 1-D `profile`.

    Only intervals that begin at one of `starts` are compared.
    """
    cumulative = np.concatenate([[0], np.cumsum(profile)])
    candidates = np.array(starts)
    sums = cumulative[np.minimum(candidates + length, len(profile))] - cumulative[candidates]
    best = candidates[sums >= sums.max() * (1 - 1e-9)]
    start = best[len(best) // 2] if np.ptp(best) == len(best) - 1 else best[0]
    end = start + length
    covered = start + np.flatnonzero(profile[start:end])
    is_cut = end < len(profile) and profile[end - 1 : end + 1].all()
    return start + length / 2 if is_cut or not len(covered) else (covered[0] + covered[-1] + 1) / 2
