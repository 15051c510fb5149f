"""`sr`: Hou and Zhang, "Saliency detection: a spectral residual approach", 2007."""

import cv2
import numpy as np

from saliency_cli.arrays import GrayImage, normalize_min_max
from saliency_cli.geometry import scale_size
from saliency_cli.io.image import InputImage
from saliency_cli.maps import SaliencyMap
from saliency_cli.models.base import Model

_BLUR_SIGMA = 3
"""In pixels at a long edge of 64, tuned on validation images. The paper's 8 scores 0.03 lower."""
_AMPLITUDE_OFFSET = 1.0
"""In 8-bit gray levels. It keeps the logarithm finite where a drawing's spectrum is zero."""


class SpectralResidual(Model):
    """R = log A - h * log A, and S = g * |F⁻¹ exp(R + iP)|², for amplitude A and phase P."""

    min_long_edge = 64

    def predict(self, image: InputImage, prior: GrayImage | None = None) -> SaliencyMap:
        pixels = image.resize_to_srgb(scale_size(image.size, self.min_long_edge, min_edge=8))
        spectrum = np.fft.fft2(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32))
        log_amplitude = np.log(np.abs(spectrum) + _AMPLITUDE_OFFSET)
        periodic = cv2.copyMakeBorder(log_amplitude, 1, 1, 1, 1, cv2.BORDER_WRAP)
        # exp(R + iP) is the spectrum over the exponential of its smoothed log amplitude.
        residual = np.fft.ifft2(spectrum * np.exp(-cv2.blur(periodic, (3, 3))[1:-1, 1:-1]))
        energy = cv2.GaussianBlur(np.abs(residual) ** 2, (0, 0), _BLUR_SIGMA)
        return SaliencyMap(normalize_min_max(energy), "score")


MODEL = SpectralResidual
