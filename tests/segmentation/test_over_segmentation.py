"""SLIC and mean shift."""

from functools import partial

import numpy as np
import pytest

from saliency_cli.models.lowrank.regions import Regions
from saliency_cli.segmentation.color_spaces import to_lab
from saliency_cli.segmentation.mean_shift import find_modes, segment_mean_shift
from saliency_cli.segmentation.slic import segment_slic
from tests.helpers.scenes import create_scene


@pytest.mark.parametrize(
    "segment_image",
    [partial(segment_slic, compactness=20), partial(segment_mean_shift, bandwidth=16)],
    ids=["slic", "mean-shift"],
)
def test_regions_follow_object_boundary_and_split_background(segment_image):
    image, mask = create_scene()
    regions = Regions(segment_image(to_lab(image), (16, 12)), (16, 12))
    object_fractions = regions.means(mask.astype(np.float32))
    assert (regions.paint(object_fractions > 0.5) != mask).mean() < 0.003
    assert (object_fractions < 0.5).sum() > 30


def test_mean_shift_converges_to_modes():
    modes = np.float32([[0, 0], [10, 4]])
    points = np.random.default_rng(0).normal(modes, 1, (500, 2, 2)).reshape(-1, 2).astype("f4")
    assert np.allclose(find_modes(modes + 1.5, points, 3, 15)[0], modes, atol=0.15)
