"""The saliency map: the output of a model, and the input of matting and evaluation."""

from dataclasses import dataclass
from typing import Any, Literal

import cv2
import numpy as np

from saliency_cli.arrays import Array, GrayImage, resize_image, to_float32, to_uint8
from saliency_cli.geometry import Size, get_size, limit_size

MapKind = Literal["probability", "score", "matte"]
"""A `probability` is thresholded at 0.5, and may be low everywhere. A `score` only ranks the
pixels of one image. A `matte` is a finished alpha."""

MIN_PRESENCE = 0.25
"""Below this, an image has no object. At 0.5, some validation images lost theirs."""

_MAX_SIGMOID_DIMENSION = 1024
"""At a larger size, a sigmoid for every pixel is slow and barely sharpens the edges."""


@dataclass(frozen=True)
class SaliencyMap:
    """A map at its own resolution. It covers the whole upright image, whatever its aspect ratio."""

    values: Array
    """(h, w): float32 in [0, 1], or uint8."""
    kind: MapKind | None
    """None for a third-party map."""
    is_logits: bool = False
    """Whether `values` are log-odds. Upsampling them before the sigmoid keeps edges sharp."""
    presence: float = 1
    """The probability that the image has an object. `values` assume that it has one."""

    def to_gray(self, size: Size) -> GrayImage:
        """Return the map resampled to `size`, as uint8."""
        values = self.values
        if self.is_logits:
            values = apply_sigmoid(resize_image(values, limit_size(size, _MAX_SIGMOID_DIMENSION)))
        return resize_image(values if values.dtype.kind == "u" else to_uint8(values), size)

    @property
    def size(self) -> Size:
        return get_size(self.values)


class MapArray(np.ndarray[Any, Any]):
    """The float32 array that the Python API returns. It carries the `kind` of its map.

    Copies, slices and pickles keep `kind`. The result of arithmetic is a plain array.
    """

    kind: MapKind | None

    @staticmethod
    def from_map(saliency: SaliencyMap) -> MapArray:
        """Convert a map of uint8 values."""
        return _attach_kind(to_float32(saliency.values), saliency.kind)

    def __array_finalize__(self, source: Any) -> None:
        self.kind = getattr(source, "kind", None)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array if array is self else array.view(np.ndarray)[()]

    def __reduce__(self) -> tuple[Any, ...]:
        return _attach_kind, (np.asarray(self), self.kind)


def _attach_kind(values: Array, kind: MapKind | None) -> MapArray:
    array = values.view(MapArray)
    array.kind = kind
    return array


def apply_sigmoid(logits: Array) -> Array:
    """Return the probabilities of the log-odds `logits`."""
    return 1 / (1 + cv2.exp(-logits.clip(-30, 30)).reshape(logits.shape))
