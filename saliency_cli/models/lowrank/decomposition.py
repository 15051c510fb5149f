"""Split a matrix into a low-rank part L and a sparse part S, by ADMM."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import get_lapack_funcs, inv

from saliency_cli.arrays import Array, Labels
from saliency_cli.errors import UsageError
from saliency_cli.models.lowrank.regions.graph import compute_laplacian, solve_shifted_system

_MAX_STEP_COUNT, _MAX_PENALTY = 5000, 1e6
_GAP_TEST_INTERVAL = 3  # A test costs about half a step.
_MIN_FLOAT32_GAP = 0.01


class Parts(NamedTuple):
    """L and S. Their sum is the decomposed matrix."""

    low_rank: Array
    sparse: Array


def robust_pca(
    matrix: ArrayLike,
    *,
    sparsity: float | None = None,
    growth: float | None = None,
    tolerance: float = 1e-7,
    max_gap: float = 0,
) -> Parts:
    """Minimize |L|_* + sparsity |S|_1 subject to L + S = matrix (Shen and Wu's equation 2).

    The solver is the inexact augmented Lagrangian method of Lin, Chen and Ma (2010).

    Args:
        matrix: (M, N), of any real dtype and scale.
        sparsity: Lambda. The default is 1 / sqrt(max(M, N)), as Candes et al. (2011) derive it.
        growth: The factor by which the penalty grows at each step, for a fast approximation.
            By default the penalty adapts, and the result is the optimum.
        tolerance: The relative residual at which to stop.
        max_gap: If positive, stop as soon as the duality gap proves that the objective is within
            this fraction of the optimum.

    Returns:
        The low-rank part L and the sparse part S, both (M, N).
    """
    matrix = _to_float_matrix(matrix, allow_float32=bool(growth))
    low_rank, sparse, multiplier = (np.zeros_like(matrix) for _ in range(3))
    if not matrix.any():
        return Parts(low_rank, sparse)
    sparsity = max(matrix.shape) ** -0.5 if sparsity is None else sparsity
    # The solution scales with the matrix. Dividing by a power of two adds no rounding error.
    scale = 2.0 ** int(np.frexp(np.abs(matrix).max())[1])
    matrix = matrix / scale
    matrix_norm = _compute_norm(matrix)
    penalty = 2.5 / matrix_norm  # Approximates Lin et al.'s 1.25 / |matrix|_2 without an SVD.
    for step in range(1, _MAX_STEP_COUNT):
        target = matrix + multiplier / penalty
        low_rank, nuclear_norm = shrink_singular_values(target - sparse, 1 / penalty)
        remainder, previous = target - low_rank, sparse
        sparse = remainder - np.clip(remainder, -sparsity / penalty, sparsity / penalty)
        residual = matrix - low_rank - sparse
        multiplier += penalty * residual
        if max_gap and step % _GAP_TEST_INTERVAL == 0:
            # The multiplier is at most `sparsity` in magnitude, as the dual problem requires.
            objective = nuclear_norm + sparsity * np.abs(matrix - low_rank).sum()
            if objective <= (1 + max_gap) * _compute_lower_bound(matrix, multiplier):
                return Parts(low_rank * scale, (matrix - low_rank) * scale)
        # Relative to a matrix with huge outliers, an error as large as L would seem negligible.
        reference = matrix_norm if growth else max(_compute_norm(low_rank), 1e-6 * matrix_norm)
        primal = _compute_norm(residual) / reference
        dual = (
            0 if growth else penalty * _compute_norm(sparse - previous) / _compute_norm(multiplier)
        )
        if primal < tolerance and dual < 100 * tolerance:
            break
        penalty = _update_penalty(penalty, growth, primal, dual)
    return Parts(low_rank * scale, sparse * scale)


def structured_decomposition(
    matrix: ArrayLike,
    affinities: Array,
    tree: Labels,
    prior: Array,
    *,
    alpha: float = 1.1,
    beta: float = 0.07,
    growth: float | None = None,
    tolerance: float = 1e-6,
    max_gap: float = 0,
) -> Parts:
    """Minimize |L|_* + alpha tr(S' M S) + beta sum_g v_g |S_g|_F subject to L + S = matrix.

    This is the structured matrix decomposition (SMD) of Peng et al. (2017).

    Args:
        matrix: (N, D), with one row per region. SMD passes the features times the prior.
        affinities: W, (N, N), symmetric and nonnegative. M is its Laplacian.
        tree: (levels, N), from the leaves up: the node g of each region. Nodes must be nested.
        prior: (N,) in [0, 1]. v_g is 1 minus the maximum of the prior in g.
        alpha: The weight of the term that gives similar regions similar rows of S.
        beta: The weight of the term that sets whole nodes of S to zero.
        growth: As for `robust_pca`.
        tolerance: As for `robust_pca`.
        max_gap: As for `robust_pca`.

    Returns:
        The low-rank part L and the sparse part S, both (N, D).
    """
    matrix = _to_float_matrix(matrix, allow_float32=bool(growth) or max_gap >= _MIN_FLOAT32_GAP)
    if {*affinities.shape, tree.shape[-1], len(prior)} != {len(matrix)}:
        raise UsageError(
            f"matrix has {len(matrix)} rows, but needs one row for each region of affinities "
            f"{affinities.shape}, tree {tree.shape} and prior ({len(prior)},)"
        )
    smoothness = alpha * compute_laplacian(affinities.astype(matrix.dtype, copy=False))
    node_weights = [beta * weights for weights in compute_node_weights(prior, tree)]
    # The auxiliary variable Z = S takes the quadratic term, so that each step has a closed form.
    low_rank, sparse, multiplier, auxiliary_multiplier = (np.zeros_like(matrix) for _ in range(4))
    if not matrix.any():
        return Parts(low_rank, sparse)
    # A growing penalty starts at the authors' value, and an adaptive one near where it settles.
    matrix_norm, penalty = _compute_norm(matrix), 0.1 if growth else 1.0

    @lru_cache(maxsize=1)  # An adaptive penalty seldom changes.
    def invert_system(penalty: float) -> Array:
        identity = np.eye(len(matrix), dtype=matrix.dtype)
        return inv(smoothness * (2 / penalty) + identity, assume_a="pos", check_finite=False)

    for step in range(1, _MAX_STEP_COUNT):
        target = matrix + multiplier / penalty
        low_rank, nuclear_norm = shrink_singular_values(target - sparse, 1 / penalty)
        offset = auxiliary_multiplier / penalty
        if growth:
            auxiliary = solve_shifted_system(smoothness * (2 / penalty), 1, sparse + offset)
        else:
            auxiliary = invert_system(penalty) @ (sparse + offset)
        midpoint = (target - low_rank + auxiliary - offset) / 2
        previous, sparse = sparse, shrink_groups(midpoint, tree, node_weights, 1 / (2 * penalty))
        residual, auxiliary_residual = matrix - low_rank - sparse, sparse - auxiliary
        multiplier += penalty * residual
        auxiliary_multiplier += penalty * auxiliary_residual
        if max_gap and step % _GAP_TEST_INTERVAL == 0:
            feasible = matrix - low_rank
            objective = nuclear_norm + np.vdot(feasible, smoothness @ feasible)
            objective += _compute_tree_norm(feasible, tree, node_weights)
            # The multipliers' difference is a subgradient of the tree norm.
            gradient = 2 * (smoothness @ auxiliary)
            dual_point = multiplier - auxiliary_multiplier + gradient
            bound = _compute_lower_bound(matrix, dual_point, np.vdot(auxiliary, gradient) / 2)
            if objective <= (1 + max_gap) * bound:
                return Parts(low_rank, feasible)
        primal = max(_compute_norm(residual), _compute_norm(auxiliary_residual)) / matrix_norm
        change = _compute_norm(sparse - previous)
        dual = 0 if growth else penalty * change / _compute_norm(multiplier)
        if max(primal, change / matrix_norm, dual / 100) < tolerance:
            break
        penalty = _update_penalty(penalty, growth, primal, dual)
    return Parts(low_rank, sparse)


def shrink_singular_values(matrix: Array, threshold: float) -> tuple[Array, float]:
    """Reduce the singular values of `matrix` by `threshold`: the nuclear norm's proximal map.

    Return the result and its nuclear norm. The smaller Gram matrix's eigenvectors replace an SVD.
    """
    if matrix.shape[0] < matrix.shape[1]:
        result, nuclear_norm = shrink_singular_values(matrix.T, threshold)
        return result.T, nuclear_norm
    gram = matrix.T @ matrix
    if gram.trace() <= threshold**2:
        return np.zeros_like(matrix), 0.0
    eigenvalues, vectors, _ = get_lapack_funcs("syevd", [gram])(
        gram.T, lower=True, overwrite_a=True
    )
    start = np.searchsorted(eigenvalues, threshold**2, side="right")
    vectors, singular_values = vectors[:, start:], np.sqrt(eigenvalues[start:])
    result = (matrix @ vectors * (1 - threshold / singular_values)) @ vectors.T
    return result, float((singular_values - threshold).sum())


def shrink_groups(
    matrix: Array, tree: Labels, node_weights: list[Array], step_size: float
) -> Array:
    """Shrink each node's rows, leaves first: the exact proximal map of nested group norms.

    Args:
        matrix: (N, D).
        tree: (levels, N), from the leaves up: the node of each row.
        node_weights: For each level, the weight of each node.
        step_size: A node's Frobenius norm is reduced by this times its weight.
    """
    squared_row_norms = np.einsum("ij,ij->i", matrix, matrix).astype(np.float64)
    factors = np.ones(len(matrix))
    for nodes, weights in zip(tree, node_weights, strict=True):
        norms = np.sqrt(np.bincount(nodes, squared_row_norms * factors**2))
        factors *= (np.maximum(norms - step_size * weights, 0) / np.maximum(norms, 1e-30))[nodes]
    return matrix * factors.astype(matrix.dtype)[:, None]


def compute_node_weights(prior: Array, tree: Labels) -> list[Array]:
    """Return v for each level of `tree`: 1 minus the maximum of `prior` (N,) in each node."""
    weights = []
    for nodes in tree:
        maxima = np.zeros(nodes.max() + 1, prior.dtype)
        np.maximum.at(maxima, nodes, prior)
        weights.append(1 - maxima)
    return weights


def _compute_tree_norm(matrix: Array, tree: Labels, node_weights: list[Array]) -> float:
    """Return the weighted sum of the Frobenius norms of the nodes' rows."""
    squared_row_norms = np.einsum("ij,ij->i", matrix, matrix)
    levels = zip(tree, node_weights, strict=True)
    return sum(
        float(weights @ np.sqrt(np.bincount(nodes, squared_row_norms))) for nodes, weights in levels
    )


def _compute_lower_bound(matrix: Array, dual_point: Array, quadratic_term: float = 0) -> float:
    """Return the dual objective <Y, matrix> - `quadratic_term`, a lower bound on the optimum.

    Y is `dual_point`, scaled down to a spectral norm of at most 1, which makes it feasible.
    """
    scale = max(np.linalg.eigvalsh(dual_point.T @ dual_point)[-1], 1) ** -0.5
    return scale * np.vdot(dual_point, matrix) - scale**2 * quadratic_term


def _to_float_matrix(matrix: ArrayLike, *, allow_float32: bool) -> Array:
    values = np.asarray(matrix)
    if values.ndim != 2 or values.dtype.kind not in "buif" or not np.isfinite(values).all():
        raise UsageError("the matrix must have two dimensions, and hold finite real numbers")
    return values if allow_float32 and values.dtype == np.float32 else values.astype(np.float64)


def _update_penalty(penalty: float, growth: float | None, primal: float, dual: float) -> float:
    """Return the next ADMM penalty, from the relative `primal` and `dual` residuals.

    A fixed `growth` enforces L + S = matrix in a few steps, but stalls before the optimum. Without
    it, the penalty balances the residuals, so that both vanish (Boyd et al. 2011, section 3.4.1).
    """
    if growth:
        return min(penalty * growth, _MAX_PENALTY)
    return penalty * (1.5 if dual < primal else 1 / 1.5 if dual > 10 * primal else 1)


def _compute_norm(matrix: Array) -> float:
    """Return the Frobenius norm, with a positive floor so that it can be a divisor."""
    return max(float(np.linalg.norm(matrix)), 1e-30)
