"""`ig`: Achanta et al., "Frequency-tuned salient region detection", 2009."""

import cv2
import numpy as np

from saliency_cli.arrays import FloatArray, GrayImage, normalize_min_max
from saliency_cli.geometry import limit_size
from saliency_cli.io.image import InputImage
from saliency_cli.maps import SaliencyMap
from saliency_cli.models.base import Model
from saliency_cli.segmentation.color_spaces import to_lab

_BINOMIAL_KERNEL = np.array([1, 4, 6, 4, 1], np.float32) / 16
_SUM_CHANNELS = np.ones((1, 3), np.float32)


class FrequencyTuned(Model):
    """S(x, y) = ‖mean Lab of the image - slightly blurred Lab at (x, y)‖."""

    min_long_edge = 1024  # The method is meant for full resolution; only large images shrink.

    def predict(self, image: InputImage, prior: GrayImage | None = None) -> SaliencyMap:
        lab = to_lab(image.resize_to_srgb(limit_size(image.size, self.min_long_edge)))
        differences: FloatArray = cv2.sepFilter2D(lab, -1, _BINOMIAL_KERNEL, _BINOMIAL_KERNEL)
        rows = differences.reshape(len(differences), -1)  # An axis of length 3 is slow in NumPy.
        rows -= np.tile(np.array(cv2.mean(lab)[:3], np.float32), differences.shape[1])
        rows *= rows
        distances = np.sqrt(cv2.transform(differences, _SUM_CHANNELS))
        return SaliencyMap(normalize_min_max(distances), "score")


MODEL = FrequencyTuned
