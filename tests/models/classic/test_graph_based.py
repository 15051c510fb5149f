import numpy as np

from saliency_cli.models.classic.graph_based import compute_activation, normalize_activation


def compute_stationary_distribution(weights):
    return np.linalg.matrix_power(weights / weights.sum(axis=1, keepdims=True), 4096)[0]


def test_closed_forms_match_iterated_markov_chains():
    rng = np.random.default_rng(0)
    feature, positions = rng.uniform(0.1, 1, 30), rng.random((30, 2))
    affinity = np.exp(-np.square(positions[:, None] - positions).sum(axis=2) / 0.2)
    offset_feature = feature + 0.02 * feature.max() + 1e-3
    dissimilarity = np.abs(np.log(offset_feature[:, None] / offset_feature))
    activation = compute_stationary_distribution(dissimilarity * affinity)
    assert np.allclose(compute_activation(feature, affinity), activation)
    expected = compute_stationary_distribution(activation * affinity)
    assert np.allclose(normalize_activation(activation, affinity), expected)
