"""The random distributions and small filters that training patches are built from."""

import cv2
import numpy as np

from saliency_cli.arrays import Array, FloatArray

PATCH_SIZE = 128
PATCH_SHAPE = (PATCH_SIZE, PATCH_SIZE)


class PatchRng(np.random.Generator):
    """A NumPy generator with the additional distributions that patches need."""

    def sample_log_uniform(self, low: float, high: float) -> float:
        """Return a value between `low` and `high` whose logarithm is uniformly distributed."""
        return float(low * (high / low) ** self.random())

    def sample_noise(self, grid_size: int, channels: int = 1, size: int = PATCH_SIZE) -> FloatArray:
        """Return smooth noise: a square grid of standard normal values, upsampled to `size`."""
        grid = self.standard_normal((grid_size, grid_size, channels), np.float32)
        return cv2.resize(grid, (size, size), interpolation=cv2.INTER_CUBIC)

    def sample_affine(self, points: Array, zoom: float, max_angle: float = np.pi) -> Array:
        """Return a 2x3 matrix from patch to image coordinates, randomly rotated and mirrored.

        Args:
            points: (N, 2) x and y in the image. One lands in the central half of the patch.
            zoom: Patch pixels per image pixel.
            max_angle: The largest rotation, in radians.
        """
        angle, flip = self.uniform(-max_angle, max_angle), -1 if self.random() < 0.5 else 1
        cos, sin = np.cos(angle) / zoom, np.sin(angle) / zoom
        linear = np.array([[flip * cos, -sin], [flip * sin, cos]])
        anchor = PATCH_SIZE * self.uniform(0.25, 0.75, 2)
        return np.column_stack([linear, points[self.integers(len(points))] - linear @ anchor])


def warp_patch(image: Array, affine: Array) -> FloatArray:
    """Return the patch of a uint8 `image` under `affine`, in [0, 1]. Borders are reflected."""
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    patch = cv2.warpAffine(image, affine, PATCH_SHAPE, flags=flags, borderMode=cv2.BORDER_REFLECT)
    return patch * np.float32(1 / 255)


def blur_image(image: FloatArray, sigma: float) -> FloatArray:
    """Apply a Gaussian of `sigma` pixels, truncated at about 2.5 sigma."""
    return cv2.GaussianBlur(image, (2 * int(2.5 * sigma + 1) + 1,) * 2, sigma)


def to_rgb(gray: FloatArray) -> FloatArray:
    """Repeat (H, W) to (H, W, 3). NumPy is slow to broadcast over so short an axis."""
    return cv2.cvtColor(gray, cv2.COLOR_GRAY2RGB)
