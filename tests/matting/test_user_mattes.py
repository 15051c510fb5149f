import numpy as np
import pytest

from tests.helpers.mattes import blend_textures, draw_soft_disc, estimate_matte


@pytest.mark.parametrize("kind", ["matte", None])
def test_fine_matte_is_unchanged(kind):
    alpha = draw_soft_disc(3)
    alpha[148:150, 270:330] = 1  # A hair, which no coarse map resolves.
    assert np.abs(estimate_matte(blend_textures(alpha), alpha, kind) - alpha).max() < 0.02


@pytest.mark.parametrize("edge_width", [0.01, 3])
@pytest.mark.parametrize("noise_sigma", [0, 2])
def test_gray_mask_background_becomes_transparent(edge_width, noise_sigma):
    alpha = draw_soft_disc(edge_width)
    mask = 5 + 245 * alpha + np.random.default_rng(0).normal(0, noise_sigma, alpha.shape)
    result = estimate_matte(blend_textures(alpha), mask.clip(0, 255) / 255, None)
    trimap = draw_soft_disc(50)
    assert not result[trimap == 0].any() and (result[trimap == 1] == 1).all()
