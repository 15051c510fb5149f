import numpy as np

from saliency_cli.models.classic.context_aware import compute_distinctness


def test_distinctness_averages_64_nearest_patches():
    patches, candidates = np.random.default_rng(0).random((2, 150, 12))
    differences = patches[:, None] - candidates
    color_distances = np.linalg.norm(differences[..., 2:], axis=2)
    spatial_distances = np.linalg.norm(differences[..., :2], axis=2)
    distances = np.sort(color_distances / (1 + 3 * spatial_distances))
    expected = 1 - np.exp(-distances[:, :64].mean(axis=1))
    assert np.allclose(compute_distinctness(patches, candidates), expected)
