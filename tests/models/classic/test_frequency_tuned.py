import numpy as np
from scipy import ndimage
from skimage.color import rgb2lab

from saliency_cli import detect
from tests.helpers.scenes import create_scene


def test_map_is_distance_from_mean_color():
    pixels, _ = create_scene()
    lab, kernel = rgb2lab(pixels), np.array([1, 4, 6, 4, 1]) / 16
    blurred = ndimage.convolve(lab, np.outer(kernel, kernel)[..., None], mode="mirror")
    distances = np.linalg.norm(blurred - lab.mean(axis=(0, 1)), axis=2)
    expected = (distances - distances.min()) / np.ptp(distances)
    assert np.abs(detect(pixels, "ig") - expected).max() < 0.005
