"""The refiner's real and synthetic training patches."""

import cv2
import numpy as np
import pytest

from saliency_cli.training.refiner.composites import EDGE_KIND_PROBABILITIES, create_composite
from saliency_cli.training.refiner.patches import crop_real_patch, simulate_coarse_alpha
from saliency_cli.training.refiner.primitives import PATCH_SIZE, PatchRng
from saliency_cli.training.refiner.samples import create_sample
from tests.helpers.scenes import create_scene, to_gray

SAMPLES = [
    create_sample(image, to_gray(mask), to_gray(mask))
    for image, mask in map(create_scene, range(3))
]


def create_rng(seed):
    return PatchRng(np.random.PCG64(seed))


@pytest.mark.parametrize("kind", EDGE_KIND_PROBABILITIES)
def test_composite_is_seeded_and_in_range(kind):
    for seed in range(8):
        image, alpha = create_composite(create_rng(seed), SAMPLES, kind)
        repeated = create_composite(create_rng(seed), SAMPLES, kind)
        assert np.array_equal(image, repeated[0]) and np.array_equal(alpha, repeated[1])
        coarse_alpha = simulate_coarse_alpha(create_rng(seed), alpha, 1.8, is_thin=seed % 2 == 0)
        assert (image.shape, coarse_alpha.shape) == (
            (PATCH_SIZE, PATCH_SIZE, 3),
            (PATCH_SIZE // 2, PATCH_SIZE // 2),
        )
        for values in (image, alpha, coarse_alpha):
            assert values.dtype == np.float32 and 0 <= values.min() <= values.max() <= 1.0001


@pytest.mark.parametrize("scale", [1, 8])
def test_real_patch_is_aligned_with_matte(scale):
    matte = cv2.GaussianBlur(
        cv2.resize(to_gray(create_scene()[1]), None, fx=scale, fy=scale), (0, 0), 3
    )
    sample = create_sample(np.dstack([matte // 2] * 3), matte, matte, is_matte=True)
    for seed in range(10):
        patch = crop_real_patch(create_rng(seed), sample, coarseness=1)
        assert np.corrcoef(patch.image.mean(2).ravel(), patch.ground_truth.ravel())[0, 1] > 0.98
        assert patch.loss_weight.min() == 1
