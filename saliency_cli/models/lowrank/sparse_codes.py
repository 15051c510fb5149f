"""Sparse codes of 8 x 8 patches: the features of Shen and Wu's SC baseline (Yan et al. 2010)."""

import numpy as np

from saliency_cli.arrays import ColorImage, FloatArray, resize_image, to_float32
from saliency_cli.geometry import Size

_PATCH_SIZE, _ATOM_COUNT = 8, 96
_L1_PENALTY = 0.1
_DICTIONARY_UPDATE_COUNT, _LASSO_STEP_COUNT = 3, 12


def compute_sparse_codes(rgb: ColorImage, grid_size: Size) -> FloatArray:
    """Return the (cells, atoms) lasso codes of a grid's patches, in a dictionary fitted to them."""
    columns, rows = grid_size
    image = to_float32(resize_image(rgb, (columns * _PATCH_SIZE, rows * _PATCH_SIZE)))
    cells = image.reshape(rows, _PATCH_SIZE, columns, -1).swapaxes(1, 2)
    patches = cells.reshape(rows * columns, -1) - np.tile(image.mean(axis=(0, 1)), _PATCH_SIZE**2)
    rng = np.random.default_rng(0)
    atoms = patches[rng.integers(len(patches), size=_ATOM_COUNT)]
    atoms = _normalize_rows(atoms + rng.normal(0, 0.02, atoms.shape).astype(np.float32))
    for _ in range(_DICTIONARY_UPDATE_COUNT):
        codes = solve_lasso(patches, atoms, _L1_PENALTY, _LASSO_STEP_COUNT)
        ridge = np.eye(_ATOM_COUNT, dtype=np.float32)
        atoms = _normalize_rows(np.linalg.solve(codes.T @ codes + ridge, codes.T @ patches + atoms))
    return solve_lasso(patches, atoms, _L1_PENALTY, 3 * _LASSO_STEP_COUNT)


def solve_lasso(
    signals: FloatArray, atoms: FloatArray, penalty: float, step_count: int
) -> FloatArray:
    """Return the (M, K) codes of `signals` (M, D) over `atoms` (K, D), by FISTA.

    They minimize |signals - codes @ atoms|^2 / 2 + penalty |codes|_1.
    """
    gram, correlations = atoms @ atoms.T, signals @ atoms.T
    step_size = 1 / float(np.linalg.eigvalsh(gram)[-1])
    codes = extrapolated = np.zeros_like(correlations)
    for step in range(step_count):
        updated = extrapolated + step_size * (correlations - extrapolated @ gram)
        previous = codes
        codes = updated - np.clip(updated, -step_size * penalty, step_size * penalty)
        extrapolated = codes + step / (step + 3) * (codes - previous)
    return codes


def _normalize_rows(matrix: FloatArray) -> FloatArray:
    return matrix / np.linalg.norm(matrix, axis=1, keepdims=True)
