"""Sizes and boxes. Coordinates are always x before y, and width before height."""

import math
from typing import Any, NamedTuple

Size = tuple[int, int]
"""Width and height in pixels, in the order of Pillow and OpenCV."""


class Box(NamedTuple):
    """An axis-aligned rectangle in pixels. `x_max` and `y_max` are exclusive."""

    x_min: float
    y_min: float
    x_max: float
    y_max: float

    @classmethod
    def from_size(cls, x_min: float, y_min: float, width: float, height: float) -> Box:
        """Return the box with this top-left corner and size."""
        return cls(x_min, y_min, x_min + width, y_min + height)

    @property
    def width(self) -> float:
        return self.x_max - self.x_min

    @property
    def height(self) -> float:
        return self.y_max - self.y_min

    @property
    def slices(self) -> tuple[slice, slice]:
        """The rows and columns that the box touches, to index an image with."""
        return (
            slice(max(math.floor(self.y_min), 0), max(math.ceil(self.y_max), 0)),
            slice(max(math.floor(self.x_min), 0), max(math.ceil(self.x_max), 0)),
        )

    def add_margin(self, fraction: float) -> Box:
        """Return the box grown on each side by `fraction` of its width or height."""
        x, y = fraction * self.width, fraction * self.height
        return Box(self.x_min - x, self.y_min - y, self.x_max + x, self.y_max + y)

    def scale_coordinates(self, old_size: Size, new_size: Size) -> Box:
        """Return the box after its image is resized from `old_size` to `new_size`."""
        x, y = new_size[0] / old_size[0], new_size[1] / old_size[1]
        return Box(self.x_min * x, self.y_min * y, self.x_max * x, self.y_max * y)


def get_size(image: Any) -> Size:
    """Return the width and height of an (H, W) or (H, W, C) array."""
    return image.shape[1], image.shape[0]


def scale_size(size: Size, long_edge: float, *, min_edge: int = 1) -> Size:
    """Return the size with the aspect ratio of `size` and this `long_edge`."""
    scale = long_edge / max(size)
    return max(round(size[0] * scale), min_edge), max(round(size[1] * scale), min_edge)


def limit_size(size: Size, max_dimension: int) -> Size:
    """Return `size`, scaled down if its long edge exceeds `max_dimension`."""
    return size if max(size) <= max_dimension else scale_size(size, max_dimension)
