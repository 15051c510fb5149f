import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from saliency_cli.models.lowrank.priors.contour import (
    count_half_disc_votes,
    detect_boundaries,
    suppress_non_maxima,
)
from tests.helpers.scenes import draw_disc


@given(st.integers(0, 10**6), st.integers(5, 14), st.integers(5, 14), st.sampled_from([2.5, 4.0]))
def test_half_disc_votes_match_direct_loop(seed, height, width, radius):
    rng = np.random.default_rng(seed)
    energy = rng.integers(0, 5, (height, width)).astype(np.float32)
    voters = (rng.random((8, height, width)) < 0.03).astype(np.float32)
    expected, (ys, xs) = np.zeros((height, width)), np.indices((height, width))
    for direction, y, x in np.argwhere(voters):
        angle = np.pi * direction / 8
        signs = np.sign(np.round((xs - x) * np.cos(angle) + (ys - y) * np.sin(angle), 9))
        disc = (xs - x) ** 2 + (ys - y) ** 2 <= radius**2
        difference = energy[disc & (signs > 0)].sum() - energy[disc & (signs < 0)].sum()
        if difference:
            expected += disc * ((signs == np.sign(difference)) + 0.5 * (signs == 0))
    assert np.allclose(count_half_disc_votes(energy, voters, radius), expected, atol=1e-3)


def test_isoluminant_color_edge_is_detected():
    mask = draw_disc((40, 30), 18, (60, 80))
    rgb = np.where(mask[..., None], (0.8, 0.2, 0.2), (0.2, 0.5, 0.2)).astype(np.float32)
    strength, direction = detect_boundaries(
        rgb, sigma=0.5, cone_weight=-0.6, orientation_count=8, gamma=0.5
    )
    y, x = np.nonzero(suppress_non_maxima(strength, direction, 8) > 0.3)
    assert len(y) > 90 and np.abs(np.hypot(x - 40, y - 30) - 18).max() < 1.5
    assert np.abs(np.cos(np.arctan2(y - 30, x - 40) - direction[y, x] * np.pi / 8)).min() > 0.9
