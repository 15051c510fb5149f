"""Convert sRGB to CIE Lab. OpenCV's conversion first spends 0.2 s building its tables."""

import cv2
import numpy as np

from saliency_cli.arrays import ColorImage, FloatArray

_SRGB = np.arange(256) / 255
_SRGB_TO_LINEAR = np.where(_SRGB > 0.04045, ((_SRGB + 0.055) / 1.055) ** 2.4, _SRGB / 12.92)
_TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
_TO_RELATIVE_XYZ = _TO_XYZ / _TO_XYZ.sum(axis=1, keepdims=True)  # White becomes (1, 1, 1).
_XYZ = np.arange(65536) / 65535
_CUBE_ROOTS = np.where(_XYZ > 0.008856, np.cbrt(_XYZ), 7.787 * _XYZ + 16 / 116).astype(np.float32)
_TO_LAB = np.array([[0, 116, 0, -16], [500, -500, 0, 0], [0, 200, -200, 0]], np.float32)


def to_lab(rgb: ColorImage) -> FloatArray:
    """Convert (h, w, 3) uint8 sRGB to float32 Lab, with L in [0, 100]."""
    linear_rgb = cv2.LUT(rgb, np.rint(_SRGB_TO_LINEAR * 65535).astype(np.uint16))
    relative_xyz = cv2.transform(linear_rgb, _TO_RELATIVE_XYZ)
    return cv2.transform(cv2.LUT(relative_xyz, _CUBE_ROOTS), _TO_LAB)
