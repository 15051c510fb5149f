"""A fixed number of robust PCA steps, with the gradient of S with respect to the input."""

from typing import NamedTuple

import numpy as np

from saliency_cli.arrays import FloatArray, Mask

_STEP_COUNT, _INITIAL_PENALTY, _GROWTH = 12, 2.5, 1.5


class _Step(NamedTuple):
    """What backpropagation needs of one step. `scaled` is the input of the nuclear norm's prox."""

    scaled: FloatArray
    eigenvalues: FloatArray
    vectors: FloatArray
    is_sparse_nonzero: Mask


class UnrolledRobustPca:
    """Decomposes a `matrix` (N, D) of unit Frobenius norm. `sparse` is the resulting S."""

    def __init__(self, matrix: FloatArray, sparsity: float) -> None:
        self._steps: list[_Step] = []
        self.sparse = scaled_multiplier = np.zeros_like(matrix)
        for step in range(_STEP_COUNT):
            penalty, target = _INITIAL_PENALTY * _GROWTH**step, matrix + scaled_multiplier
            scaled = penalty * (target - self.sparse)
            eigenvalues, vectors = np.linalg.eigh(scaled.T @ scaled)
            low_rank = scaled @ (vectors * _compute_gains(eigenvalues) @ vectors.T) / penalty
            clipped = np.clip(target - low_rank, -sparsity / penalty, sparsity / penalty)
            self.sparse, scaled_multiplier = target - low_rank - clipped, clipped / _GROWTH
            self._steps.append(_Step(scaled, eigenvalues, vectors, self.sparse != 0))

    def compute_matrix_gradient(self, sparse_gradient: FloatArray) -> FloatArray:
        """Return a loss's gradient with respect to the matrix, given that with respect to S."""
        matrix_gradient = target_gradient = np.zeros_like(sparse_gradient)
        for step in reversed(self._steps):
            gradient = np.where(step.is_sparse_nonzero, sparse_gradient, target_gradient / _GROWTH)
            sparse_gradient = _backpropagate_shrinkage(step, gradient)
            target_gradient = gradient - sparse_gradient
            matrix_gradient = matrix_gradient + target_gradient
        return matrix_gradient


def _compute_gains(eigenvalues: FloatArray) -> FloatArray:
    """Return the factors that reduce the singular values by 1, from their squares."""
    return 1 - np.maximum(eigenvalues, 1) ** -0.5


def _backpropagate_shrinkage(step: _Step, gradient: FloatArray) -> FloatArray:
    """Multiply `gradient` by the Jacobian of singular value shrinkage at `step.scaled`.

    It uses divided differences of the gains, which stay finite where eigenvalues repeat.
    """
    scaled, eigenvalues, vectors, _ = step
    gains, gaps = _compute_gains(eigenvalues), eigenvalues[:, None] - eigenvalues
    slopes = (eigenvalues > 1) * np.maximum(eigenvalues, 1) ** -1.5 / 2
    differences = np.repeat(slopes[:, None], len(slopes), axis=1)
    np.divide(gains[:, None] - gains, gaps, out=differences, where=np.abs(gaps) > 1e-3)
    rotated, rotated_gradient = scaled @ vectors, gradient @ vectors
    gram_gradient = differences * (rotated.T @ rotated_gradient)
    return (rotated_gradient * gains + rotated @ (gram_gradient + gram_gradient.T)) @ vectors.T
