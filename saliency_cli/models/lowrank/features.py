"""The 53 features of ULR and SMD: color, a steerable pyramid and Gabor filters (Shen and Wu, 3.1).

The pyramid (Simoncelli and Freeman 1995) has third-order filters at 3 scales and 4 orientations.
The log-Gabor filters (Field 1987) have 3 scales an octave apart, and 12 orientations. Both filter
banks are applied to one Fourier transform of the gray image.
"""

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from scipy import fft

from saliency_cli.arrays import Array, ColorImage, FloatArray, resize_image, to_float32
from saliency_cli.config.schema import Features
from saliency_cli.geometry import get_size
from saliency_cli.models.lowrank.regions import Regions
from saliency_cli.models.lowrank.regions.frame import REFERENCE_AREA, scale_to_area
from saliency_cli.models.lowrank.sparse_codes import compute_sparse_codes

FEATURE_COUNT = 53
COLOUR = slice(0, 5)
"""The columns of R, G, B, hue and saturation."""
STEERABLE = slice(5, 17)
"""The columns of the steerable pyramid: 3 scales, finest first, of 4 orientations."""
GABOR = slice(17, 53)
"""The columns of the Gabor magnitudes: 3 scales, finest first, of 12 orientations."""

_SCALE_COUNT, _STEERABLE_ORIENTATION_COUNT, _GABOR_ORIENTATION_COUNT = 3, 4, 12
_TEXTURE_AREA = 256 * 192
"""Only region means are used, so filtering more pixels would add nothing."""
_MIN_GABOR_PEAK = 1e-3
"""A quarter of a gray level. A weaker response is rounding error, and is not scaled up to 1."""


class FilterResponses(NamedTuple):
    """The features of each pixel.

    Attributes:
        rgb: The filtered image.
        steerable: For each scale, the signed bands (4, h, w).
        gabor: For each scale, the magnitudes (h, w, 12), divided by each filter's maximum.
    """

    rgb: ColorImage
    steerable: list[FloatArray]
    gabor: list[FloatArray]


def apply_filter_banks(rgb: ColorImage, settings: Features) -> FilterResponses:
    """Apply the steerable pyramid and the Gabor filters to the gray version of `rgb`."""
    size = scale_to_area(get_size(rgb), _TEXTURE_AREA, multiple=16)
    gray = to_float32(resize_image(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), size))
    spectrum = compute_periodic_spectrum(gray)
    wavelength = settings.gabor_wavelength * np.sqrt(_TEXTURE_AREA / REFERENCE_AREA)
    gabor = [
        magnitudes / np.maximum(magnitudes.max(axis=0).max(axis=0), _MIN_GABOR_PEAK)
        for magnitudes in compute_gabor_magnitudes(spectrum, wavelength)
    ]
    return FilterResponses(rgb, compute_steerable_bands(spectrum), gabor)


