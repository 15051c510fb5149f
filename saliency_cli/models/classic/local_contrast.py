"""`mz`: Ma and Zhang, "Contrast-based image attention analysis by using fuzzy growing", 2003.

This is the paper's saliency map. Its fuzzy growing segments that map, which `extract` does here.
"""

import cv2
import numpy as np
from PIL import Image

from saliency_cli.arrays import GrayImage, normalize_min_max, resize_image, to_float32
from saliency_cli.geometry import scale_size
from saliency_cli.io.image import InputImage
from saliency_cli.maps import SaliencyMap
from saliency_cli.models.base import Model

_COLOR_COUNT = 32
_BLOCK_COUNT = 40
"""Along the long edge: 10 pixels each in an image of 400. The paper calls them perceive units."""
_COLOR_SIGMA = 40
"""In LUV. Values from 10 to 40 scored the same on validation images."""


class LocalContrast(Model):
    """C(p) = Σ d(p, q) over the 8 neighbors q of a block p, with d a Gaussian distance in LUV."""

    min_long_edge = 160

    def predict(self, image: InputImage, prior: GrayImage | None = None) -> SaliencyMap:
        pixels = Image.fromarray(image.resize_to_srgb(scale_size(image.size, self.min_long_edge)))
        quantized = np.asarray(pixels.quantize(_COLOR_COUNT).convert("RGB"))
        luv = cv2.cvtColor(to_float32(quantized), cv2.COLOR_RGB2Luv)
        blocks = resize_image(luv, scale_size(image.size, _BLOCK_COUNT))
        padded = np.pad(blocks, ((1, 1), (1, 1), (0, 0)), mode="edge")
        neighbors = np.lib.stride_tricks.sliding_window_view(padded, blocks.shape)
        squared_distances = np.square(neighbors - blocks).sum(axis=-1)
        contrast = (1 - np.exp(squared_distances / (-2 * _COLOR_SIGMA**2))).sum(axis=(0, 1, 2))
        return SaliencyMap(normalize_min_max(contrast), "score")


MODEL = LocalContrast
