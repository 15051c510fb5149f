"""Map a frame of the image to the pixels of an output."""

import cv2
import numpy as np

from saliency_cli.arrays import Array, ColorImage, GrayImage
from saliency_cli.geometry import Box, Size, get_size


class Viewport:
    """The part of an image of `image_size` inside `frame`, scaled for an output of `output_size`.

    That part fills the box `target` of the output. The rest of the output lies outside the image.
    Without `output_size`, the scale is 1. A length of 0 in it follows from the frame's shape.
    """

    def __init__(self, frame: Box, image_size: Size, output_size: Size | None) -> None:
        scale, corner = compute_scale(frame, output_size), np.array(frame[:2])
        width, height = (max(round(length * scale), 1) for length in (frame.width, frame.height))
        self.size = size = output_size if output_size and all(output_size) else (width, height)
        source_min = np.clip(np.floor(corner + 1e-6), 0, np.subtract(image_size, 1))
        source_max = np.clip(np.ceil(np.subtract(frame[2:], 1e-6)), source_min + 1, image_size)
        start = np.minimum(np.rint((source_min - corner) * scale), np.subtract(size, 1))
        end = np.maximum(np.rint((source_max - corner) * scale), np.maximum(start, 0) + 1)
        self.target = Box(*np.maximum(start, 0), *np.minimum(end, size))
        self._source = Box(*source_min, *source_max)
        self._scaled_size = int(end[0] - start[0]), int(end[1] - start[1])
        # Whole source pixels may extend slightly past the output.
        self._visible = Box(*np.subtract(self.target, np.tile(start, 2)))

    def crop_and_resize_array(self, array: Array) -> Array:
        """Crop and scale an `array` of the image's size to `target`. It may share its memory."""
        return self._scale_crop(array[self._source.slices])

    def crop_and_resize_colors(
        self, pixels: ColorImage, alpha: GrayImage | None
    ) -> tuple[ColorImage, GrayImage | None]:
        """Crop and resize the image's `pixels`, and its own `alpha` if it has one."""
        if alpha is None:
            return self.crop_and_resize_array(pixels), None
        pixels, alpha = pixels[self._source.slices], alpha[self._source.slices]
        if get_size(pixels) == self._scaled_size:
            return self._scale_crop(pixels), self._scale_crop(alpha)
        # Premultiplied, or the black under transparent pixels would darken the edge. The products
        # are halved to fit in 16 bits, since cubic interpolation overshoots.
        weights = cv2.cvtColor(alpha, cv2.COLOR_GRAY2RGB)
        products = self._scale_crop(cv2.multiply(pixels, weights, scale=0.5, dtype=cv2.CV_16U))
        totals = self._scale_crop(weights * np.uint16(128))
        return cv2.divide(products, totals, scale=256, dtype=cv2.CV_8U), self._scale_crop(alpha)

    def pad_array(self, array: Array, border_type: int = cv2.BORDER_CONSTANT) -> Array:
        """Extend an `array` of the size of `target` to the output's size, by default with zeros."""
        if get_size(array) == self.size:
            return array
        left, top, right, bottom = map(int, self.target)
        width, height = self.size
        return cv2.copyMakeBorder(array, top, height - bottom, left, width - right, border_type)

    def _scale_crop(self, crop: Array) -> Array:
        return np.ascontiguousarray(resample_image(crop, self._scaled_size)[self._visible.slices])


def compute_scale(frame: Box, output_size: Size | None) -> float:
    """Return the output's pixels per pixel of the image. One length of `output_size` may be 0."""
    if not output_size:
        return 1
    return output_size[0] / frame.width if output_size[0] else output_size[1] / frame.height


def resample_image(image: Array, size: Size) -> Array:
    """Resize `image` for display: sharper and slower than `resize_image`, and free of moire."""
    if get_size(image) == size:
        return image
    is_smaller = size[0] < image.shape[1]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if is_smaller else cv2.INTER_CUBIC)
