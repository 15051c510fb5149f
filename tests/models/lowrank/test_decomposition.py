import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from saliency_cli import UsageError
from saliency_cli.lowrank import robust_pca, structured_decomposition
from saliency_cli.models.lowrank.decomposition import (
    compute_node_weights,
    shrink_groups,
    shrink_singular_values,
)
from saliency_cli.models.lowrank.regions.graph import compute_laplacian

TREE = np.arange(12) // [[1], [2], [6]]


def sum_group_norms(sparse, weights):
    return sum(
        weight * cp.norm(sparse[nodes == node], "fro")
        for nodes, level_weights in zip(TREE, weights, strict=True)
        for node, weight in enumerate(level_weights)
    )


@pytest.mark.parametrize("seed", range(3))
def test_structured_decomposition_matches_cvxpy(seed):
    rng = np.random.default_rng(seed)
    features = np.outer(rng.normal(size=12), rng.normal(size=5))
    features[:4] += rng.normal(size=(4, 5))
    links = np.triu(rng.random((12, 12)) * (rng.random((12, 12)) < 0.3), 1)
    smoothness = 0.2 * compute_laplacian(links + links.T)
    prior = rng.random(12)
    weights = [0.3 * v for v in compute_node_weights(prior, TREE)]

    sparse = cp.Variable((12, 5))
    quadratic = sum(cp.quad_form(sparse[:, d], cp.psd_wrap(smoothness)) for d in range(5))
    cost = cp.normNuc(features - sparse) + quadratic + sum_group_norms(sparse, weights)
    optimum = cp.Problem(cp.Minimize(cost)).solve(solver=cp.CLARABEL)
    expected = sparse.value

    def solve_problem(**schedule):
        parts = structured_decomposition(
            features, links + links.T, TREE, prior, alpha=0.2, beta=0.3, **schedule
        )
        sparse.value = parts.sparse
        return parts

    parts = solve_problem()
    assert np.abs(expected).max() > 0.1
    assert np.allclose(parts.sparse, expected, atol=5e-3)
    assert np.allclose(parts.low_rank + parts.sparse, features, atol=1e-4)
    assert cost.value == pytest.approx(optimum, rel=1e-5)
    solve_problem(growth=2.2, tolerance=0.04)  # The presets' schedule stops near the optimum.
    assert cost.value < 1.1 * optimum


def test_group_shrinkage_matches_cvxpy_proximal_map():
    rng = np.random.default_rng(0)
    matrix, weights = rng.normal(size=(12, 4)), [rng.random(n) * 1.5 for n in (12, 6, 2)]
    point = cp.Variable(matrix.shape)
    cost = cp.sum_squares(point - matrix) / 2 + 0.7 * sum_group_norms(point, weights)
    cp.Problem(cp.Minimize(cost)).solve(solver=cp.CLARABEL)
    assert np.allclose(shrink_groups(matrix, TREE, weights, 0.7), point.value, atol=1e-3)


@given(st.integers(1, 30), st.integers(1, 12), st.floats(0.05, 8), st.integers(0, 99))
def test_singular_value_shrinkage_matches_svd(row_count, column_count, threshold, seed):
    matrix = np.random.default_rng(seed).normal(size=(row_count, column_count))
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    expected = left * np.maximum(values - threshold, 0) @ right
    result, nuclear_norm = shrink_singular_values(matrix, threshold)
    assert np.allclose(result, expected)
    assert nuclear_norm == pytest.approx(np.linalg.norm(expected, "nuc"), abs=1e-6)


def test_robust_pca_recovers_synthetic_parts():
    rng = np.random.default_rng(0)
    low_rank = rng.normal(size=(150, 3)) @ rng.normal(size=(3, 53))
    sparse = rng.choice([-8, 0, 8], low_rank.shape, p=[0.025, 0.95, 0.025])
    parts = robust_pca(low_rank + sparse)
    assert np.allclose(parts.low_rank, low_rank, atol=1e-4)
    assert np.allclose(parts.sparse, sparse, atol=1e-4)


@pytest.mark.parametrize("shape", [(14, 6), (5, 16), (9, 9), (1, 7)])
def test_robust_pca_is_optimal_at_any_scale_and_dtype(shape):
    matrix = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    sparse = cp.Variable(shape)
    cost = cp.normNuc(matrix / 255 - sparse) + cp.sum(cp.abs(sparse)) / np.sqrt(max(shape))
    optimum = cp.Problem(cp.Minimize(cost)).solve(solver=cp.CLARABEL)
    for scale, convert in (
        (1, np.asarray),
        (1e-200, list),
        (1e200, np.asarray),
        (1e9, np.float32),
    ):
        low_rank, sparse_part = robust_pca(convert(matrix * scale))
        sparse.value = sparse_part / scale / 255
        assert cost.value == pytest.approx(optimum, rel=1e-5)
        assert np.allclose((low_rank + sparse_part) / scale, matrix, atol=1e-3)


def test_robust_pca_recovers_low_rank_part_under_huge_outliers():
    rng = np.random.default_rng(0)
    low_rank = rng.normal(size=(40, 2)) @ rng.normal(size=(2, 300))
    recovered = robust_pca(low_rank + 1e6 * (rng.random(low_rank.shape) < 0.02)).low_rank
    assert np.allclose(recovered, low_rank, atol=1e-2)


@pytest.mark.parametrize("matrix", [[1, 2], [[1, np.nan]], [[1j]], np.ones((2, 2, 2))])
def test_invalid_matrix_is_rejected(matrix):
    with pytest.raises(UsageError, match="two dimensions"):
        robust_pca(matrix)


def test_mismatched_region_count_is_rejected():
    with pytest.raises(UsageError, match=r"matrix has 11 rows.*affinities \(12, 12\)"):
        structured_decomposition(np.ones((11, 5)), np.zeros((12, 12)), TREE, np.ones(12))
