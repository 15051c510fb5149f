"""The contour-based spatial prior: objects lie on the inner side of the dominant contours.

The boundary detector is Yang, Gao, Li and Li's (2013), and the vote Yang, Li, Li and Li's (2016).
"""

from functools import lru_cache

import cv2
import numpy as np
from scipy import fft

from saliency_cli.arrays import FloatArray, Labels, normalize_min_max, resize_image, to_float32
from saliency_cli.config.schema import Priors
from saliency_cli.geometry import get_size
from saliency_cli.models.lowrank.priors.location import compute_gaussian
from saliency_cli.models.lowrank.regions.frame import REFERENCE_AREA, scale_to_area
from saliency_cli.models.lowrank.scene import Scene
from saliency_cli.models.lowrank.weights import Weights

_BOUNDARY_AREA, _CELL_SIZE = 120 * 90, 3
"""The prior is smooth, so boundaries are detected in a small image, and votes are cast per cell."""


def compute_prior(scene: Scene, settings: Priors, weights: Weights) -> FloatArray:
    """Return Bhandari and Ghimire's fcbsp: region means of the votes plus a centered Gaussian."""
    contour = settings.contour
    size = scale_to_area(get_size(scene.view.rgb), _BOUNDARY_AREA, multiple=2 * _CELL_SIZE)
    strength, direction = detect_boundaries(
        to_float32(resize_image(scene.view.rgb, size)),
        sigma=contour.sigma * np.sqrt(_BOUNDARY_AREA / REFERENCE_AREA),
        cone_weight=contour.cone_weight,
        orientation_count=contour.orientations,
        gamma=contour.gamma,
    )
    edges = suppress_non_maxima(strength, direction, contour.orientations)
    width, height = (length // _CELL_SIZE for length in size)
    rows, columns = np.divmod(np.flatnonzero(edges >= max(contour.threshold, 1e-6)), size[0])
    bins = (direction[rows, columns].astype(int) * height + rows // _CELL_SIZE) * width
    voters = np.bincount(bins + columns // _CELL_SIZE, None, contour.orientations * height * width)
    radius = min(height, width) / 3
    energy = (
        edges.reshape(height, _CELL_SIZE, -1).sum(axis=1).reshape(height, width, -1).sum(axis=2)
    )
    votes = count_half_disc_votes(
        energy, voters.reshape(-1, height, width).astype(np.float32), radius
    )
    offsets = np.moveaxis(np.indices((height, width)), 0, -1) - (np.array([height, width]) - 1) / 2
    prior = normalize_min_max(votes) + normalize_min_max(compute_gaussian(offsets, radius))
    return scene.regions.means(
        resize_image(normalize_min_max(prior, constant=1), get_size(scene.regions.coarse_labels))
    )


def detect_boundaries(
    rgb: FloatArray, *, sigma: float, cone_weight: float, orientation_count: int, gamma: float
) -> tuple[FloatArray, Labels]:
    """Detect boundaries in four color-opponent channels.

    Args:
        rgb: (h, w, 3) in [0, 1].
        sigma: The cones' blur in pixels. The derivative filters have twice this sigma.
        cone_weight: The weight of the opposing cone, in [-1, 0].
        orientation_count: The number of directions in a half turn.
        gamma: The derivative filters are elongated along the edge by 1 / `gamma`.

    Returns:
        The strongest response (h, w) in [0, 1], and the index of the direction across its edge.
    """
    red, green, blue = np.eye(3)
    yellow = (red + green) / 2
    opponents = (red, green), (green, red), (blue, yellow), (yellow, blue)
    channels = cv2.transform(rgb, np.array([on + cone_weight * off for on, off in opponents]))
    responses = np.empty((orientation_count, 4, *rgb.shape[:2]), np.float32)
    for channel, plane in enumerate(cv2.split(channels)):
        for index, kernel in enumerate(_create_edge_kernels(sigma, orientation_count, gamma)):
            cv2.filter2D(plane, -1, kernel, dst=responses[index, channel])
    np.abs(responses, out=responses)
    responses *= 1 / np.maximum(responses.max(axis=(0, 2, 3), keepdims=True), 1e-3)
    strength_by_direction = responses.max(axis=1)
    strength = strength_by_direction.max(axis=0)
    indices = np.arange(orientation_count, dtype=np.uint8)[:, None, None]
    return strength, ((strength_by_direction == strength) * indices).max(axis=0)


def suppress_non_maxima(
    strength: FloatArray, direction: Labels, orientation_count: int
) -> FloatArray:
    """Return `strength` (h, w), with 0 where it is no local maximum along `direction` (h, w)."""
    angles = np.pi * np.arange(orientation_count) / orientation_count
    padded = cv2.copyMakeBorder(strength, 1, 1, 1, 1, cv2.BORDER_REPLICATE)
    strides = np.rint(np.sin(angles)) * padded.shape[1] + np.rint(np.cos(angles))
    stride = strides.astype(np.intp).take(direction)
    index = np.arange(padded.size).reshape(padded.shape)[1:-1, 1:-1]
    is_ridge = (strength >= padded.take(index + stride)) & (strength >= padded.take(index - stride))
    return strength * is_ridge


def count_half_disc_votes(energy: FloatArray, voters: FloatArray, radius: float) -> FloatArray:
    """Return the votes (h, w) that the dominant edge pixels cast.

    Each voter splits the disc around it along its edge, and votes for the half with more energy.
    A tie casts no vote.

    Args:
        energy: (h, w), the edge strength in each cell.
        voters: (orientations, h, w), each cell's voter count by the direction across the edge.
        radius: The disc's radius in cells.
    """
    height, width = energy.shape
    shape = tuple(fft.next_fast_len(n + int(radius), real=True) for n in energy.shape)
    signed_discs, disc = _create_disc_spectra(shape, radius, len(voters))
    # A signed disc is an odd function, so its convolution is the negated correlation.
    difference = -fft.irfft2(fft.rfft2(energy, shape) * signed_discs, shape)[:, :height, :width]
    signs = np.sign(difference) * (np.abs(difference) > 1e-5 * energy.sum())
    # A half disc is (disc + sign * signed disc) / 2. The dividing line gets half a vote.
    spectrum = (fft.rfft2(voters * signs, shape) * signed_discs).sum(axis=0)
    spectrum += fft.rfft2((voters * np.abs(signs)).sum(axis=0), shape) * disc
    return fft.irfft2(spectrum, shape)[:height, :width] / 2


@lru_cache(maxsize=8)
def _create_edge_kernels(sigma: float, orientation_count: int, gamma: float) -> list[FloatArray]:
    """Return one kernel per direction: the cones' blur convolved with the derivative filter."""
    across_variance, along_variance = 5 * sigma**2, (1 + 4 / gamma**2) * sigma**2
    radius = max(1, int(np.ceil(2 * np.sqrt(along_variance))))
    y, x = np.mgrid[-radius : radius + 1, -radius : radius + 1]
    kernels = []
    for angle in np.pi * np.arange(orientation_count) / orientation_count:
        across, along = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
        kernel = across * np.exp(-(across**2 / across_variance + along**2 / along_variance) / 2)
        kernel[np.abs(kernel) < 0.03 * kernel.max()] = 0  # OpenCV skips zeros.
        kernels.append((kernel / (kernel * across).sum()).astype(np.float32))
    return kernels


@lru_cache(maxsize=32)
def _create_disc_spectra(
    shape: tuple[int, int], radius: float, orientation_count: int
) -> tuple[FloatArray, FloatArray]:
    """Return the spectra of each direction's signed disc (halves of +1 and -1), and of the disc."""
    y, x = np.meshgrid(*(np.rint(fft.fftfreq(n) * n) for n in shape), indexing="ij")
    disc = (x**2 + y**2 <= radius**2).astype(np.float32)
    angles = np.pi * np.arange(orientation_count)[:, None, None] / orientation_count
    signs = np.sign(np.round(x * np.cos(angles) + y * np.sin(angles), 9)).astype(np.float32)
    return fft.rfft2(signs * disc), fft.rfft2(disc)
