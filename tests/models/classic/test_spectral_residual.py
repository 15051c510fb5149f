import numpy as np
from scipy import ndimage

from saliency_cli import detect
from tests.helpers.scenes import create_scene


def test_map_is_residual_of_log_spectrum():
    gray = create_scene()[0][30:78, 40:104, 0]
    spectrum = np.fft.fft2(gray)
    log_amplitude = np.log(np.abs(spectrum))
    residual = log_amplitude - ndimage.uniform_filter(log_amplitude, 3, mode="wrap")
    energy = np.abs(np.fft.ifft2(np.exp(residual + 1j * np.angle(spectrum)))) ** 2
    blurred = ndimage.gaussian_filter(energy, 3, mode="mirror")
    expected = (blurred - blurred.min()) / np.ptp(blurred)
    assert np.abs(detect(gray, "sr") - expected).max() < 0.02
