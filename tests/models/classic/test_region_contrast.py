from itertools import permutations

import numpy as np
from skimage.color import rgb2lab

from saliency_cli import extract
from saliency_cli.models.classic.region_contrast import compute_region_contrast
from tests.helpers.scenes import compute_iou, create_scene


def test_cutout_matches_object():
    pixels, mask = create_scene()
    assert compute_iou(np.asarray(extract(pixels, "rc"))[..., 3] > 127, mask) > 0.9


def test_contrast_matches_sum_over_pixel_pairs():
    rng = np.random.default_rng(0)
    palette = np.uint8([[250, 20, 20], [20, 200, 40], [30, 30, 220], [128, 128, 128]])
    pixels, regions = palette[rng.integers(0, 4, (6, 8))], rng.integers(0, 3, (6, 8))
    lab, positions = rgb2lab(pixels), np.moveaxis(np.indices((6, 8)), 0, 2) / (6, 8)
    expected = np.zeros(3)
    for k, i in permutations(range(3), 2):
        mask, other_mask = regions == k, regions == i
        contrast = np.linalg.norm(lab[mask][:, None] - lab[other_mask], axis=2).mean()
        offset = positions[mask].mean(axis=0) - positions[other_mask].mean(axis=0)
        expected[k] += np.exp(-np.square(offset).sum() / 0.4) * other_mask.sum() * contrast
    assert np.allclose(compute_region_contrast(pixels, regions), expected, rtol=0.003)
