import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from skimage.color import rgb2lab

from saliency_cli.segmentation.color_spaces import to_lab


@given(st.integers(0, 10**6))
def test_lab_matches_scikit_image(seed):
    rgb = np.random.default_rng(seed).integers(0, 256, (8, 8, 3), np.uint8)
    assert np.allclose(to_lab(rgb), rgb2lab(rgb), atol=0.1)
