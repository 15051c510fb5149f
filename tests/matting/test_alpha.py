"""The rule `matte`, on images with a known alpha."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from saliency_cli import extract
from tests.helpers.mattes import RED, blend_colors, blend_textures, draw_soft_disc, estimate_matte
from tests.helpers.scenes import compute_iou, create_scene, draw_disc, to_gray

DEGRADATIONS = {
    "binary": lambda alpha: alpha > 0.5,
    "blurred": lambda alpha: cv2.GaussianBlur(alpha, (0, 0), 6),
    "blocky": lambda alpha: np.kron(alpha[5::10, 5::10] > 0.5, np.ones((10, 10))),
}


@pytest.mark.parametrize("degradation", DEGRADATIONS)
@pytest.mark.parametrize("edge_width", [1, 6, 16])
def test_soft_edge_alpha_and_color_are_recovered(edge_width, degradation):
    alpha = draw_soft_disc(edge_width)
    cutout = extract(blend_colors(alpha), saliency=DEGRADATIONS[degradation](alpha))
    result = np.asarray(cutout).astype(int)
    is_soft = (alpha > 0.1) & (alpha < 0.9)
    assert np.abs(result[..., 3] / 255 - alpha)[is_soft].mean() < 0.05
    assert np.abs(result[is_soft, :3] - RED).mean() < 12
    trimap = draw_soft_disc(edge_width + 16)
    assert (result[trimap == 1, 3] == 255).all() and not result[trimap == 0].any()


@pytest.mark.parametrize("kind", ["probability", "score", None])
def test_small_component_is_kept_only_if_confident(kind):
    body, confident, uncertain = (
        draw_disc(center, radius, (300, 400))
        for center, radius in [((200, 170), 90), ((200, 50), 5), ((40, 40), 5)]
    )
    saliency = cv2.GaussianBlur(body + confident + 0.65 * uncertain, (0, 0), 1.5)
    pixels = blend_colors(1.0 * (body | confident | uncertain))
    result = estimate_matte(pixels, np.roll(saliency, 2, axis=1), kind)
    assert result[confident].mean() > 0.85 and result[confident].min() > 0.5
    assert not result[uncertain].any()


def test_small_component_of_score_map_is_removed_on_textured_background():
    body, component = draw_disc((200, 170), 90, (300, 400)), draw_disc((40, 40), 5, (300, 400))
    mask = body | component
    assert not estimate_matte(blend_textures(1.0 * mask), mask, "score")[component].any()


def test_uncertain_region_becomes_opaque():
    alpha = draw_soft_disc(1)
    assert estimate_matte(blend_textures(alpha), 0.7 * alpha)[draw_soft_disc(20) == 1].min() > 0.95


def test_map_without_outline_gives_constant_alpha():
    alpha = draw_soft_disc(1)
    assert not estimate_matte(blend_colors(alpha), 0.4 * alpha).any()
    assert estimate_matte(blend_colors(alpha), np.ones((3, 4))).min() == 1


def test_existing_cutout_is_unchanged():
    alpha = np.maximum(draw_soft_disc(20), 0.3 * draw_disc((40, 40), 6, (300, 400)))
    cutout = np.dstack([blend_textures(alpha), np.rint(alpha * 255).astype(np.uint8)])
    result = np.asarray(extract(cutout, method="net"))
    assert np.array_equal(result[alpha > 0.01], cutout[alpha > 0.01])
    assert np.array_equal(result[..., 3], cutout[..., 3])


def test_user_map_or_hint_selects_part_of_cutout():
    left, right = draw_disc((40, 60), 25), draw_disc((120, 60), 25)
    pixels, source_alpha = create_scene(mask=left | right)[0], to_gray(left | right)
    assert np.array_equal(estimate_matte(pixels, left, source_alpha=source_alpha) > 0, left | right)
    assert compute_iou(estimate_matte(pixels, left, None, source_alpha) > 0.5, left) > 0.95
    cutout = extract(np.dstack([pixels, source_alpha]), method="net", hints=(5, 25, 75, 95))
    assert compute_iou(np.asarray(cutout)[..., 3] > 127, left) > 0.95


def test_image_with_transparent_bars_is_matted():
    (pixels, mask), source_alpha = create_scene(), np.full((120, 160), 255, np.uint8)
    source_alpha[:10] = source_alpha[-10:] = 0
    assert compute_iou(estimate_matte(pixels, mask, source_alpha=source_alpha) > 0.5, mask) > 0.95


@settings(max_examples=25)
@given(st.integers(1, 40), st.sampled_from([1, 2, 17, 33, 700, 3100]), st.booleans(), st.randoms())
def test_alpha_has_image_size(height, width, is_transposed, rng):
    shape = (width, height) if is_transposed else (height, width)
    values = np.random.default_rng(rng.getrandbits(32)).random((*shape, 4))
    result = estimate_matte((values[..., :3] * 255).astype(np.uint8), values[:2, :2, 3], None)
    assert result.shape == shape
