import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from saliency_cli.models.lowrank.regions import Regions


@given(st.integers(0, 10**6))
def test_region_means_match_scipy(seed):
    rng = np.random.default_rng(seed)
    regions, values = Regions(rng.integers(0, 40, (12, 16)), (8, 5)), rng.random((6, 8))
    assert set(np.unique(regions.labels)) == set(range(regions.count))
    expected = ndimage.mean(values, regions.coarse_labels, range(regions.count))
    assert np.allclose(regions.means(values), expected)