def compute_region_features(
    responses: FilterResponses, regions: Regions, settings: Features
) -> FloatArray:
    """Return F: the (N, 53) region means of the features, or the SC baseline's sparse codes."""
    if settings.kind == "sparse-codes":
        return compute_sparse_codes(responses.rgb, regions.grid_size)
    blocks = [_compute_color_features(responses.rgb, regions, settings.color)]
    for scale, bands in enumerate(responses.steerable):
        planes: list[Array] = list(bands if settings.steerable == "signed" else np.abs(bands))
        if scale == 0:  # It is finer than the coarse labels, which would alias it.
            planes = [
                resize_image(plane, (plane.shape[1] // 2, len(plane) // 2)) for plane in planes
            ]
        # Each scale has twice the gain of the previous one, as in a decimated pyramid.
        blocks.append(regions.means(cv2.merge(planes)) * 2 ** (scale + 1))
    return np.hstack([*blocks, *map(regions.means, responses.gabor)])


def compute_periodic_spectrum(gray: FloatArray) -> Array:
    """Return the Fourier transform of the periodic component of `gray` (h, w) (Moisan 2011).

    A plain transform has a step where opposite borders meet, which filters report as texture.
    """
    spectrum: Array = fft.fft2(gray)
    y_difference, x_difference, inverse_laplacian = _create_difference_spectra(*gray.shape)
    smooth_component = y_difference * fft.fft(gray[-1] - gray[0])
    smooth_component += fft.fft(gray[:, -1] - gray[:, 0])[:, None] * x_difference
    smooth_component *= inverse_laplacian
    spectrum -= smooth_component
    return spectrum


def compute_steerable_bands(spectrum: Array) -> list[FloatArray]:
    """Return the signed bands (4, h / 2^s, w / 2^s) of each scale s, in the image's units.

    `spectrum` is the Fourier transform of an (h, w) image. h and w must be multiples of 8.
    """
    return [
        fft.irfft2(spectrum[rows, : filters.shape[2]] * filters, overwrite_x=True)
        for rows, filters in _create_steerable_filters(*spectrum.shape)
    ]


def compute_gabor_magnitudes(spectrum: Array, wavelength: float) -> list[FloatArray]:
    """Return the magnitudes (h', w', 12) of each scale, on a grid as coarse as that scale allows.

    Shifting a spectrum does not change the magnitude, so only each passband is transformed back.

    Args:
        spectrum: The Fourier transform of an (h, w) image.
        wavelength: The wavelength of the finest scale, in pixels.
    """
    return [
        np.abs(fft.ifft2(spectrum.take(indices) * gains, axes=(0, 1), overwrite_x=True))
        for indices, gains in _create_gabor_filters(*spectrum.shape, wavelength)
    ]


def compute_gabor_gain(x: Array, y: Array, frequency: float, angle: Array) -> Array:
    """Return the gain at frequencies (x, y) of the filter centered on `frequency` and `angle`.

    Frequencies are in cycles per pixel. Both bandwidths are those of SMD's authors.
    """
    radial_sigma, angular_sigma = -np.log(0.65), np.pi / _GABOR_ORIENTATION_COUNT / 1.3
    radial = np.log(np.maximum(np.hypot(x, y), 1e-9) / frequency) / radial_sigma
    angular = ((np.arctan2(y, x) - angle + np.pi) % (2 * np.pi) - np.pi) / angular_sigma
    return np.exp(-(radial**2 + angular**2) / 2)


def _compute_color_features(rgb: ColorImage, regions: Regions, normalization: str) -> FloatArray:
    """Return (N, 5) means: minus the image's "median" as in ULR, or "scaled" as in SMD."""
    colors = to_float32(resize_image(rgb, get_size(regions.coarse_labels)))
    hsv: FloatArray = cv2.cvtColor(colors, cv2.COLOR_RGB2HSV)
    pixels = np.dstack([colors, hsv[..., 0] / 360, hsv[..., 1]])
    means = regions.means(pixels)
    sorted_sample = np.sort(pixels[::2, ::2].reshape(-1, 5).T, axis=1)
    medians = sorted_sample[:, sorted_sample.shape[1] // 2]
    if normalization == "median":
        return means - medians
    means[:, :3] = 1.5 * (means[:, :3] - 1.2 * medians[:3])
    means[:, 3] -= 0.5
    return means


@lru_cache(maxsize=32)
def _create_difference_spectra(height: int, width: int) -> tuple[Array, Array, Array]:
    """Return the spectra of the finite differences along y and x, and of the inverse Laplacian."""
    along_y, along_x = (1 - np.exp(2j * np.pi * fft.fftfreq(n)) for n in (height, width))
    laplacian = -2 * (along_y.real[:, None] + along_x.real)
    laplacian[0, 0] = np.inf
    return (
        along_y.astype(np.complex64)[:, None],
        along_x.astype(np.complex64),
        (1 / laplacian).astype(np.complex64),
    )


@lru_cache(maxsize=32)
def _create_steerable_filters(height: int, width: int) -> list[tuple[Array, Array]]:
    """Return, for each scale, the spectrum's rows in its passband and its 4 filters on them."""
    angles = np.pi * np.arange(_STEERABLE_ORIENTATION_COUNT) / _STEERABLE_ORIENTATION_COUNT
    filters = []
    for scale in range(_SCALE_COUNT):
        rows = np.rint(fft.fftfreq(height >> scale) * (height >> scale)).astype(int)
        y, x = rows[:, None] / height, np.arange((width >> scale) // 2 + 1) / width
        octaves = np.log2(np.maximum(np.hypot(x, y), 1e-9)) + 2 + scale
        radial = np.cos(np.pi / 2 * np.clip(octaves, -1, 1))
        # The factor makes the squares of the four angular responses sum to one.
        angular = np.sqrt(0.8) * np.cos(np.arctan2(y, x) - angles[:, None, None]) ** 3
        filters.append((rows, (1j * radial * angular / 4**scale).astype(np.complex64)))
    return filters


@lru_cache(maxsize=32)
def _create_gabor_filters(height: int, width: int, wavelength: float) -> list[tuple[Array, Array]]:
    """Return, for each scale, its passbands' flat indices (h', w', 12) and the gains at them."""
    angles = np.pi * np.arange(_GABOR_ORIENTATION_COUNT) / _GABOR_ORIENTATION_COUNT
    filters = []
    for scale in range(_SCALE_COUNT):
        frequency = 1 / (wavelength * 2**scale)
        rows = _select_passband_bins(height, frequency, np.sin(angles))[:, None]
        columns = _select_passband_bins(width, frequency, np.cos(angles))[None]
        y, x = rows / height, columns / width
        gains = compute_gabor_gain(x, y, frequency, angles) * (np.maximum(abs(x), abs(y)) < 0.5)
        gains *= gains[..., 0].size / (height * width)
        filters.append((rows % height * width + columns % width, gains.astype(np.complex64)))
    return filters


def _select_passband_bins(length: int, frequency: float, direction_cosines: Array) -> Array:
    """Return each orientation's FFT bins along one axis: a window 1.2 times `frequency` wide."""
    count = fft.next_fast_len(max(4, round(1.2 * frequency * length)), real=True)
    # A log-Gabor filter has a long upper tail, so the window is centered slightly above its peak.
    centers = np.rint(1.15 * frequency * length * direction_cosines).astype(int)
    return np.arange(count)[:, None] - count // 2 + centers
