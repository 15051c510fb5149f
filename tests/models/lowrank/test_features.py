import cv2
import numpy as np
import pyrtools
from scipy import ndimage

from saliency_cli.models.lowrank.features import (
    compute_gabor_gain,
    compute_gabor_magnitudes,
    compute_periodic_spectrum,
    compute_steerable_bands,
)
from tests.helpers.scenes import EXAMPLES, read_pixels

GRAY = (
    cv2.resize(read_pixels(EXAMPLES / "cameraman.jpg"), (128, 96), interpolation=cv2.INTER_AREA)
    / 255
)


def test_steerable_bands_match_pyrtools():
    reference = pyrtools.pyramids.SteerablePyramidFreq(GRAY, height=3, order=3).pyr_coeffs
    for scale, bands in enumerate(compute_steerable_bands(np.fft.fft2(GRAY).astype(np.complex64))):
        for orientation in range(4):
            expected = reference[scale, orientation] / 4**scale  # Removes the decimation gain.
            assert np.abs(bands[orientation] - expected).max() < 1e-3 * np.abs(expected).max()


def test_windowed_gabor_magnitudes_approximate_full_filters():
    spectrum = np.fft.fft2(GRAY)
    x, y = np.fft.fftfreq(128), np.fft.fftfreq(96)[:, None]
    for scale, magnitudes in enumerate(compute_gabor_magnitudes(spectrum, 4.0)):
        rows, columns = (
            np.arange(n) * m / n for n, m in zip(magnitudes.shape[:2], GRAY.shape, strict=True)
        )
        for orientation in range(12):
            gains = compute_gabor_gain(x, y, 1 / 4 / 2**scale, np.pi * orientation / 12)
            full = np.abs(np.fft.ifft2(spectrum * gains))
            expected = ndimage.map_coordinates(full, np.meshgrid(rows, columns, indexing="ij"))
            error = np.linalg.norm(magnitudes[..., orientation] - expected)
            assert error < 0.25 * np.linalg.norm(expected)


def test_periodic_spectrum_removes_border_response_of_ramp():
    ramp = np.add.outer(np.linspace(0, 1, 96), np.linspace(0, 1, 128)).astype(np.float32)
    plain = compute_steerable_bands(np.fft.fft2(ramp))[0]
    periodic = compute_steerable_bands(compute_periodic_spectrum(ramp))[0]
    assert np.abs(periodic).max() < 0.02 * np.abs(plain).max()
